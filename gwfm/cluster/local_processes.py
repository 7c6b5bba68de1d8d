"""Worker processes on this machine, each of which takes one task at a time through a pipe.

They are plain subprocesses. Those of multiprocessing run the caller's script again, and its pools
cannot tell which task killed a worker.
"""

import logging
import pickle
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from gwfm.cluster.shell import python_command, python_environment
from gwfm.cluster.tasks import READY, Task, Terms, perform
from gwfm.errors import GwfmError

log = logging.getLogger(__name__)

# A task cannot cause this exit status, since its errors are sent back. A new start would not help.
_UNCAUGHT_EXCEPTION = 1
# The first death may be another task's doing, as when memory runs out.
_ATTEMPTS = 2


class WorkerLost(Exception):
    """A worker died before it answered."""


class _Worker:
    def __init__(self) -> None:
        self.is_prepared = self._is_ready = False
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            python_command("gwfm.cluster.worker"),
            env=python_environment(),
            # The worker ends when this pipe closes, as it does however we end.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            # Ctrl-C then reaches only us.
            start_new_session=True,
        )

    def call(self, function: Task) -> Any:
        requests, replies = self.process.stdin, self.process.stdout
        assert requests is not None and replies is not None
        request = pickle.dumps(function)
        try:
            pickle.dump(request, requests)
            requests.flush()
            # A site's start-up files may have printed something first.
            self._is_ready = self._is_ready or any(line.endswith(READY) for line in replies)
            reply = pickle.load(replies)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise self._death() from None
        result, error = pickle.loads(reply)
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        """It holds nothing that is not on disk already, so it needs no time to finish."""
        self.process.kill()
        self.process.wait()
        for stream in (self.process.stdin, self.process.stdout, self._errors):
            with suppress(OSError):
                stream.close()  # type: ignore[union-attr]

    def _death(self) -> Exception:
        if self.process.wait() != _UNCAUGHT_EXCEPTION:
            return WorkerLost()
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").splitlines() or ["no message"]
        return GwfmError(
            f"A worker process failed: {lines[-1]}. To use threads in place of processes, "
            "set `processes = false` under [cluster]."
        )


class WorkerProcesses:
    """Starts a process whenever a task finds none idle, and up to `early` of them ahead of need."""

    def __init__(self, early: int) -> None:
        self._early = early
        self._lock = threading.Lock()
        self._alive: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._is_closed = False

    def perform(self, terms: Terms, task: Task, threads: int) -> Any:
        function = partial(perform, terms, pickle.dumps(task), threads)
        for _ in range(_ATTEMPTS):
            with self._lock:
                worker = self._idle.pop() if self._idle else self._start()
            with suppress(WorkerLost), self._returning(worker):
                result, messages = worker.call(function)
                for level, text in messages:
                    log.log(level, "%s", text)
                return result
        raise WorkerLost

    def prepare(self, preparation: Task) -> None:
        with self._lock:
            unprepared = [worker for worker in self._idle if not worker.is_prepared]
            if unprepared:
                self._idle.remove(unprepared[0])
            elif len(self._alive) >= self._early:
                return
            worker = unprepared[0] if unprepared else self._start()
        worker.is_prepared = True
        with self._returning(worker):
            worker.call(preparation)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            alive = list(self._alive)
        for worker in alive:
            worker.process.kill()
        for worker in alive:
            worker.close()

    def _start(self) -> _Worker:
        if self._is_closed:
            raise CancelledError
        self._alive.add(worker := _Worker())
        return worker

    @contextmanager
    def _returning(self, worker: _Worker) -> Iterator[None]:
        try:
            yield
        finally:
            with self._lock:
                if worker.process.poll() is None:
                    self._idle.append(worker)
                else:
                    self._alive.discard(worker)
                    worker.close()
