# On submission, the Secret gwfm-results-bf62d512 is added, with new TLS keys.
apiVersion: batch/v1
kind: Job
metadata:
  name: gwfm-results-bf62d512
  namespace: gwfm
  labels:
    app.kubernetes.io/name: gwfm
    app.kubernetes.io/instance: gwfm-results-bf62d512
spec:
  backoffLimit: 2
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
  ttlSecondsAfterFinished: 259200
  template:
    metadata:
      labels:
        dask.org/cluster-name: gwfm-results-bf62d512
        dask.org/component: runner
      annotations: {}
    spec:
      serviceAccountName: gwfm
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: runner
        image: my-registry/gwfm:0.5.0
        command:
        - gwfm
        - run
        - --config
        - /run/gwfm/settings.toml
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          requests:
            cpu: '1'
            memory: 4096Mi
          limits:
            cpu: '1'
            memory: 4096Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        envFrom:
        - secretRef:
            name: gwfm-results-bf62d512
        - secretRef:
            name: bucket-credentials
        volumeMounts:
        - name: settings
          mountPath: /run/gwfm
      volumes:
      - name: settings
        configMap:
          name: gwfm-results-bf62d512
      restartPolicy: Never
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gwfm-results-bf62d512
  namespace: gwfm
  labels:
    app.kubernetes.io/name: gwfm
    app.kubernetes.io/instance: gwfm-results-bf62d512
spec:
  podSelector:
    matchLabels:
      dask.org/cluster-name: gwfm-results-bf62d512
  policyTypes:
  - Ingress
  ingress:
  - from:
    - podSelector:
        matchLabels:
          dask.org/cluster-name: gwfm-results-bf62d512
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: dask-operator
      podSelector:
        matchLabels:
          app.kubernetes.io/name: dask-kubernetes-operator
    ports:
    - protocol: TCP
      port: 8787
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gwfm-results-bf62d512
  namespace: gwfm
  labels:
    app.kubernetes.io/name: gwfm
    app.kubernetes.io/instance: gwfm-results-bf62d512
data:
  settings.toml: |
    genotypes = [
        "s3://my-bucket/study/genotypes.bed",
    ]
    phenotypes = "s3://my-bucket/study/phenotypes.tsv"
    genes = "s3://my-bucket/study/genes.bed"
    out = "s3://my-bucket/results"

    [cluster]
    scheduler = "tls://gwfm-results-bf62d512-scheduler:8786"
    timeout = 3600
---
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: gwfm-results-bf62d512
  namespace: gwfm
  labels:
    app.kubernetes.io/name: gwfm
    app.kubernetes.io/instance: gwfm-results-bf62d512
  annotations: {}
spec:
  scheduler:
    spec:
      serviceAccountName: gwfm-janitor
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: scheduler
        image: my-registry/gwfm:0.5.0
        command:
        - dask
        - spec
        - --spec
        - '{"cls": "distributed.Scheduler", "opts": {"protocol": "tls", "host": "[$(POD_IP)]", "port":
          8786, "dashboard": false, "dashboard_address": [["$(POD_IP)", 8787]]}}'
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          requests:
            cpu: '1'
            memory: 1024Mi
          limits:
            cpu: '1'
            memory: 1024Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES
          value: '1'
        - name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES
          value: '[''distributed.http.scheduler.api'']'
        envFrom:
        - secretRef:
            name: gwfm-results-bf62d512
        ports:
        - name: tcp-comm
          containerPort: 8786
        - name: http-dashboard
          containerPort: 8787
        readinessProbe:
          httpGet:
            path: /api/v1
            port: http-dashboard
      - name: janitor
        image: my-registry/gwfm:0.5.0
        command:
        - python
        - -m
        - gwfm.cluster.kubernetes.janitor
        - gwfm
        - gwfm-results-bf62d512
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          requests:
            cpu: 50m
            memory: 256Mi
          limits:
            cpu: 50m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - name: token
          mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      volumes:
      - name: token
        projected:
          sources:
          - serviceAccountToken:
              path: token
          - configMap:
              name: kube-root-ca.crt
          - downwardAPI:
              items:
              - path: namespace
                fieldRef:
                  fieldPath: metadata.namespace
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: gwfm-results-bf62d512
        dask.org/component: scheduler
      ports:
      - name: tcp-comm
        protocol: TCP
        port: 8786
        targetPort: tcp-comm
      - name: http-dashboard
        protocol: TCP
        port: 8787
        targetPort: http-dashboard
  worker:
    replicas: 1
    spec:
      serviceAccountName: gwfm
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: worker
        image: my-registry/gwfm:0.5.0
        command:
        - dask
        - worker
        - tls://gwfm-results-bf62d512-scheduler:8786
        - --host=[$(POD_IP)]
        - --name=$(DASK_WORKER_NAME)
        - --nthreads=1
        - --memory-limit=0
        - --no-dashboard
        - --dashboard-address=127.0.0.1:0
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          requests:
            cpu: '1'
            memory: 4096Mi
          limits:
            cpu: '1'
            memory: 4096Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: DASK_DISTRIBUTED__WORKER__HTTP__ROUTES
          value: '[]'
        - name: DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED
          value: 'False'
        - name: DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED
          value: 'False'
        envFrom:
        - secretRef:
            name: gwfm-results-bf62d512
        - secretRef:
            name: bucket-credentials
        volumeMounts: []
      volumes: []
---
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: gwfm-results-bf62d512
  namespace: gwfm
  labels:
    app.kubernetes.io/name: gwfm
    app.kubernetes.io/instance: gwfm-results-bf62d512
spec:
  cluster: gwfm-results-bf62d512
  minimum: 1
  maximum: 50
