"""The cluster for a run's `[cluster]` settings."""

import logging
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from dask.system import CPU_COUNT

from gwfm.cluster.connection import Connection, silenced
from gwfm.cluster.existing import existing_cluster
from gwfm.cluster.local import local_cluster
from gwfm.config.cluster import ClusterSettings

log = logging.getLogger(__name__)

# A worker process takes about two seconds to start and load the libraries, so it has to be
# given more than that of work that holds the GIL.
_SECONDS_PER_PROCESS = 3


@contextmanager
def connect(settings: ClusterSettings, out: str, processes: int) -> Iterator[Connection]:
    with silenced(), _cluster(settings, out, processes) as connection:
        log.info("Dask scheduler at %s", connection.address)
        if settings.dashboard:
            log.warning("Anyone on this machine can open the dashboard: %s", connection.dashboard)
        yield connection


def _cluster(
    settings: ClusterSettings, out: str, processes: int
) -> AbstractContextManager[Connection]:
    if settings.scheduler is not None:
        return existing_cluster(settings.scheduler, settings.tls, settings.timeout)
    if settings.slurm is not None:
        # It needs an extra.
        from gwfm.cluster.slurm.workers import slurm_cluster

        return slurm_cluster(settings.slurm, settings.most_workers, out, settings.dashboard)
    cores = settings.workers or CPU_COUNT
    log.info("A local cluster of %d %s", cores, "processes" if processes else "threads")
    return local_cluster(cores, processes, settings.dashboard)


def local_processes(settings: ClusterSettings, python_seconds: float, at_once: int | None) -> int:
    """Worker processes to start early on this machine; none means threads, or another machine."""
    most = min(settings.workers or CPU_COUNT, at_once or math.inf) * settings.is_local
    if settings.processes is not None:
        return int(most) * settings.processes
    worthwhile = int(min(most, python_seconds / _SECONDS_PER_PROCESS))
    return worthwhile if worthwhile > 1 else 0
