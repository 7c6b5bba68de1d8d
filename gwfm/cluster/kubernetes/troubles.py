"""What Kubernetes says of a job and its pods, in a sentence for `gwfm status`."""

from gwfm.cluster.kubernetes.api import Manifest

_ROUTINE_WAITS = ("ContainerCreating", "PodInitializing")
_ENDINGS = {
    "BackoffLimitExceeded": "The runner failed at every attempt",
    "DeadlineExceeded": "The job reached `max_hours`",
}


def has_ended(job: Manifest) -> bool:
    return bool({"Complete", "Failed"} & _conditions(job).keys())


def job_trouble(job: Manifest) -> str | None:
    if (failure := _conditions(job).get("Failed")) is None:
        return None
    return _ENDINGS.get(failure["reason"], failure.get("message"))


def is_running(pod: Manifest) -> bool:
    return pod["status"].get("phase") == "Running" and "deletionTimestamp" not in pod["metadata"]


def pod_trouble(pod: Manifest, warning: str | None) -> str | None:
    """`warning` is the pod's latest. Only that tells of a volume that cannot be mounted."""
    status = pod["status"]
    if disruption := _conditions(pod).get("DisruptionTarget"):
        return f"was evicted ({disruption.get('message') or disruption.get('reason')})"
    if unplaced := _conditions(pod, "False").get("PodScheduled"):
        return f"has no node ({unplaced.get('message')})"
    for container in status.get("containerStatuses", ()):
        waiting = container["state"].get("waiting", {})
        states = (container["state"], container.get("lastState", {}) if waiting else {})
        for ending in (state["terminated"] for state in states if "terminated" in state):
            if ending.get("reason") == "OOMKilled":
                return "ran out of memory: raise it under [cluster.kubernetes]"
            if ending["exitCode"]:
                last_line = ending.get("message", "").strip().rpartition("\n")[2]
                return f"exited with status {ending['exitCode']}" + _aside(last_line)
        if waiting and waiting.get("reason") not in _ROUTINE_WAITS:
            return f"cannot start: {waiting.get('reason')}" + _aside(waiting.get("message"))
    if status.get("phase") == "Failed":
        return "failed" + _aside(status.get("message") or status.get("reason"))
    return f"cannot start: {warning}" if warning and status.get("phase") == "Pending" else None


def _conditions(item: Manifest, status: str = "True") -> dict[str, Manifest]:
    listed = item.get("status", {}).get("conditions", ())
    return {each["type"]: each for each in listed if each["status"] == status}


def _aside(text: str | None) -> str:
    return f" ({text})" if text else ""
