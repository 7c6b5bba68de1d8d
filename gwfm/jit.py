"""How every numba kernel is compiled."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event


class _AlwaysCompiling(event.Listener):
    """Sets NUMBA_DISABLE_JIT aside while kernels are made, and leaves it for the user's own code.

    As Python they would take days, and their narrow integers would not widen.
    """

    def __init__(self) -> None:
        self._before: list[int] = []

    def __enter__(self, _: object = None) -> None:
        self._before.append(vars(numba.config)["DISABLE_JIT"])
        vars(numba.config)["DISABLE_JIT"] = 0

    def __exit__(self, *_: object) -> None:
        vars(numba.config)["DISABLE_JIT"] = self._before.pop()

    on_start, on_end = __enter__, __exit__


_ALWAYS_COMPILING = _AlwaysCompiling()
if vars(numba.config)["DISABLE_JIT"]:
    event.register("numba:compiler_lock", _ALWAYS_COMPILING)


def kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk and free of the GIL so that a busy worker still answers."""

    def compile_lazily(function: Function) -> Function:
        with _ALWAYS_COMPILING:
            compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        try:
            compiled.enable_caching()
        except RuntimeError:
            # Neither the package nor the home can be written to, so each process compiles.
            return cast(Function, compiled)
        # numba checks only the kernel's own file, so after an upgrade it would go on running the
        # old code of whatever the kernel calls.
        package = ".".join(function.__module__.split(".")[:-1][:2])
        compiled._cache._cache_file._source_stamp = _digest(package)
        return cast(Function, compiled)

    return compile_lazily


# These kernels allocate nothing. Without numba's reference counts, passing a tuple of arrays
# from one to another is free, and they compile in half the time.
bare_kernel = kernel(_nrt=False)
bare_inner_kernel = kernel(
    _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True
)


@cache
def _digest(package: str) -> bytes:
    """A kernel calls only kernels of its own package, such as gwfm.graphical, and random_bits."""
    own = Path(sys.modules[package].__path__[0]).rglob("*.py") if package != "gwfm" else []
    sources = [Path(__file__), Path(__file__).with_name("random_bits.py"), *sorted(own)]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()
