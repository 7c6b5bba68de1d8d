"""Random numbers for kernels, by SplitMix64 (Steele, Lea and Flood 2014)."""

import numpy as np

from gwfm.arrays import Words
from gwfm.jit import bare_inner_kernel

_STEP = np.uint64(0x9E3779B97F4A7C15)


@bare_inner_kernel
def scramble(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@bare_inner_kernel
def mix(state: int, index: int) -> int:
    """Number `index` of the stream that starts at `state`, for draws that are made in any order."""
    return int(np.int64(scramble(np.uint64(state) + np.uint64(index + 1) * _STEP)))


@bare_inner_kernel
def uniform(bits: int) -> float:
    """The lowest 52 bits of a number from `mix`, as a draw from (0, 1)."""
    return ((bits & (2**52 - 1)) + 0.5) / 2.0**52


def new_stream(rng: np.random.Generator) -> Words:
    return rng.integers(2**64, size=1, dtype=np.uint64)


@bare_inner_kernel
def next_uniform(stream: Words) -> float:
    """The stream's next draw from [0, 1)."""
    stream[0] += _STEP
    return float(np.int64(scramble(stream[0]) >> np.uint64(11))) * 2.0**-53
