"""What a worker does around each task.

The task travels as bytes, which only a worker of the right version opens.
"""

import logging
import pickle
import platform
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version
from typing import Any

import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be found)
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

from gwfm.errors import GwfmError
from gwfm.store.runs.folder import RECORD, RunFolder
from gwfm.version import __version__

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "zarr", "pyarrow", "dask", "distributed")

_spare = threading.local()

Task = Callable[[], Any]
Messages = list[tuple[int, str]]
"""The level and text of what a task logged."""


@dataclass(frozen=True)
class Terms:
    """What holds for every task of a run."""

    run_id: str
    out: str
    versions: tuple[tuple[str, str], ...]


HELD_HERE: set[str] = set()
"""The runs that this very process drives: their tasks need no checks, and log directly."""


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"gwfm": __version__, "python": platform.python_version(), **libraries}


@cache
def blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def limit_blas(threads: int) -> None:
    # A job or a container may have fewer cores than its host has workers.
    blas().limit(limits=min(max(threads, 1), CPU_COUNT))


@contextmanager
def spare_cores() -> Iterator[None]:
    """Keeps a task's further cores for `in_parallel`. BLAS would wait on them in small products."""
    _spare.threads = max((pool["num_threads"] for pool in blas().info()), default=1)
    try:
        with blas().limit(limits=1):
            yield
    finally:
        del _spare.threads


def in_parallel[Piece, Result](
    work: Callable[[Piece], Result], pieces: Sequence[Piece]
) -> list[Result]:
    """The pieces of a task, on its `spare_cores`."""
    if (threads := min(getattr(_spare, "threads", 1), len(pieces))) < 2:
        return [work(piece) for piece in pieces]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, pieces))


def perform(terms: Terms, task: bytes, threads: int) -> tuple[Any, Messages]:
    limit_blas(threads)
    if terms.run_id in HELD_HERE:
        return pickle.loads(task)(), []
    _check_worker(terms)
    with _captured_log() as messages:
        return pickle.loads(task)(), messages


@lru_cache(maxsize=16)
def _check_worker(terms: Terms) -> None:
    """Done by each worker for itself, since it may join at any time."""
    _check_versions(dict(terms.versions))
    _check_folder(terms.out)


def _check_versions(expected: dict[str, str]) -> None:
    def release(name: str, text: str) -> str:
        return text.rpartition(".")[0] if name == "python" else text

    unlike = [
        f"{name} {own} (here {expected[name]})"
        for name, own in versions().items()
        if release(name, own) != release(name, expected.get(name, own))
    ]
    if unlike:
        raise GwfmError(
            f"A worker on {socket.gethostname()} has {', '.join(unlike)}. Start the workers from "
            "the same environment or image as this command."
        )


def _check_folder(out: str) -> None:
    if RECORD not in RunFolder(out).names():
        raise GwfmError(
            f"A worker on {socket.gethostname()} cannot see {out}. Put --out on a disk that the "
            "workers share, or in object storage that they have credentials for."
        )


class _Capture(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.messages: Messages = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append((record.levelno, record.getMessage()))


@contextmanager
def _captured_log() -> Iterator[Messages]:
    logger, capture = logging.getLogger("gwfm"), _Capture()
    logger.setLevel(logging.INFO)
    logger.addHandler(capture)
    try:
        yield capture.messages
    finally:
        logger.removeHandler(capture)
