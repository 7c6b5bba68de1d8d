"""SciPy's BLAS and LAPACK, called so that they release the GIL.

SciPy's Python wrappers hold it, which stalls a worker's other threads and, for a large matrix, its
heartbeat. NumPy releases it, but has no triangular or in-place products and decomposes single
precision in double. Every matrix here is in C order, so LAPACK sees its transpose.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from gwfm.arrays import Floats, Ints

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@cache
def _routine(name: str, n_arguments: int) -> Callable[..., None]:
    capsule = {**vars(cython_blas)["__pyx_capi__"], **vars(cython_lapack)["__pyx_capi__"]}[name]
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)
    return signature(_capsule_pointer(capsule, _capsule_name(capsule)))


def _call(name: str, like: Floats, *arguments: bytes | int | float | Floats | Ints) -> None:
    """Call the routine for the precision of `like`, passing everything by reference."""
    scalar_types = {bytes: np.dtype("S1"), int: np.dtype(np.intc), float: like.dtype}
    arrays = [
        value if isinstance(value, np.ndarray) else np.array([value], scalar_types[type(value)])
        for value in arguments
    ]
    for array in arrays:
        if not array.flags.c_contiguous or (array.dtype.kind == "f" and array.dtype != like.dtype):
            raise ValueError(f"{name} needs contiguous arrays of one precision")
    prefix = {"float32": "s", "float64": "d"}[like.dtype.name]
    _routine(prefix + name, len(arrays))(*[array.ctypes.data for array in arrays])


def add_gram(total: Floats, rows: Floats) -> None:
    """Add rows' rows to the lower triangle of `total` (n, n), for `rows` (m, n)."""
    m, n = rows.shape
    _call("syrk", total, b"U", b"N", n, m, 1.0, rows, n, 1.0, total, n)


def eigendecompose(lower: Floats) -> tuple[Floats, Floats]:
    """Ascending eigenvalues, and eigenvectors as rows, which overwrite the lower triangle given."""
    n = len(lower)
    values = np.empty(n, lower.dtype)
    work = np.empty(1 + 70 * n + 2 * n * n, lower.dtype)
    integers, status = np.empty(3 + 5 * n, np.intc), np.zeros(1, np.intc)
    workspace = (work, len(work), integers, len(integers), status)
    _call("syevd", lower, b"V", b"U", n, lower, n, values, *workspace)
    if status[0]:
        raise np.linalg.LinAlgError("the eigendecomposition did not converge")
    return values, lower


def cholesky(lower: Floats) -> Floats:
    """Overwrite the lower triangle of S with L, where S = L L'."""
    status = np.zeros(1, np.intc)
    _call("potrf", lower, b"U", len(lower), lower, len(lower), status)
    if status[0]:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return lower


def times_triangle(rows: Floats, lower: Floats) -> Floats:
    """Overwrite `rows` (m, n) with rows L, at half the cost of a full product."""
    m, n = rows.shape
    _call("trmm", rows, b"L", b"U", b"N", b"N", n, m, 1.0, lower, n, rows, n)
    return rows


def inverse_triangle(lower: Floats) -> Floats:
    """Overwrite a lower triangle with its inverse."""
    _call("trtri", lower, b"U", b"N", len(lower), lower, len(lower), np.zeros(1, np.intc))
    return lower
