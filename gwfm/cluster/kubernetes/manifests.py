"""The Kubernetes objects of one run, as data. Nothing in them passes through a shell."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gwfm.cluster.connection import SCHEDULER_CONFIG, WORKER_CONFIG, as_environment
from gwfm.cluster.job import Launch, job_name
from gwfm.config.cluster import KubernetesSettings, size_in_bytes

Manifest = dict[str, Any]

DASK_API = "kubernetes.dask.org/v1"
_COMM_PORT, _HTTP_PORT = 8786, 8787
_SETTINGS_FOLDER = "/run/gwfm"
_USER = 10001
_SCHEDULER_MEMORY = "1GiB"
# The operator has no keys, so it asks over HTTP how many workers to run. That API runs no code.
_OPERATOR_API = {"distributed.scheduler.http.routes": ["distributed.http.scheduler.api"]}
# Without a host, Dask looks up the route to a public address to choose one.
_POD_IP = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}


def scheduler_address(out: str) -> str:
    return f"tls://{job_name(out)}-scheduler:{_COMM_PORT}"


@dataclass(frozen=True)
class Manifests:
    launch: Launch
    settings: KubernetesSettings
    most_workers: int

    @property
    def name(self) -> str:
        return job_name(self.launch.out)

    def dask_job(self) -> Manifest:
        ports = [
            {"name": name, "protocol": "TCP", "port": port, "targetPort": name}
            for name, port in (("tcp-comm", _COMM_PORT), ("http-dashboard", _HTTP_PORT))
        ]
        service = {"type": "ClusterIP", "selector": self.pod_labels("scheduler"), "ports": ports}
        cluster = {
            "scheduler": {"spec": self._scheduler(), "service": service},
            "worker": {"replicas": self.settings.min_workers, "spec": self._worker()},
        }
        spec = {"job": {"spec": self._runner()}, "cluster": {"spec": cluster}}
        return self._object(DASK_API, "DaskJob", spec=spec)

    def network_policy(self) -> Manifest:
        own = {"matchLabels": self.pod_labels()}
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
        return self._object("networking.k8s.io/v1", "NetworkPolicy", spec=spec)

    def config_map(self) -> Manifest:
        return self._object("v1", "ConfigMap", data={"settings.toml": self.launch.config})

    def secret(self, variables: Mapping[str, str]) -> Manifest:
        return self._object("v1", "Secret", stringData=dict(variables))

    def autoscaler(self) -> Manifest:
        bounds = {"minimum": self.settings.min_workers, "maximum": self.most_workers}
        return self._object(DASK_API, "DaskAutoscaler", spec={"cluster": self.name, **bounds})

    def _object(self, api: str, kind: str, **content: Any) -> Manifest:
        labels = {"app.kubernetes.io/name": "gwfm", "app.kubernetes.io/instance": self.name}
        metadata = {"name": self.name, "namespace": self.settings.namespace, "labels": labels}
        return {"apiVersion": api, "kind": kind, "metadata": metadata, **content}

    def pod_labels(self, component: str | None = None) -> dict[str, str]:
        """Those that the operator puts on the pods."""
        labels = {"dask.org/cluster-name": self.name}
        return labels | ({"dask.org/component": component} if component else {})

    def _scheduler(self) -> Manifest:
        command = ["dask", "scheduler", "--protocol=tls", "--host=$(POD_IP)"]
        command += [f"--port={_COMM_PORT}", "--no-dashboard"]
        command += [f"--dashboard-address=$(POD_IP):{_HTTP_PORT}"]
        container = self._container("scheduler", command, 1, _SCHEDULER_MEMORY)
        container["env"] += _variables(as_environment(SCHEDULER_CONFIG | _OPERATOR_API))
        container["ports"] = [
            {"name": "tcp-comm", "containerPort": _COMM_PORT},
            {"name": "http-dashboard", "containerPort": _HTTP_PORT},
        ]
        container["readinessProbe"] = {"httpGet": {"path": "/api/v1", "port": "http-dashboard"}}
        return self._pod(container)

    def _worker(self) -> Manifest:
        settings = self.settings
        command = ["dask", "worker", scheduler_address(self.launch.out), "--host=$(POD_IP)"]
        # The operator scales down by this name, so a pod holds one worker.
        command += ["--name=$(DASK_WORKER_NAME)", f"--nthreads={settings.cores}"]
        command += ["--memory-limit=0", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        container = self._container("worker", command, settings.cores, settings.memory)
        container["env"] += _variables(as_environment(WORKER_CONFIG))
        return self._pod_with_data(container)

    def _runner(self) -> Manifest:
        command = ["gwfm", self.launch.command, "--config", f"{_SETTINGS_FOLDER}/settings.toml"]
        container = self._container("runner", command, 1, self.settings.driver_memory)
        pod = self._pod_with_data(container)
        container["volumeMounts"].append({"name": "settings", "mountPath": _SETTINGS_FOLDER})
        pod["volumes"].append({"name": "settings", "configMap": {"name": self.name}})
        # Left to the default, a run with bad input would start again for ever.
        return pod | {"restartPolicy": "Never"}

    def _container(self, name: str, command: list[str], cores: int, memory: str) -> Manifest:
        resources = {"cpu": str(cores), "memory": f"{-(-size_in_bytes(memory) // 2**20)}Mi"}
        return {
            "name": name,
            "image": self.settings.image,
            "command": command,
            "env": [_POD_IP],
            "envFrom": [{"secretRef": {"name": self.name}}],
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
        return self._pod(container) | {"volumes": volumes}


def _variables(values: Mapping[str, str]) -> list[Manifest]:
    # Kubernetes would replace $(NAME) in a value.
    return [{"name": name, "value": text.replace("$", "$$")} for name, text in values.items()]
