"""The Kubernetes objects of one run, as data. Nothing in them passes through a shell."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gwfm.cluster.connection import SCHEDULER_CONFIG, WORKER_CONFIG, as_environment
from gwfm.cluster.job import Launch, job_name
from gwfm.cluster.kubernetes.api import VERSIONS, Manifest
from gwfm.config.cluster import KubernetesSettings, size_in_bytes
from gwfm.version import __version__

COMPONENT = "dask.org/component"
JANITOR = "gwfm-janitor"
"""The service account of the scheduler's pod. Only the janitor's container has its token."""
_COMM_PORT, _HTTP_PORT = 8786, 8787
_SETTINGS_FOLDER = "/run/gwfm"
_USER = 10001
_TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
_JANITOR_CORES, _JANITOR_MEMORY = "50m", "256MiB"
# The operator has no keys, so it asks over HTTP how many workers to run. That API runs no code.
_OPERATOR_API = {"distributed.scheduler.http.routes": ["distributed.http.scheduler.api"]}
# Without a host, Dask looks up the route to a public address to choose one.
_POD_IP = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
# IPv6 needs the brackets, and Dask takes IPv4 in them too.
_HOST = "[$(POD_IP)]"


def scheduler_address(out: str) -> str:
    return f"tls://{job_name(out)}-scheduler:{_COMM_PORT}"


def pod_labels(name: str, component: str | None = None) -> dict[str, str]:
    """Those that the operator puts on its pods, and we on the runner's."""
    return {"dask.org/cluster-name": name} | ({COMPONENT: component} if component else {})


