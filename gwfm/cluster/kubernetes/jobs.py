"""A run as a Job, which Kubernetes retries, and which owns a cluster of the Dask operator's."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml

from gwfm.cluster.job import JobState
from gwfm.cluster.kubernetes.api import Manifest, Namespace, open_namespace
from gwfm.cluster.kubernetes.manifests import COMPONENT, JANITOR, Manifests, pod_labels
from gwfm.cluster.kubernetes.troubles import has_ended, is_running, job_trouble, pod_trouble
from gwfm.cluster.tls import RunKeys
from gwfm.config.cluster import KubernetesSettings
from gwfm.errors import GwfmError, Problems

log = logging.getLogger(__name__)

_SECONDS_FOR_OPERATOR = 30
_SECONDS_TO_DELETE = 120
_POLL_SECONDS = 0.25
_NO_SCHEDULER = "The job has no scheduler's pod yet. Check that the Dask operator runs"


@dataclass(frozen=True)
class KubernetesJob:
    name: str
    namespace: str
    context: str | None

    def __str__(self) -> str:
        return f"Job {self.name} in the namespace {self.namespace}"

    @property
    def log(self) -> str:
        return f"kubectl logs --namespace {self.namespace} job/{self.name}"

    def state(self) -> JobState:
        with open_namespace(self.namespace, self.context) as space:
            if (job := space.get("Job", self.name)) is None:
                return JobState("ended", "The job is gone: it has expired, or was deleted.")
            pods = space.find("Pod", label_selector=pod_labels(self.name))
            events = space.find("Event", field_selector={"type": "Warning"})
        events.sort(key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "")
        warnings = {event["involvedObject"].get("uid"): event.get("message") for event in events}
        pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
        trouble = " ".join(f"{each}." for each in _troubles(job, pods, warnings)) or None
        if has_ended(job):
            return JobState("ended", trouble)
        is_begun = any(map(is_running, _of_component(pods, "runner")))
        return JobState("running" if is_begun else "queued", trouble)

    def cancel(self) -> None:
        """Delete the job, which owns all else, and wait until its name is free again."""
        deadline = time.monotonic() + _SECONDS_TO_DELETE
        with open_namespace(self.namespace, self.context) as space:
            space.delete("Job", self.name)
            while space.get("Job", self.name) is not None:
                if time.monotonic() > deadline:
                    raise GwfmError(f"The {self} is still being deleted. Try again later.")
                time.sleep(_POLL_SECONDS)


def _of_component(pods: list[Manifest], component: str) -> list[Manifest]:
    return [pod for pod in pods if pod["metadata"]["labels"].get(COMPONENT) == component]


def _troubles(job: Manifest, pods: list[Manifest], warnings: dict[str, Any]) -> Iterator[str]:
    """Of each component, the latest pod that has one, unless a new runner has started."""
    if ending := job_trouble(job):
        yield ending
    runners = _of_component(pods, "runner")
    if not runners and (refusal := warnings.get(job["metadata"]["uid"])) and not ending:
        yield f"The runner has no pod: {refusal}"
    if not has_ended(job) and not _of_component(pods, "scheduler"):
        yield _NO_SCHEDULER
    for component in ("runner",) if has_ended(job) else ("runner", "scheduler", "worker"):
        own = _of_component(pods, component)
        if component == "runner" and any(map(is_running, own)):
            continue
        found = (pod_trouble(pod, warnings.get(pod["metadata"]["uid"])) for pod in reversed(own))
        if trouble := next(filter(None, found), None):
            yield f"{'A' if component == 'worker' else 'The'} {component} {trouble}"


class _Dumper(yaml.SafeDumper):
    """Writes repeated parts in full, and the settings as a block that can be read."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def manifest_text(manifests: Manifests) -> str:
    note = f"# On submission, the Secret {manifests.name} is added, with new TLS keys.\n"
    objects = [manifests.job(), *_companions(manifests), manifests.autoscaler()]
    return note + yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, width=100)


def submit_job(manifests: Manifests) -> KubernetesJob:
    settings = manifests.settings
    with open_namespace(settings.namespace, settings.context) as space:
        _check_references(space, settings)
        # The user's current context may have changed by the time of `status` or `cancel`.
        job = KubernetesJob(manifests.name, settings.namespace, space.context)
    # A job that has ended keeps its name, and its log, until the next takes its place.
    job.cancel()
    try:
        with open_namespace(job.namespace, job.context) as space:
            _create(space, manifests)
    except BaseException:
        with suppress(GwfmError):
            job.cancel()
        raise
    return job


def _companions(manifests: Manifests) -> list[Manifest]:
    return [manifests.network_policy(), manifests.config_map(), manifests.dask_cluster()]


def _create(space: Namespace, manifests: Manifests) -> None:
    uid = space.create(manifests.job())["metadata"]["uid"]
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": manifests.name, "uid": uid}

    def add(manifest: Manifest) -> None:
        manifest["metadata"]["ownerReferences"] = [owner | {"blockOwnerDeletion": True}]
        space.create(manifest)

    # No pod can start without the Secret, so none runs before the NetworkPolicy is in place.
    for manifest in [*_companions(manifests), manifests.secret(RunKeys.generate().environment())]:
        add(manifest)
    # An autoscaler that finds no scheduler's pod does not look again for a minute.
    deadline = time.monotonic() + _SECONDS_FOR_OPERATOR
    while not space.find("Pod", label_selector=pod_labels(manifests.name, "scheduler")):
        if time.monotonic() > deadline:
            log.warning(_NO_SCHEDULER)
            break
        time.sleep(_POLL_SECONDS)
    add(manifests.autoscaler())


def _check_references(space: Namespace, settings: KubernetesSettings) -> None:
    """Kubernetes would take the job, and its pods would wait for ever."""
    problems, lacks = Problems(), f"The namespace {space.name} has no"
    for account in (settings.service_account, JANITOR):
        if space.get("ServiceAccount", account) is None:
            problems.add(
                f"{lacks} service account {account}. Create it: kubectl apply -k deploy/kubernetes"
            )
    secrets = [*settings.secrets, *settings.secret_files.values(), *settings.image_pull_secrets]
    for secret in dict.fromkeys(secrets):
        if not space.has_secret(secret):
            problems.add(f"{lacks} Secret {secret}. Create it, or correct [cluster.kubernetes].")
    for claim in dict.fromkeys(settings.volumes.values()):
        if space.get("PersistentVolumeClaim", claim) is None:
            problems.add(f"{lacks} volume claim {claim}. Create it, or correct `volumes`.")
    problems.raise_if_any()
