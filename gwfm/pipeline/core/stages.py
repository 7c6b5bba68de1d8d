"""Runs each stage's tasks on the cluster, which is started when the first task needs it."""

import logging
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property, partial

from numba.core import event

from gwfm.cluster.connect import connect, local_processes
from gwfm.cluster.dispatch import Dispatcher
from gwfm.cluster.tasks import HELD_HERE, Terms, blas, versions
from gwfm.config.cluster import ClusterSettings
from gwfm.errors import GwfmError

log = logging.getLogger(__name__)

Progress = Callable[[str, int, int], None]
"""Told a stage's name, its tasks done and its tasks in all."""

# More waiting tasks than this only burden the scheduler.
_MAX_SUBMITTED = 4096


class _Compiling(event.Listener):
    """Shows a stage once numba finds that its cache lacks a kernel."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._has_begun = progress, False

    def on_start(self, _: object) -> None:
        if not self._has_begun:
            self._has_begun = True
            self.tell(0)

    def on_end(self, _: object) -> None: ...

    def tell(self, done: int) -> None:
        if self._has_begun:
            self._progress("Compiling (first use only)", done, 1)


class Stages:
    """A task is a `functools.partial` over paths and ranges that writes its own output.

    `check` is called while tasks run, and raises to stop them. `tasks_at_once` caps the memory.
    """

    def __init__(
        self,
        settings: ClusterSettings,
        out: str,
        progress: Progress,
        check: Callable[[], None],
        cleanup: ExitStack,
    ) -> None:
        self.progress = progress
        self.tasks_at_once: int | None = None
        self.items_in_use: list[str] = []
        self._python_seconds = 0.0
        self._settings = settings
        self._check = check
        self._cleanup = cleanup.enter_context(ExitStack())
        self._terms = Terms(uuid.uuid4().hex, out, tuple(versions().items()))

    def expect(self, python_seconds: float) -> None:
        """Say how long the coming tasks will hold the GIL. Much of that calls for processes."""
        had_processes = self._processes
        self._python_seconds += python_seconds
        if self._processes and not had_processes:
            self._cleanup.close()
            vars(self).pop("_dispatcher", None)

    def compile(self, compile_kernels: Callable[[], None]) -> None:
        """Fill numba's cache once for all the workers, unless they may not share our disk."""
        if self._settings.scheduler is None:
            notice = _Compiling(self.progress)
            with event.install_listener("numba:compile", notice):
                compile_kernels()
            notice.tell(1)

    def run[Result](
        self, name: str, tasks: Sequence[Callable[[], Result]], *, share_cores: bool = False
    ) -> list[Result]:
        """Run the tasks, the first ones first, and return their small results in order.

        With `share_cores`, tasks use the cores that are left idle, at the price of results that
        vary in their last digits with the number of cores.
        """
        numbered = dict(enumerate(tasks))
        results = self._attempt(name, numbered, share_cores=share_cores)
        for number in sorted(numbered.keys() - results.keys()):
            results |= self._attempt(f"{name} (again, alone)", {number: numbered[number]})
            if number not in results:
                raise GwfmError(
                    f"Workers kept dying in the stage '{name}', most likely for lack of memory. "
                    "Give them more and repeat the command: finished work is kept."
                )
        return [results[number] for number in numbered]

    def run_batches[Piece, Result](
        self, name: str, work: Callable[[list[Piece]], Result], batches: Sequence[list[Piece]]
    ) -> tuple[list[Result], list[Piece]]:
        """Run `work` on each batch, and go on past items that kill their worker.

        Returns the results, and the items that have none. A worker takes its other tasks down
        with it, so an item is given up only when it has also failed with nothing beside it.
        """
        done = self._attempt(name, {n: partial(work, batch) for n, batch in enumerate(batches)})
        suspects = [item for n, batch in enumerate(batches) if n not in done for item in batch]
        singles = {n: partial(work, [item]) for n, item in enumerate(suspects)}
        retried = self._attempt(f"{name} (again)", singles) if len(singles) > 1 else {}
        for number in sorted(singles.keys() - retried.keys()):
            retried |= self._attempt(f"{name} (again, alone)", {number: singles[number]})
        lost = [item for n, item in enumerate(suspects) if n not in retried]
        return [*done.values(), *retried.values()], lost

    def run_here[Result](self, name: str, task: Callable[[], Result]) -> Result:
        """Run a stage of one task in this process."""
        started = time.perf_counter()
        self.progress(name, 0, 1)
        result = task()
        self.progress(name, 1, 1)
        log.info("%s: %.1f s", name, time.perf_counter() - started)
        return result

    def _attempt[Result](
        self, name: str, tasks: Mapping[int, Callable[[], Result]], *, share_cores: bool = False
    ) -> dict[int, Result]:
        """The results by number, less those of tasks whose workers kept dying."""
        if not tasks:
            log.info("%s: nothing to do", name)
            return {}
        dispatcher = self._dispatcher
        started = time.perf_counter()
        self.progress(name, 0, len(tasks))
        at_once = min(len(tasks), self.tasks_at_once or _MAX_SUBMITTED, _MAX_SUBMITTED)
        results: dict[int, Result] = {}
        with closing(dispatcher.results(self._terms, name, tasks, at_once, share_cores)) as stream:
            for number, result in stream:
                results[number] = result
                self.progress(name, len(results), len(tasks))
        log.info("%s: %d tasks in %.1f s", name, len(tasks), time.perf_counter() - started)
        if lost := len(tasks) - len(results):
            log.warning("%s: the workers of %d of %d tasks kept dying", name, lost, len(tasks))
        return results

    @property
    def _processes(self) -> int:
        return local_processes(self._settings, self._python_seconds, self.tasks_at_once)

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        HELD_HERE.add(self._terms.run_id)
        self._cleanup.callback(HELD_HERE.discard, self._terms.run_id)
        # Worker threads set limits for the whole process, and the caller gets its own back.
        self._cleanup.enter_context(blas().limit(limits=1))
        cluster = connect(self._settings, self._terms.out, self._processes)
        dispatcher = Dispatcher(self._cleanup.enter_context(cluster), self._check)
        if self._settings.scheduler is not None:
            dispatcher.await_earlier_tasks(self._terms.out)
        return dispatcher
