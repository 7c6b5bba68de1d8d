"""Runs each stage's tasks on the cluster, which is started when the first task needs it."""

import logging
import pickle
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from gwfm.cluster.tasks import HELD_HERE, Terms, blas, versions
from gwfm.config.cluster import ClusterSettings
from gwfm.errors import GwfmError

if TYPE_CHECKING:
    from gwfm.cluster.dispatch import Dispatcher
    from gwfm.cluster.local import LocalDispatcher

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
"""Told a stage's name, its tasks done and its tasks in all."""

# More waiting tasks than this only burden the scheduler.
_MAX_SUBMITTED = 4096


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
        self._settings = settings
        self._check = check
        self._cleanup = cleanup
        self._python_seconds = 0.0
        self._preparation: Callable[[], None] | None = None
        self._terms = Terms(uuid.uuid4().hex, out, tuple(versions().items()))

    def expect(self, python_seconds: float, preparation: Callable[[], None]) -> None:
        """Say how long the tasks will hold the GIL in all. Much of it calls for processes.

        `preparation` loads what the last tasks need. Workers call it if a stage leaves them idle.
        """
        self._python_seconds, self._preparation = python_seconds, preparation

    def compile(self, compile_kernels: Callable[[], None], *, cached: bool = False) -> None:
        """Have the kernels compiled once, not by every worker. `cached`: we have them already."""
        if not cached and self._settings.scheduler is None:
            self.run_here("Compiling (first use only)", compile_kernels)
        if not self._settings.is_local:
            compilers = (*self._terms.compilers, pickle.dumps(compile_kernels))
            self._terms = replace(self._terms, compilers=compilers)

    def run(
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

    def run_batches(
        self, name: str, work: Callable[[list[Item]], Result], batches: Sequence[list[Item]]
    ) -> tuple[list[Result], list[Item]]:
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

    def run_here(self, name: str, task: Callable[[], Result]) -> Result:
        """Run a stage of one task in this process."""
        started = time.perf_counter()
        self.progress(name, 0, 1)
        result = task()
        self.progress(name, 1, 1)
        log.info("%s: %.1f s", name, time.perf_counter() - started)
        return result

    def _attempt(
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
        if self._preparation is not None and not share_cores:
            dispatcher.use_spare_cores(at_once, self._preparation)
        with closing(dispatcher.results(self._terms, name, tasks, at_once, share_cores)) as stream:
            for number, result in stream:
                results[number] = result
                self.progress(name, len(results), len(tasks))
        log.info("%s: %d tasks in %.1f s", name, len(tasks), time.perf_counter() - started)
        if lost := len(tasks) - len(results):
            log.warning("%s: the workers of %d of %d tasks kept dying", name, lost, len(tasks))
        return results

    @cached_property
    def _dispatcher(self) -> "Dispatcher | LocalDispatcher":
        from gwfm.cluster.connect import connect

        HELD_HERE.add(self._terms.run_id)
        self._cleanup.callback(HELD_HERE.discard, self._terms.run_id)
        self._cleanup.enter_context(blas().limit())
        size = (self._python_seconds, self.tasks_at_once)
        return self._cleanup.enter_context(
            connect(self._settings, self._terms.out, *size, self._check)
        )
