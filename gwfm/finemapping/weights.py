"""The innermost loop of every enumerator: from fits to weights, in vector instructions.

numba does not vectorise exp and log, so they are polynomials here, good to 1e-12. The rough ones
are good to 1e-6, and fit twice as many numbers in a vector.
"""

import math
from typing import Any

import numpy as np

from gwfm.arrays import Floats
from gwfm.jit import kernel

# Kernels take all their arrays from the caller, which spares them numba's reference counting.
# Infinity stays meaningful: it marks an empty total and a certain pick.
KERNEL_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "nnan"},
}
inner_kernel = kernel(**KERNEL_OPTIONS, no_cpython_wrapper=True, no_cfunc_wrapper=True)
inlined_kernel = kernel(
    **KERNEL_OPTIONS, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True
)
outer_kernel = kernel(**KERNEL_OPTIONS, no_cfunc_wrapper=True)

_LINE = 64
_LOG_2 = math.log(2)
_NEGLIGIBLE_EXPONENT = -400.0
_SMALLEST_RESIDUAL = 1e-9
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(10, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(17, 0, -2))

_single = np.float32
_ROUGH_EXP_SERIES = tuple(map(_single, _EXP_SERIES[-7:]))
_ROUGH_ATANH_SERIES = tuple(map(_single, _ATANH_SERIES[-4:]))
_ROUGH_ROOT_HALF_BITS = _single(math.sqrt(0.5)).view(np.int32)
_ROUGH_NEGLIGIBLE_EXPONENT = _single(-75)


def aligned(*shape: int, dtype: type[np.floating] = np.float64, zeroed: bool = True) -> Floats:
    """An array that starts on a cache line, so that no vector load straddles two."""
    count = math.prod(shape)
    buffer = (np.zeros if zeroed else np.empty)(count + _LINE, dtype)
    start = -buffer.ctypes.data % _LINE // buffer.itemsize
    return buffer[start : start + count].reshape(shape)


@inner_kernel
def _exp(x: float) -> float:
    twos = np.floor(x / _LOG_2 + 0.5)
    rest = x - twos * _LOG_2
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return float(series * np.int64((np.int32(twos) + 1023) << 52).view(np.float64))


@inner_kernel
def _log(x: float) -> float:
    bits = np.float64(x).view(np.int64)
    twos = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (twos << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return float(series * ratio + np.int32(twos) * _LOG_2)


@inner_kernel
def log_likelihood(q: float, df: float) -> float:
    """f(q) of `model`; a df of 0 means unknown."""
    return -0.5 * df * _log(max(1 - q / df, _SMALLEST_RESIDUAL)) if df > 0 else 0.5 * q


@inlined_kernel
def largest(values: Floats) -> float:
    """None may be negative. They are then ordered as their bits, whose maximum vectorises."""
    top_bits = np.int64(0)
    for j in range(len(values)):
        top_bits = max(top_bits, np.float64(values[j]).view(np.int64))
    return float(np.int64(top_bits).view(np.float64))


@inner_kernel
def weigh(q: Floats, weights: Floats, df: float) -> tuple[float, float]:
    """Multiply `weights` by exp(f(q) - scale), for the largest f(q) as scale; `q` is used up.

    Returns the scale and the sum of the weights. Nothing overflows, at any z.
    """
    if df > 0:
        for j in range(len(q)):
            q[j] = 2 * log_likelihood(q[j], df)
    scale = 0.5 * largest(q)
    total = 0.0
    for j in range(len(q)):
        weights[j] *= _exp(max(0.5 * q[j] - scale, _NEGLIGIBLE_EXPONENT))
        total += weights[j]
    return scale, total


@inlined_kernel
def rough_exp(x: np.float32) -> np.float32:
    twos = np.floor(x * _single(1 / _LOG_2) + _single(0.5))
    rest, series = x - twos * _single(_LOG_2), _single(0)
    for coefficient in _ROUGH_EXP_SERIES:
        series = series * rest + coefficient
    return series * np.int32((np.int32(twos) + 127) << 23).view(np.float32)


@inlined_kernel
def rough_log1p(x: np.float32) -> np.float32:
    bits = _single(_single(1) + x).view(np.int32)
    twos = np.int32(np.int32(bits - _ROUGH_ROOT_HALF_BITS) >> 23)
    excess = np.int32(bits - (twos << 23)).view(np.float32) - _single(1) if twos else x
    ratio, series = excess / (excess + _single(2)), _single(0)
    for coefficient in _ROUGH_ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return series * ratio + _single(twos) * _single(_LOG_2)


@inlined_kernel
def weigh_roughly(q: Floats, df: float, roots: Floats) -> float:
    """Write the root of exp(f(q) - scale) into `roots`, which are of single precision.

    Returns the scale, the largest f(q). Each q is taken from the largest before it is rounded, so
    the heavy ones keep six digits at any z.
    """
    top = largest(q)
    if df > 0:
        top = min(top, df * (1 - _SMALLEST_RESIDUAL))
        unit, slope = 1 / (df - top), _single(-df / 4)
        for j in range(len(q)):
            roots[j] = max(top - q[j], 0.0) * unit
        for j in range(len(q)):
            roots[j] = slope * rough_log1p(roots[j])
    else:
        for j in range(len(q)):
            roots[j] = (q[j] - top) / 4
    for j in range(len(q)):
        roots[j] = rough_exp(max(roots[j], _ROUGH_NEGLIGIBLE_EXPONENT))
    return log_likelihood(top, df)
