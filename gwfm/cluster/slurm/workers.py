"""A scheduler in this process, with Slurm jobs for workers. They grow and shrink with the work."""

import asyncio
import logging
import os
import shlex
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import dask.config
from distributed import Client

from gwfm.cluster.connection import (
    SCHEDULER_CONFIG,
    Connection,
    scheduler_pages,
    worker_command,
    worker_environment,
)
from gwfm.cluster.job import job_name, log_folder
from gwfm.cluster.slurm import jobs as slurm
from gwfm.cluster.tls import RunKeys
from gwfm.config.cluster import SlurmSettings
from gwfm.errors import GwfmError, InputError

try:
    import dask_jobqueue.slurm as jobqueue
except ImportError as error:
    raise InputError(
        "[cluster.slurm] needs gwfm's 'slurm' extra: pip install '.[slurm]'"
    ) from error

log = logging.getLogger(__name__)

# A job may have queued for hours, so a short lull between stages must not end it.
_IDLE_SECONDS = 120
_SQUEUE_SECONDS = 5
_MAX_FAILED_STARTS = 3


@dataclass
class _Jobs:
    """What the worker jobs of a run share. `refusals` are sbatch's, since the last success."""

    settings: SlurmSettings
    out: str
    keys: RunKeys
    refusals: list[GwfmError] = field(default_factory=list)

    @property
    def name(self) -> str:
        return slurm.workers_name(job_name(self.out))


class _WorkerJob(jobqueue.SLURMJob):
    """dask-jobqueue quotes nothing in its scripts and leaves keys on disk, so we write our own."""

    def __init__(
        self, scheduler: str, name: str, jobs: _Jobs, cores: int, processes: int, **_: Any
    ) -> None:
        initialise: Any = super().__init__
        initialise(scheduler, name, cores=cores, processes=processes, memory=jobs.settings.memory)
        self._jobs = jobs

    def job_script(self) -> str:
        jobs, settings = self._jobs, self._jobs.settings
        options = ["--name", self.name, "--nworkers", str(settings.cores)]
        options += [f"--interface={settings.interface}"] if settings.interface else []
        words = worker_command(self.scheduler, *options)
        output = slurm.log_pattern(log_folder(jobs.out), "worker")
        head = slurm.job_script(settings, jobs.name, output, settings.cores, settings.memory)
        return f"{head}exec {shlex.join(words)}\n"

    async def _submit_job(self, _: str) -> str:
        jobs = self._jobs
        environment = {**os.environ, **worker_environment(jobs.keys)}
        try:
            job_id = await asyncio.to_thread(slurm.sbatch, self.job_script(), environment)
        except GwfmError as error:
            jobs.refusals.append(error)
            return ""
        jobs.refusals.clear()
        return job_id

    def _job_id_from_submit_output(self, job_id: str) -> str:
        return job_id


class _Keeper:
    """dask-jobqueue does not notice a job that has ended, so it would wait for it for ever."""

    def __init__(self, cluster: Any, jobs: _Jobs) -> None:
        self._cluster = cluster
        self._jobs = jobs
        self._next_look = time.monotonic() + _SQUEUE_SECONDS
        self._failed_starts = 0

    def tend(self) -> None:
        if self._cluster.scheduler.workers:
            self._failed_starts = 0
        if time.monotonic() > self._next_look:
            self._forget_ended_jobs()
            self._next_look = time.monotonic() + _SQUEUE_SECONDS
        if self._failed_starts >= _MAX_FAILED_STARTS:
            raise next(reversed(self._jobs.refusals), None) or GwfmError(
                "Slurm's worker jobs keep ending before they reach the scheduler. See their "
                f"output in {log_folder(self._jobs.out)}, and check `setup` and `interface`."
            )

    def _forget_ended_jobs(self) -> None:
        """The adaptive cluster then replaces them, if there is work for them."""
        submitted = dict(self._cluster.workers)
        try:
            alive = slurm.job_states(self._jobs.name)
        except GwfmError as error:
            log.info("%s", error)
            return
        if ended := [name for name, job in submitted.items() if job.job_id not in alive]:
            log.info("%d worker jobs have ended or were refused", len(ended))
            # While other jobs wait their turn, Slurm's limits are the likely cause.
            self._failed_starts += 0 if alive else 1
            self._cluster.sync(self._cluster.scale_down, ended)


@contextmanager
def slurm_cluster(
    settings: SlurmSettings, most_jobs: int, out: str, dashboard: bool
) -> Iterator[Connection]:
    jobs = _Jobs(settings, out, RunKeys.generate())
    log_folder(out).mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        cluster = cleanup.enter_context(_start_cluster(jobs, dashboard))
        client = cleanup.enter_context(Client(cluster, set_as_default=False))
        cluster.adapt(minimum_jobs=1, maximum_jobs=most_jobs, wait_count=_IDLE_SECONDS)
        yield Connection(client, _Keeper(cluster, jobs).tend)


def _start_cluster(jobs: _Jobs, dashboard: bool) -> Any:
    settings = jobs.settings
    # Without either, Dask looks up the route to a public address to choose one.
    place = (
        {"interface": settings.interface} if settings.interface else {"host": socket.gethostname()}
    )
    pages, routes = scheduler_pages(dashboard)
    with dask.config.set(SCHEDULER_CONFIG | routes):
        try:
            return _Cluster(
                jobs=jobs,
                cores=settings.cores,
                processes=settings.cores,
                security=jobs.keys.security(),
                scheduler_options={**place, **pages, "port": 0},
                silence_logs=False,
            )
        except RuntimeError as error:
            raise InputError(f"{error}. Check `interface` under [cluster.slurm].") from error


class _Cluster(jobqueue.SLURMCluster):
    job_cls: Any = _WorkerJob

    def _get_worker_security(self, _: Any) -> None:
        """Workers get their keys in their environment, not in files."""
