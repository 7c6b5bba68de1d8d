"""The job that was last submitted for a run's folder, as the folder remembers it."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from gwfm.cluster.background import BackgroundJob
from gwfm.cluster.job import Job, JobState
from gwfm.cluster.kubernetes.jobs import KubernetesJob
from gwfm.cluster.slurm.jobs import SlurmJob
from gwfm.errors import GwfmError
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.processes import Process

_FILE = "job.json"


@dataclass(frozen=True)
class Submission:
    """`earlier_id` is that of the run.json that the job found. It stays until the job begins."""

    job: Job
    command: str
    earlier_id: str | None
    cancelled: bool = False

    def state(self) -> JobState | None:
        """None if it was cancelled, or cannot be asked from here: the folder must then do."""
        with suppress(GwfmError):
            return None if self.cancelled else self.job.state()
        return None

    def save(self, folder: RunFolder) -> None:
        folder.control.write_json(_FILE, {**asdict(self), "kind": type(self.job).__name__})

    @classmethod
    def load(cls, folder: RunFolder) -> Submission | None:
        if _FILE not in folder.control.names():
            return None
        content = folder.control.read_json(_FILE)
        job = _job(content.pop("kind"), content.pop("job"))
        return cls(job, **content)


def _job(kind: str, fields: dict[str, Any]) -> Job:
    if kind == BackgroundJob.__name__:
        return BackgroundJob(Process(**fields.pop("process")), **fields)
    if kind == SlurmJob.__name__:
        return SlurmJob(**fields)
    return KubernetesJob(**fields)
