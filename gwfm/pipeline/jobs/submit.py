"""`gwfm submit`: start a run where its config says, and return."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any, Literal

import tomli_w

from gwfm.cluster import background
from gwfm.cluster.existing import existing_cluster
from gwfm.cluster.job import Job, JobState, Launch
from gwfm.cluster.kubernetes.jobs import manifest_text, submit_job
from gwfm.cluster.kubernetes.manifests import Manifests, scheduler_address
from gwfm.cluster.slurm import jobs as slurm
from gwfm.cluster.submission import Submission
from gwfm.config.cluster import KubernetesSettings, size_in_bytes
from gwfm.config.graph import GraphSettings
from gwfm.config.load import ConfigPath, load_settings, read_config
from gwfm.config.run import RunSettings
from gwfm.config.study import StudySettings
from gwfm.errors import InputError, some
from gwfm.pipeline.graph.api import plan as plan_graph
from gwfm.pipeline.run.api import plan
from gwfm.store.object_storage import refuse_credentials
from gwfm.store.runs.claims import claim_folder
from gwfm.store.runs.folder import Record, RunFolder

Command = Literal["run", "graph"]

_MODELS: dict[str, type[StudySettings]] = {"run": RunSettings, "graph": GraphSettings}
# The runner's pod may start long before the scheduler's has a node and its image.
_SECONDS_FOR_SCHEDULER_POD = 3600


@dataclass(frozen=True)
class Submitted:
    """`script` is the job script or the manifests. A dry run has no `job`."""

    out: str
    script: str
    job: Job | None


def submit(
    config: ConfigPath,
    *,
    command: Command | None = None,
    out: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
) -> Submitted:
    """Check the inputs, start the run and return. It outlives this process and its terminal.

    Args:
        config: A TOML file with all settings. Its `[cluster]` section says where to run.
        command: What to start. Default: `graph` if the file names an outcome, or else `run`.
        out: In place of the file's own `out`.
        dry_run: Only make the script. The input files are then not opened.
    """
    chosen = command or _infer_command(config)
    if chosen not in _MODELS:
        raise InputError(f"--command {chosen} cannot be submitted. Give run or graph.")
    settings = load_settings(_MODELS[chosen], chosen, config, {"out": out})
    values = settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    script, start = _prepare(chosen, settings, values)
    if dry_run:
        return Submitted(settings.out, script, None)
    _check_inputs(chosen, settings, values)
    folder = RunFolder(settings.out)
    claim = claim_folder(folder)
    try:
        record = folder.record() if folder.has_record() else {}
        _refuse_second_job(folder, record)
        job = start()
        Submission(job, chosen, record.get("id")).save(folder)
    finally:
        claim.release()
    return Submitted(settings.out, script, job)


def _infer_command(config: ConfigPath) -> Command:
    content = read_config(config)
    section = content.get("graph")
    if "outcome" not in content and not (isinstance(section, dict) and "outcome" in section):
        return "run"
    if "run" in content:
        raise InputError(f"{config} has settings for both run and graph. Choose with --command.")
    return "graph"


def _prepare(
    command: str, settings: StudySettings, values: dict[str, Any]
) -> tuple[str, Callable[[], Job]]:
    """The job's script, and the function that starts it."""
    cluster, out = settings.cluster, settings.out
    for url in (text for text in _texts(values) if "://" in text):
        refuse_credentials(url)
    if cluster.kubernetes is not None:
        _check_mounted(settings, cluster.kubernetes)
        inside = {"scheduler": scheduler_address(out), "timeout": _SECONDS_FOR_SCHEDULER_POD}
        launch = Launch(command, tomli_w.dumps(values | {"cluster": inside}), out)
        manifests = Manifests(launch, cluster.kubernetes, cluster.most_workers)
        return manifest_text(manifests), partial(submit_job, manifests)
    launch = Launch(command, tomli_w.dumps(values), out)
    if cluster.slurm is not None:
        script = slurm.driver_script(launch, cluster.slurm)
        return script, partial(slurm.submit_driver, launch, cluster.slurm)
    return background.background_script(launch), partial(background.start_in_background, launch)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | Sequence):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _check_mounted(settings: StudySettings, kubernetes: KubernetesSettings) -> None:
    # Settings make every local path absolute.
    others = settings.model_dump(exclude={"cluster", "trait", "covariate", "outcome", "missing"})
    paths = (PurePosixPath(text) for text in _texts(others) if text.startswith("/"))
    if unseen := [p for p in paths if not any(map(p.is_relative_to, kubernetes.volumes))]:
        raise InputError(
            f"Pods cannot see {some(unseen)}. Use s3:// or gs://, or name the volume that holds "
            "them in `volumes` under [cluster.kubernetes]."
        )


def _check_inputs(command: str, settings: StudySettings, values: dict[str, Any]) -> None:
    """A mistake should show now, and not after hours in a queue."""
    cluster = settings.cluster
    if cluster.slurm is not None:
        import gwfm.cluster.slurm.workers  # noqa: F401  (refuses if the extra is missing)
    if cluster.scheduler is not None:
        with existing_cluster(cluster.scheduler, cluster.tls, cluster.timeout):
            pass
    if command == "graph":
        plan_graph(**values)
        return
    needed, workers = plan(**values).task_bytes, cluster.slurm or cluster.kubernetes
    if workers is not None and needed > size_in_bytes(workers.memory):
        raise InputError(
            f"A task needs about {needed / 1e9:.1f} GB, and a worker has {workers.memory}. "
            "Raise `memory`."
        )


def _refuse_second_job(folder: RunFolder, record: Record) -> None:
    """A job at work holds the folder's claim. One that waits to begin, or to go on, does not."""
    if (earlier := Submission.load(folder)) is None:
        return
    if earlier.earlier_id == record.get("id"):
        state: JobState | None = earlier.job.state()
    else:
        state = None if record.get("state") == "complete" else earlier.state()
    if state is not None and state.phase != "ended":
        raise InputError(
            f"--out {folder.url} already has a job: {earlier.job}. Wait for it, stop it with "
            "`gwfm cancel`, or choose another folder."
        )
