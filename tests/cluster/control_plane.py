"""A real Kubernetes API server, controllers and Dask operator, and a stand-in for the kubelet."""

import base64
import json
import re
import secrets
from importlib.util import find_spec
from pathlib import Path

import yaml

from gwfm.cluster.tls import RunKeys
from tests.cluster.programs import wait_for

SERVER = "https://127.0.0.1:6443"
_CHART = "operator/deployment/helm/dask-kubernetes-operator"
_CONTROLLERS = "deployment,replicaset,garbagecollector,serviceaccount,job,ttl-after-finished"
_STATES = ("waiting", "running", "terminated")


class ControlPlane:
    """Programs in the sandbox act as `submitter`, who has no rights until a test binds a role."""

    def __init__(self, box):
        self.box = box
        self._addresses = (f"127.0.1.{number}" for number in range(1, 255))
        self._write_credentials()
        self._start_api_server()
        crds = Path(find_spec("dask_kubernetes").origin).parent / _CHART / "crds"
        self.kubectl("apply", "--server-side", "--filename", crds)
        self.kubectl("wait", "--for=condition=Established", "crd", "--all", "--timeout=300s")
        options = [f"--kubeconfig={self._admin['KUBECONFIG']}", f"--controllers={_CONTROLLERS}"]
        options += ["--leader-elect=false", "--secure-port=0"]
        box.start("controllers", "kube-controller-manager", *options)
        operator = ["--module=dask_kubernetes.operator.controller", "--all-namespaces"]
        box.start("operator", "kopf", "run", *operator, "--standalone", env=self._admin)

    def kubectl(self, *arguments, **options):
        return self.box.run("kubectl", *arguments, env=self._admin, **options)

    def get(self, kinds, *options):
        return json.loads(self.kubectl("get", kinds, "--output=json", *options))["items"]

    def pods(self, component):
        return self.get("pods", f"--selector=dask.org/component={component}")

    def set_status(self, pod, **status):
        change = ["--subresource=status", "--type=merge", "--patch", json.dumps({"status": status})]
        self.kubectl("patch", "pod", pod["metadata"]["name"], *change)

    def end_pod(self, pod, exit_code, reason="Error", message=""):
        ending = {"exitCode": exit_code, "reason": reason, "message": message}
        phase = "Failed" if exit_code else "Succeeded"
        self.set_container_state(pod, phase, terminated=ending)

    def set_container_state(self, pod, phase, **state):
        container = pod["spec"]["containers"][0]
        facts = {"name": container["name"], "image": container["image"], "imageID": ""}
        facts |= {"ready": False, "restartCount": 0, "state": dict.fromkeys(_STATES) | state}
        self.set_status(pod, phase=phase, containerStatuses=[facts])

    def evict(self, pod):
        """As `kubectl drain` does."""
        name = pod["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        address = f"--raw=/api/v1/namespaces/gwfm/pods/{name}/eviction"
        self.kubectl("create", address, "--filename=-", text=json.dumps(eviction))

    def run_pod(self, pod, container=0, ipv6=False):
        """Start a container's own command with its own variables and files, as a kubelet would."""
        container = pod["spec"]["containers"][container]
        address = next(self._addresses)
        if ipv6:
            address = f"fd00::{address.rpartition('.')[2]}"
            self.box.run("ip", "address", "add", f"{address}/128", "dev", "lo", "nodad")
        variables = self._variables(container, address)
        self._mount(pod["spec"], container)
        if "ports" in container:
            self._publish_services(pod, address)
        command = [_expand(word, variables) for word in container["command"]]
        variables |= {"KUBECONFIG": "/absent", "KUBERNETES_SERVICE_HOST": "127.0.0.1"}
        variables |= {"KUBERNETES_SERVICE_PORT": "6443"}
        process = self.box.start(container["name"], *command, env=variables)
        process.address = address
        return process

    def _variables(self, container, address):
        stored = {secret["metadata"]["name"]: secret["data"] for secret in self.get("secrets")}
        variables = {
            name: base64.b64decode(value).decode()
            for source in container.get("envFrom", ())
            for name, value in stored[source["secretRef"]["name"]].items()
        }
        for entry in container.get("env", ()):
            if "valueFrom" in entry:
                assert entry["valueFrom"]["fieldRef"]["fieldPath"] == "status.podIP"
            variables[entry["name"]] = _expand(entry.get("value", address), variables)
        return variables

    def _mount(self, spec, container):
        volumes = {volume["name"]: volume for volume in spec.get("volumes", [])}
        for mount in container.get("volumeMounts", []):
            path = mount["mountPath"]
            assert path.startswith(("/run/", "/var/run/")), "only /run is the sandbox's own"
            self.box.run("mkdir", "--parents", path)
            for file, text in self._files(volumes[mount["name"]], spec).items():
                self.box.run("tee", f"{path}/{file}", text=text)

    def _files(self, volume, spec):
        if "projected" in volume:
            return {
                "token": self.kubectl("create", "token", spec["serviceAccountName"]).strip(),
                "ca.crt": (self.box.folder / "tls" / "apiserver.crt").read_text(),
                "namespace": "gwfm",
            }
        if "secret" in volume:
            name = volume["secret"]["secretName"]
            (found,) = self.get("secrets", f"--field-selector=metadata.name={name}")
            return {file: base64.b64decode(text).decode() for file, text in found["data"].items()}
        name = volume["configMap"]["name"]
        (found,) = self.get("configmaps", f"--field-selector=metadata.name={name}")
        return found["data"]

    def _publish_services(self, pod, address):
        for service in self.get("services"):
            if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items():
                name, namespace = (service["metadata"][key] for key in ("name", "namespace"))
                self.box.add_host(address, name, f"{name}.{namespace}")

    def _write_credentials(self):
        folder, lines = self.box.folder, []
        for user, group in (("admin", "system:masters"), ("submitter", "users")):
            token = secrets.token_hex()
            lines.append(f"{token},{user},{user},{group}\n")
            cluster = {"server": SERVER, "certificate-authority": f"{folder}/tls/apiserver.crt"}
            context = {"cluster": "tests", "user": user, "namespace": "gwfm"}
            config = {
                "clusters": [{"name": "tests", "cluster": cluster}],
                "users": [{"name": user, "user": {"token": token}}],
                "contexts": [{"name": "tests", "context": context}],
                "current-context": "tests",
            }
            (folder / f"{user}.yaml").write_text(yaml.safe_dump(config))
        (folder / "tokens.csv").write_text("".join(lines))
        keys = RunKeys.generate()
        (folder / "accounts.pem").write_text(keys.cert + keys.key)
        self._admin = {"KUBECONFIG": folder / "admin.yaml"}
        self.box.environment["KUBECONFIG"] = folder / "submitter.yaml"

    def _start_api_server(self):
        self.box.start("etcd", "etcd", "--data-dir=/run/etcd")
        options = {
            "etcd-servers": "http://127.0.0.1:2379",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.0.0.0/24",
            "cert-dir": "tls",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
            "service-account-issuer": SERVER,
            "service-account-key-file": "accounts.pem",
            "service-account-signing-key-file": "accounts.pem",
        }
        flags = (f"--{name}={value}" for name, value in options.items())
        server = self.box.start("api-server", "kube-apiserver", *flags)

        def is_ready():
            assert server.poll() is None, server.output()
            return self.box.attempt("kubectl", "get", "--raw=/readyz", env=self._admin).stdout

        wait_for(lambda: is_ready() == "ok", pause=0.5)


def _expand(text, variables):
    """Kubernetes's rule: $(NAME) is replaced if NAME is defined, and $$ is a plain $."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda m: variables.get(m[1], m[0]) if m[1] else "$", text)