@dataclass(frozen=True)
class Manifests:
    launch: Launch
    settings: KubernetesSettings
    most_workers: int

    @property
    def name(self) -> str:
        return job_name(self.launch.out)

    def job(self) -> Manifest:
        settings = self.settings
        metadata = {"labels": pod_labels(self.name, "runner"), "annotations": settings.annotations}
        evicted = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
        spec = {
            "backoffLimit": settings.retries,
            "podFailurePolicy": {"rules": [evicted]},
            "ttlSecondsAfterFinished": round(3600 * settings.keep_hours),
            "template": {"metadata": metadata, "spec": self._runner()},
        }
        if settings.max_hours is not None:
            spec["activeDeadlineSeconds"] = max(1, round(3600 * settings.max_hours))
        return self._object("Job", spec=spec)

    def dask_cluster(self) -> Manifest:
        ports = [
            {"name": name, "protocol": "TCP", "port": port, "targetPort": name}
            for name, port in (("tcp-comm", _COMM_PORT), ("http-dashboard", _HTTP_PORT))
        ]
        selector = pod_labels(self.name, "scheduler")
        service = {"type": "ClusterIP", "selector": selector, "ports": ports}
        spec = {
            "scheduler": {"spec": self._scheduler(), "service": service},
            "worker": {"replicas": self.settings.min_workers, "spec": self._worker()},
        }
        cluster = self._object("DaskCluster", spec=spec)
        # The operator copies these to the pods.
        cluster["metadata"]["annotations"] = self.settings.annotations
        return cluster

    def network_policy(self) -> Manifest:
        own = {"matchLabels": pod_labels(self.name)}
        namespace = {"kubernetes.io/metadata.name": self.settings.operator_namespace}
        operator = {
            "namespaceSelector": {"matchLabels": namespace},
            "podSelector": {"matchLabels": {"app.kubernetes.io/name": "dask-kubernetes-operator"}},
        }
        ingress = [
            {"from": [{"podSelector": own}]},
            {"from": [operator], "ports": [{"protocol": "TCP", "port": _HTTP_PORT}]},
        ]
        spec = {"podSelector": own, "policyTypes": ["Ingress"], "ingress": ingress}
        return self._object("NetworkPolicy", spec=spec)

    def config_map(self) -> Manifest:
        return self._object("ConfigMap", data={"settings.toml": self.launch.config})

    def secret(self, variables: Mapping[str, str]) -> Manifest:
        return self._object("Secret", stringData=dict(variables))

    def autoscaler(self) -> Manifest:
        bounds = {"minimum": self.settings.min_workers, "maximum": self.most_workers}
        return self._object("DaskAutoscaler", spec={"cluster": self.name, **bounds})

    def _object(self, kind: str, **content: Any) -> Manifest:
        labels = {"app.kubernetes.io/name": "gwfm", "app.kubernetes.io/instance": self.name}
        metadata = {"name": self.name, "namespace": self.settings.namespace, "labels": labels}
        version = VERSIONS.get(kind, "v1")
        return {"apiVersion": version, "kind": kind, "metadata": metadata, **content}

    def _scheduler(self) -> Manifest:
        # `dask scheduler` cannot be given an IPv6 address for its HTTP port.
        options = {"protocol": "tls", "host": _HOST, "port": _COMM_PORT, "dashboard": False}
        options |= {"dashboard_address": [["$(POD_IP)", _HTTP_PORT]]}
        command = ["dask", "spec", "--spec"]
        command += [json.dumps({"cls": "distributed.Scheduler", "opts": options})]
        container = self._dask_container("scheduler", command, 1, self.settings.scheduler_memory)
        container["env"] += _variables(as_environment(SCHEDULER_CONFIG | _OPERATOR_API))
        container["ports"] = [
            {"name": "tcp-comm", "containerPort": _COMM_PORT},
            {"name": "http-dashboard", "containerPort": _HTTP_PORT},
        ]
        container["readinessProbe"] = {"httpGet": {"path": "/api/v1", "port": "http-dashboard"}}
        pod = self._pod(container)
        pod["containers"].append(self._janitor())
        return pod | {"serviceAccountName": JANITOR, "volumes": [_token_volume()]}

    def _janitor(self) -> Manifest:
        command = ["python", "-m", "gwfm.cluster.kubernetes.janitor"]
        command += [self.settings.namespace, self.name]
        container = self._container("janitor", command, _JANITOR_CORES, _JANITOR_MEMORY)
        return container | {"volumeMounts": [{"name": "token", "mountPath": _TOKEN_FOLDER}]}

    def _worker(self) -> Manifest:
        settings = self.settings
        command = ["dask", "worker", scheduler_address(self.launch.out), f"--host={_HOST}"]
        # The operator scales down by this name, so a pod holds one worker.
        command += ["--name=$(DASK_WORKER_NAME)", f"--nthreads={settings.cores}"]
        command += ["--memory-limit=0", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        container = self._dask_container("worker", command, settings.cores, settings.memory)
        container["env"] += _variables(as_environment(WORKER_CONFIG))
        pod = self._pod_with_data(container)
        if settings.worker_node_selector is not None:
            pod["nodeSelector"] = settings.worker_node_selector
        if settings.worker_tolerations is not None:
            pod["tolerations"] = list(settings.worker_tolerations)
        return pod

    def _runner(self) -> Manifest:
        command = ["gwfm", self.launch.command, "--config", f"{_SETTINGS_FOLDER}/settings.toml"]
        container = self._dask_container("runner", command, 1, self.settings.driver_memory)
        pod = self._pod_with_data(container)
        container["volumeMounts"].append({"name": "settings", "mountPath": _SETTINGS_FOLDER})
        pod["volumes"].append({"name": "settings", "configMap": {"name": self.name}})
        return pod | {"restartPolicy": "Never"}

    def _dask_container(self, name: str, command: list[str], cores: int, memory: str) -> Manifest:
        keys = {"env": [_POD_IP], "envFrom": [{"secretRef": {"name": self.name}}]}
        return self._container(name, command, str(cores), memory) | keys

    def _container(self, name: str, command: list[str], cores: str, memory: str) -> Manifest:
        resources = {"cpu": cores, "memory": _quantity(memory)}
        return {
            "name": name,
            "image": self.settings.image.replace("{version}", __version__),
            "command": command,
            # `gwfm status` can then quote the error of a pod that could not write it down.
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "resources": {"requests": resources, "limits": resources},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
            },
        }

    def _pod(self, container: Manifest) -> Manifest:
        settings = self.settings
        optional = {
            "imagePullSecrets": [{"name": name} for name in settings.image_pull_secrets],
            "nodeSelector": settings.node_selector,
            "tolerations": list(settings.tolerations),
        }
        return {
            "serviceAccountName": settings.service_account,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _USER,
                "fsGroup": _USER,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
            **{key: value for key, value in optional.items() if value},
        }

    def _pod_with_data(self, container: Manifest) -> Manifest:
        """The runner and the workers reach the data. The scheduler has no need to."""
        settings = self.settings
        container["env"] += _variables(settings.env)
        container["envFrom"] += [{"secretRef": {"name": name}} for name in settings.secrets]
        names = {claim: f"data-{n}" for n, claim in enumerate(settings.volumes.values())}
        container["volumeMounts"] = [
            {"name": names[claim], "mountPath": path} for path, claim in settings.volumes.items()
        ]
        volumes = [
            {"name": name, "persistentVolumeClaim": {"claimName": claim}}
            for claim, name in names.items()
        ]
        for number, (path, secret) in enumerate(settings.secret_files.items()):
            name = f"secret-{number}"
            container["volumeMounts"].append({"name": name, "mountPath": path, "readOnly": True})
            volumes.append({"name": name, "secret": {"secretName": secret, "defaultMode": 0o440}})
        if settings.ephemeral_storage is not None:
            for amounts in container["resources"].values():
                amounts["ephemeral-storage"] = _quantity(settings.ephemeral_storage)
        return self._pod(container) | {"volumes": volumes}


def _token_volume() -> Manifest:
    """What Kubernetes would mount in every container of the pod."""
    namespace = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
    sources: list[Manifest] = [
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt"}},
        {"downwardAPI": {"items": [namespace]}},
    ]
    return {"name": "token", "projected": {"sources": sources}}


def _quantity(size: str) -> str:
    return f"{-(-size_in_bytes(size) // 2**20)}Mi"


def _variables(values: Mapping[str, str]) -> list[Manifest]:
    # Kubernetes would replace $(NAME) in a value.
    return [{"name": name, "value": text.replace("$", "$$")} for name, text in values.items()]
