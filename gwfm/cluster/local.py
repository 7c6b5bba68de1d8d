"""Runs tasks on this machine, through Dask's local scheduler, which needs no server or port."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

from dask.local import get_async

from gwfm.cluster.local_processes import WorkerLost, WorkerProcesses
from gwfm.cluster.tasks import TICK_SECONDS, Task, Terms, limit_blas

_LOST = object()


class _Threads:
    """Workers that start at once, but share this process's GIL and its fate."""

    def __init__(self) -> None:
        self._unprepared = threading.Lock()

    def perform(self, terms: Terms, task: Task, threads: int) -> Any:
        limit_blas(threads)
        return task()

    def prepare(self, preparation: Task) -> None:
        if self._unprepared.acquire(blocking=False):
            preparation()

    def close(self) -> None:
        """A thread cannot be interrupted, and Ctrl-C must not wait for its task."""


@dataclass(frozen=True)
class LocalDispatcher:
    """`check` is called several times a second, and raises to stop the work."""

    workers: _Threads | WorkerProcesses
    pool: ThreadPoolExecutor
    cores: int
    check: Callable[[], None]
    _preparing: list[Future[None]] = field(default_factory=list)

    def results(
        self, terms: Terms, name: str, tasks: Mapping[int, Task], at_once: int, share_cores: bool
    ) -> Generator[tuple[int, Any]]:
        """Each task's number and result as it finishes; nothing for one whose workers kept dying.

        Lower numbers go first. Any other failure of a task is raised.
        """
        at_once = min(at_once, self.cores)
        threads = self.cores // at_once if share_cores else 1
        # Some builds of BLAS have a limit for each thread. For the others, threadpoolctl heeds only
        # the first thread to set one, which has to be the thread that restores it.
        limit_blas(threads)
        finished: queue.SimpleQueue[tuple[int, Any] | BaseException] = queue.SimpleQueue()
        abandoned = threading.Event()

        def perform(number: int) -> None:
            if abandoned.is_set():
                raise CancelledError
            try:
                finished.put((number, self.workers.perform(terms, tasks[number], threads)))
            except WorkerLost:
                finished.put((number, _LOST))

        def schedule() -> None:
            # Dask starts independent tasks in the order of their keys, from the last.
            last = max(tasks)
            graph = {f"{last - number:09d}": (perform, number) for number in tasks}
            try:
                get_async(self.pool.submit, at_once, graph, list(graph), callbacks=())
            except BaseException as error:
                finished.put(error)

        # Dask's scheduler blocks until a task ends, and this thread has to keep checking.
        threading.Thread(target=schedule, name="gwfm-scheduler", daemon=True).start()
        try:
            for _ in tasks:
                outcome = self._next(finished)
                if isinstance(outcome, BaseException):
                    raise outcome
                if outcome[1] is not _LOST:
                    yield outcome
        finally:
            abandoned.set()

    def use_spare_cores(self, busy: int, preparation: Task) -> None:
        """Have workers load what later tasks need, while only `busy` of them have work."""
        self._preparing[:] = [future for future in self._preparing if not future.done()]
        for _ in range(self.cores - busy - len(self._preparing)):
            self._preparing.append(self.pool.submit(self.workers.prepare, preparation))

    def _next(self, finished: queue.SimpleQueue[Any]) -> Any:
        while True:
            self.check()
            try:
                return finished.get(timeout=TICK_SECONDS)
            except queue.Empty:
                continue


@contextmanager
def local_workers(
    cores: int, processes: int, check: Callable[[], None]
) -> Iterator[LocalDispatcher]:
    """With no `processes`, threads. Else that many start early, and more as tasks need them."""
    pool = ThreadPoolExecutor(cores, "gwfm-task")
    try:
        with closing(WorkerProcesses(processes) if processes else _Threads()) as workers:
            yield LocalDispatcher(workers, pool, cores, check)
    finally:
        pool.shutdown(wait=False)
