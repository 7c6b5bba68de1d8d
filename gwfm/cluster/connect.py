"""The cluster for a run's `[cluster]` settings."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from dask.system import CPU_COUNT

from gwfm.cluster.local import LocalDispatcher, local_workers
from gwfm.config.cluster import ClusterSettings

if TYPE_CHECKING:
    from gwfm.cluster.connection import Connection
    from gwfm.cluster.dispatch import Dispatcher

log = logging.getLogger(__name__)

# A worker process takes about two seconds to start and load the libraries, so it has to be
# given more than that of work that holds the GIL.
_SECONDS_PER_PROCESS = 3


@contextmanager
def connect(
    settings: ClusterSettings,
    out: str,
    python_seconds: float,
    tasks_at_once: int | None,
    check: Callable[[], None],
) -> Iterator["Dispatcher | LocalDispatcher"]:
    """`python_seconds` and `tasks_at_once` size a local cluster; see `Stages`."""
    if settings.is_local:
        cores = settings.workers or CPU_COUNT
        most = min(cores, tasks_at_once or cores)
        processes = count_processes(settings.processes, most, python_seconds)
        log.info("Dask's local scheduler: %d %s", cores, "processes" if processes else "threads")
        with local_workers(cores, processes, check) as local:
            yield local
        return
    # Loading `distributed` takes longer than a small run's arithmetic.
    from gwfm.cluster.dispatch import Dispatcher

    with _cluster(settings, out) as connection:
        log.info("Dask scheduler at %s", connection.address)
        dispatcher = Dispatcher(connection, check)
        if settings.scheduler is not None:
            dispatcher.await_earlier_tasks(out)
        yield dispatcher


def _cluster(settings: ClusterSettings, out: str) -> AbstractContextManager["Connection"]:
    if settings.scheduler is not None:
        from gwfm.cluster.existing import existing_cluster

        return existing_cluster(settings.scheduler, settings.tls, settings.timeout)
    from gwfm.cluster.slurm_workers import slurm_cluster

    assert settings.slurm is not None
    return slurm_cluster(settings.slurm, settings.most_workers, out)


def count_processes(asked: bool | None, most: int, python_seconds: float) -> int:
    """Local worker processes to start early; none means threads."""
    if asked is not None:
        return most if asked else 0
    worthwhile = min(most, int(python_seconds / _SECONDS_PER_PROCESS))
    return worthwhile if worthwhile > 1 else 0
