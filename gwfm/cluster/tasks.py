"""What a worker does around each task.

A scheduler imports this module to unpack a task, so it imports nothing heavy. The task itself
travels as bytes, which only a worker of the right version opens.
"""

import logging
import os
import pickle
import platform
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gwfm.errors import GwfmError
from gwfm.version import __version__

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "zarr", "pyarrow", "dask", "distributed")
_PREPARING = threading.Lock()

TICK_SECONDS = 0.25
"""How often the client looks up from waiting, to see whether it should stop."""
READY = b"gwfm worker ready\n"
"""A local worker process writes this before its first reply."""

Task = Callable[[], Any]
Messages = list[tuple[int, str]]
"""The level and text of what a task logged."""


@dataclass(frozen=True)
class Terms:
    """What holds for every task of a run. `compilers` are pickled functions."""

    run_id: str
    out: str
    versions: tuple[tuple[str, str], ...]
    compilers: tuple[bytes, ...] = ()


HELD_HERE: set[str] = set()
"""The runs that this very process drives: their tasks need no checks, and log directly."""


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"gwfm": __version__, "python": platform.python_version(), **libraries}


@cache
def blas() -> Any:
    # SciPy has a BLAS of its own, which must be loaded to be found.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def limit_blas(threads: int) -> None:
    from dask.system import CPU_COUNT

    # A job or a container may have fewer cores than its host has workers.
    blas().limit(limits=min(max(threads, 1), CPU_COUNT))


def perform(terms: Terms, task: bytes, threads: int) -> tuple[Any, Messages]:
    limit_blas(threads)
    if terms.run_id in HELD_HERE:
        return pickle.loads(task)(), []
    with _PREPARING:
        _prepare(terms)
    with _captured_log() as messages:
        return pickle.loads(task)(), messages


@lru_cache(maxsize=16)
def _prepare(terms: Terms) -> None:
    """Done by each worker for itself, since it may join at any time."""
    _check_versions(dict(terms.versions))
    _check_folder(terms.out)
    for compiler in terms.compilers:
        _compile_in_turn(pickle.loads(compiler))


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
    from gwfm.store.run_folder import RECORD, RunFolder

    if RECORD not in RunFolder(out).names():
        raise GwfmError(
            f"A worker on {socket.gethostname()} cannot see {out}. Put --out on a disk that the "
            "workers share, or in object storage that they have credentials for."
        )


def _compile_in_turn(compiler: Callable[[], None]) -> None:
    """The first worker on a machine fills numba's cache, and the others then load from it."""
    import fcntl

    path = Path(tempfile.gettempdir()) / f"gwfm-compile-{os.getuid()}.lock"
    with os.fdopen(os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        compiler()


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
