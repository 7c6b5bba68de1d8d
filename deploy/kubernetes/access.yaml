# The runner's and the workers' identity. It has no rights in Kubernetes. To reach a bucket without keys, annotate it
# for your cloud's workload identity.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gwfm
automountServiceAccountToken: false
---
# For the container beside each scheduler, which removes the Dask cluster when its job has ended.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gwfm-janitor
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gwfm-janitor
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [kubernetes.dask.org]
    resources: [daskclusters]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gwfm-janitor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gwfm-janitor
subjects:
  - kind: ServiceAccount
    name: gwfm-janitor
---
# All that `gwfm submit`, `status` and `cancel` need, and reading a run's log:
#   kubectl create rolebinding NAME --namespace gwfm --role gwfm-submitter --user USER
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gwfm-submitter
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, delete]
  - apiGroups: [batch]
    resources: [jobs/finalizers]
    verbs: [update]
  - apiGroups: [kubernetes.dask.org]
    resources: [daskclusters, daskautoscalers]
    verbs: [create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [serviceaccounts, persistentvolumeclaims, pods, pods/log, events]
    verbs: [get, list]
