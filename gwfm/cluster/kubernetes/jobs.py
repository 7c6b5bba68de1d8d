"""A run as a DaskJob, for the Dask operator."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import yaml

from gwfm.cluster.job import Phase
from gwfm.cluster.kubernetes.manifests import DASK_API, Manifest, Manifests
from gwfm.cluster.tls import RunKeys
from gwfm.errors import GwfmError, InputError

log = logging.getLogger(__name__)

_SECONDS_FOR_OPERATOR = 30
_SECONDS_TO_DELETE = 120
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class KubernetesJob:
    name: str
    namespace: str
    context: str | None

    def __str__(self) -> str:
        return f"DaskJob {self.name} in the namespace {self.namespace}"

    @property
    def log(self) -> str:
        return f"kubectl logs --namespace {self.namespace} {self.name}-runner"

    def phase(self) -> Phase:
        with _api(self.context) as api:
            job = self._find(api)
        state = job and job.raw.get("status", {}).get("jobStatus")
        if job is None or state in ("Successful", "Failed"):
            return "ended"
        return "running" if state == "Running" else "queued"

    def cancel(self) -> None:
        """Delete the job, which owns all else, and wait until its name is free again."""
        deadline = time.monotonic() + _SECONDS_TO_DELETE
        with _api(self.context) as api:
            if (job := self._find(api)) is not None:
                job.delete(propagation_policy="Foreground")
            while self._find(api) is not None:
                if time.monotonic() > deadline:
                    raise GwfmError(f"The {self} is still being deleted. Try again later.")
                time.sleep(_POLL_SECONDS)

    def _find(self, api: Any) -> Any:
        return _get(api, DASK_API, "DaskJob", self.name, self.namespace)


class _Dumper(yaml.SafeDumper):
    """Writes repeated parts in full, and the settings as a block that can be read."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def manifest_text(manifests: Manifests) -> str:
    note = f"# On submission, the Secret {manifests.name} is added, with new TLS keys.\n"
    objects = [manifests.dask_job(), *_companions(manifests), manifests.autoscaler()]
    return note + yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, width=100)


def submit_job(manifests: Manifests) -> KubernetesJob:
    settings = manifests.settings
    with _api(settings.context) as api:
        _check_namespace(api, manifests)
        # The user's current context may have changed by the time of `status` or `cancel`.
        job = KubernetesJob(manifests.name, settings.namespace, api.auth.active_context or None)
    # A job that has ended keeps its name, and its log, until the next takes its place.
    job.cancel()
    try:
        with _api(job.context) as api:
            _create(api, manifests)
    except BaseException:
        with suppress(GwfmError):
            job.cancel()
        raise
    return job


def _companions(manifests: Manifests) -> list[Manifest]:
    return [manifests.network_policy(), manifests.config_map()]


def _create(api: Any, manifests: Manifests) -> None:
    job = _bind(manifests.dask_job(), api)
    job.create()
    owner = {"apiVersion": DASK_API, "kind": "DaskJob", "name": job.name, "uid": job.metadata.uid}

    def add(manifest: Manifest) -> None:
        manifest["metadata"]["ownerReferences"] = [owner | {"blockOwnerDeletion": True}]
        _bind(manifest, api).create()

    # No pod can start without the Secret, so none runs before the NetworkPolicy is in place.
    for manifest in [*_companions(manifests), manifests.secret(RunKeys.generate().environment())]:
        add(manifest)
    # An autoscaler that finds no scheduler's pod does not look again for a minute.
    _await_scheduler_pod(api, manifests)
    add(manifests.autoscaler())


def _await_scheduler_pod(api: Any, manifests: Manifests) -> None:
    namespace, labels = manifests.settings.namespace, manifests.pod_labels("scheduler")
    deadline = time.monotonic() + _SECONDS_FOR_OPERATOR
    while not list(api.get("pods", namespace=namespace, label_selector=labels)):
        if time.monotonic() > deadline:
            log.warning("The job has no scheduler's pod yet. Check that the Dask operator runs")
            return
        time.sleep(_POLL_SECONDS)


def _check_namespace(api: Any, manifests: Manifests) -> None:
    """The operator would take the job, and say only in its own log that it cannot make pods."""
    settings = manifests.settings
    if _get(api, "v1", "ServiceAccount", settings.service_account, settings.namespace) is None:
        raise InputError(
            f"The namespace {settings.namespace} has no service account "
            f"{settings.service_account}. Create it: kubectl apply -k deploy/kubernetes"
        )


def _get(api: Any, version: str, kind: str, name: str, namespace: str) -> Any:
    """None if it is absent. kr8s's own `exists` would say so too of one that we may not see."""
    import kr8s

    metadata = {"name": name, "namespace": namespace}
    found = _bind({"apiVersion": version, "kind": kind, "metadata": metadata}, api)
    try:
        found.refresh()
    except kr8s.NotFoundError:
        return None
    return found


def _bind(manifest: Manifest, api: Any) -> Any:
    from kr8s.objects import new_class

    kind = manifest["kind"]
    plural = "networkpolicies" if kind == "NetworkPolicy" else f"{kind.lower()}s"
    return new_class(kind, manifest["apiVersion"], asyncio=False, plural=plural)(manifest, api=api)


@contextmanager
def _api(context: str | None) -> Iterator[Any]:
    try:
        import httpx
        import kr8s
    except ImportError as error:
        raise InputError(
            "[cluster.kubernetes] needs gwfm's 'kubernetes' extra: pip install '.[kubernetes]'"
        ) from error
    try:
        api = kr8s.api(context=context)
    except (ValueError, KeyError, OSError) as error:
        raise InputError(
            f"No Kubernetes cluster is configured: {error}. Check KUBECONFIG, and any `context` "
            "under [cluster.kubernetes]."
        ) from error
    try:
        yield api
    except kr8s.ServerError as error:
        raise GwfmError(
            f"Kubernetes refused: {str(error).strip()}. Check that the Dask operator and "
            "deploy/kubernetes are installed, and that you have the role gwfm-submitter."
        ) from error
    except (kr8s.APITimeoutError, httpx.HTTPError) as error:
        raise GwfmError(f"Kubernetes at {api.auth.server} does not answer: {error}.") from error
