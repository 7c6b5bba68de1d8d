"""A Dask cluster on this machine, which no other user of it can reach."""

import gc
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import dask.config
from distributed import Client, LocalCluster, Worker
from distributed.comm.inproc import global_manager

from gwfm.cluster.connection import (
    SCHEDULER_CONFIG,
    WORKER_CONFIG,
    Connection,
    scheduler_pages,
    worker_command,
    worker_environment,
)
from gwfm.cluster.shell import python_environment
from gwfm.cluster.tls import RunKeys
from gwfm.errors import GwfmError

_LOOPBACK = "127.0.0.1"
_CONFIG: dict[str, Any] = {
    # A laptop may sleep, and a worker that dies here is noticed without a time limit.
    "distributed.scheduler.worker-ttl": None,
    # A stage can be over in a second, so no task should wait behind another while a core is idle.
    "distributed.scheduler.worker-saturation": 1.0,
    "distributed.scheduler.work-stealing-interval": "50ms",
}
# A task cannot cause this exit status, since its errors are sent back. A new start would not help.
_UNCAUGHT_EXCEPTION = 1


class _ThreadWorker(Worker):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["dashboard_address"] = f"{_LOOPBACK}:0"
        super().__init__(*arguments, **options)

    async def close(self, **options: Any) -> Any:  # type: ignore[override]
        """A thread cannot be interrupted, and Ctrl-C must not wait for its task."""
        return await super().close(executor_wait=False, reason=options.get("reason", ""))


class _WorkerProcesses:
    """`dask worker` commands, as on a cluster. Dask's nannies would run the caller's script again.

    `fewest` start at once, and up to `most` as tasks need them.
    """

    def __init__(self, scheduler: Any, keys: RunKeys, fewest: int, most: int) -> None:
        self._scheduler, self._fewest, self._most = scheduler, fewest, most
        options = ["--host", _LOOPBACK, "--no-nanny", "--preload", __name__]
        self._command = worker_command(scheduler.address, *options)
        self._environment = python_environment() | worker_environment(keys)
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._running: list[subprocess.Popen[bytes]] = []

    def tend(self) -> None:
        if any(process.poll() == _UNCAUGHT_EXCEPTION for process in self._running):
            self._output.seek(0)
            lines = self._output.read().decode(errors="replace").splitlines() or ["no message"]
            raise GwfmError(
                f"A worker process failed: {lines[-1]}. To use threads in place of processes, "
                "set `processes = false` under [cluster]."
            )
        self._running = [process for process in self._running if process.returncode is None]
        while len(self._running) < min(max(len(self._scheduler.tasks), self._fewest), self._most):
            process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                # Ctrl-C then reaches only us.
                start_new_session=True,
            )
            self._running.append(process)

    def close(self) -> None:
        """They hold nothing that is not on disk already, so they need no time to finish."""
        for process in self._running:
            process.kill()
        for process in self._running:
            process.wait()
        self._output.close()


def dask_setup(worker: Worker) -> None:
    """Dask calls this in each worker. It opens an HTTP port whether or not there are pages."""
    worker.http_server.stop()
    # A figure makes so many objects that the usual collector would take a fifth of its time.
    gc.set_threshold(200_000)


def dask_teardown(worker: Worker) -> None:
    """A worker process that has lost its run must not go on with its task."""
    os._exit(0)


@contextmanager
def local_cluster(cores: int, processes: int, dashboard: bool) -> Iterator[Connection]:
    """With no `processes`, threads that talk in memory. Else that many at first, over TLS."""
    keys = RunKeys.generate()
    pages, routes = scheduler_pages(dashboard)
    options: dict[str, Any] = {"n_workers": 1, "protocol": "inproc://"}
    if processes:
        options = {"n_workers": 0, "security": keys.security()}
    # To name its in-memory addresses, Dask would look up the route to a public one.
    global_manager._ip = global_manager._ip or _LOOPBACK
    with ExitStack() as cleanup:
        with dask.config.set(SCHEDULER_CONFIG | WORKER_CONFIG | _CONFIG | routes):
            cluster: Any = LocalCluster(
                **options,
                worker_class=_ThreadWorker,
                threads_per_worker=cores,
                memory_limit=0,
                silence_logs=False,
                dashboard_address=None,
                scheduler_kwargs=pages,
            )
        cleanup.enter_context(cluster)
        client = cleanup.enter_context(Client(cluster, set_as_default=False))
        for server in [*cluster.workers.values(), *([] if dashboard else [cluster.scheduler])]:
            cluster.loop.add_callback(server.http_server.stop)
        if not processes:
            yield Connection(client, cores=cores)
            return
        workers = _WorkerProcesses(cluster.scheduler, keys, processes, cores)
        cleanup.enter_context(closing(workers)).tend()
        yield Connection(client, workers.tend, cores)
