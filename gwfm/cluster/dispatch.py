"""Feeds tasks to a cluster and collects their results, noting those whose workers died."""

import asyncio
import concurrent.futures
import hashlib
import logging
import queue
import time
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from distributed import Future, KilledWorker, Worker
from distributed.protocol.pickle import dumps

from gwfm.cluster.connection import Connection
from gwfm.cluster.tasks import Task, Terms, limit_blas, perform
from gwfm.errors import GwfmError

log = logging.getLogger(__name__)

_SECONDS_BEFORE_WARNING = 30
# How often the client looks up from waiting, to see whether it should stop.
_TICK_SECONDS = 0.25

Fetched = concurrent.futures.Future[Any]


@dataclass(frozen=True)
class Dispatcher:
    """`check` is called several times a second, and raises to stop the work."""

    connection: Connection
    check: Callable[[], None]

    def results(
        self, terms: Terms, name: str, tasks: Mapping[int, Task], at_once: int, share_cores: bool
    ) -> Generator[tuple[int, Any]]:
        """Each task's number and result as it finishes; nothing for one whose workers kept dying.

        Lower numbers go first. Any other failure of a task is raised.
        """
        with self._explaining_loss(name):
            threads = self._cores_per_host() // at_once if share_cores else 1
            if self.connection.cores is not None:
                # Some builds of BLAS heed only the first thread that set a limit, which is ours.
                limit_blas(threads)
            yield from self._stream(terms, name, tasks, at_once, threads)

    def _stream(
        self, terms: Terms, name: str, tasks: Mapping[int, Task], at_once: int, threads: int
    ) -> Generator[tuple[int, Any]]:
        client = self.connection.client
        loop: Any = client.loop
        waiting = iter(tasks.items())
        running: dict[Fetched, tuple[int, Future[Any]]] = {}
        finished: queue.SimpleQueue[Fetched] = queue.SimpleQueue()
        # The scheduler estimates durations, and so the workers to ask for, by a key's first word.
        prefix = f"{''.join(filter(str.isalpha, name)).lower()}-{_mark(terms.out)}"

        def submit(count: int) -> None:
            for number, task in islice(waiting, count):
                key = f"{prefix}-{uuid.uuid4().hex}"
                future = client.submit(
                    perform, terms, dumps(task), threads, key=key, priority=-number
                )
                fetched = asyncio.run_coroutine_threadsafe(_fetch(future), loop.asyncio_loop)
                running[fetched] = number, future
                fetched.add_done_callback(finished.put)

        try:
            submit(at_once)
            while running:
                fetched = self._next(finished)
                number, _ = running.pop(fetched)
                submit(1)
                try:
                    result, messages = fetched.result()
                except KilledWorker:
                    continue
                except concurrent.futures.CancelledError as error:
                    # Dask can drop a task as workers come and go. It is tried again, as if lost.
                    if client.status != "running":
                        raise
                    log.info("%s: Dask cancelled a task: %r", name, error)
                    continue
                for level, text in messages:
                    log.log(level, "%s", text)
                yield number, result
        finally:
            for fetched, (_, future) in running.items():
                fetched.cancel()
                future.release()

    @contextmanager
    def _explaining_loss(self, name: str) -> Iterator[None]:
        """A client that has lost its scheduler fails in many ways, by what it was doing."""
        try:
            yield
        except Exception as error:
            if (status := self.connection.client.status) == "running":
                raise
            log.info("Dask's client is %s, after %r", status, error)
            raise GwfmError(
                f"The Dask scheduler was lost in the stage '{name}'. Repeat the command: "
                "finished work is kept."
            ) from error

    def _cores_per_host(self) -> int:
        """The fewest threads that any machine's workers have between them."""
        if self.connection.cores is not None:
            return self.connection.cores
        cores: Counter[str] = Counter()
        for address, threads in self._await_workers().items():
            cores[address.rpartition(":")[0]] += threads
        return min(cores.values())

    def await_earlier_tasks(self, out: str) -> None:
        """A scheduler outlives a killed run, whose last tasks may still be writing in `out`."""
        client = self.connection.client
        while any(n is True for n in client.run(_is_busy, _mark(out), on_error="return").values()):
            self._pause()

    def _await_workers(self) -> dict[str, int]:
        warn_at: float | None = time.monotonic() + _SECONDS_BEFORE_WARNING
        while not (workers := self.connection.client.nthreads()):
            self._pause()
            if warn_at is not None and time.monotonic() > warn_at:
                log.warning("The scheduler has no workers. Waiting for one")
                warn_at = None
        return dict(workers)

    def _next(self, finished: queue.SimpleQueue[Fetched]) -> Fetched:
        look_at = time.monotonic() + _SECONDS_BEFORE_WARNING
        while True:
            self.check()
            self.connection.tend()
            try:
                return finished.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                if time.monotonic() > look_at:
                    self._await_workers()
                    look_at = time.monotonic() + _SECONDS_BEFORE_WARNING

    def _pause(self) -> None:
        self.check()
        self.connection.tend()
        time.sleep(_TICK_SECONDS)


async def _fetch(future: Future[Any]) -> Any:
    return await future


def _mark(out: str) -> str:
    return "0" + hashlib.sha256(out.encode(errors="replace")).hexdigest()[:12]


def _is_busy(mark: str, dask_worker: Worker) -> bool:
    return any(mark in str(task.key) for task in dask_worker.state.executing)
