"""How every numba kernel is compiled."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reading the cache's index takes as long as fine-mapping a small locus.
_KNOWN_COMPILED: set[Any] = set()


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk and free of the GIL so that a busy worker still answers."""

    def compile_lazily(function: Function) -> Function:
        compiled = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
        # numba checks only the kernel's own file, so after an upgrade it would go on running the
        # old code of whatever the kernel calls.
        compiled._cache._cache_file._source_stamp = _digest(
            Path(function.__code__.co_filename).parent
        )
        return cast(Function, compiled)

    return compile_lazily


@cache
def _digest(package: Path) -> bytes:
    """Of this file and the package's sources. A kernel calls only kernels of its own package."""
    sources = [Path(__file__), *sorted(package.glob("*.py"))]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


def are_compiled(*kernels: Any) -> bool:
    """Whether every kernel is loaded, or in numba's cache for this source and this processor."""
    for compiled in set(kernels) - _KNOWN_COMPILED:
        if not (compiled.signatures or _is_cached(compiled)):
            return False
        _KNOWN_COMPILED.add(compiled)
    return True


def _is_cached(compiled: Any) -> bool:
    # numba has no public way to ask without compiling. The index is empty if the source changed,
    # and its keys are (signature, processor, bytecode).
    processor = compiled.targetctx.codegen().magic_tuple()
    return any(key[1] == processor for key in compiled._cache._cache_file._load_index())
