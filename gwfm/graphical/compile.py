"""Compiling the kernels once, before any worker needs them."""

import numpy as np

from gwfm.graphical.averaged.model_sampler import EMPTY, Candidates, sample_models
from gwfm.graphical.phasing.walking import WindowWalk, encode_calls, phase_chromosome, random_phase


def compile_kernels() -> None:
    """Run every kernel on a tiny problem, which compiles it or loads it from numba's cache."""
    rng = np.random.default_rng(0)
    dosage = np.eye(3, dtype=np.float32)
    walk = WindowWalk(sweeps=1, cold_sweeps=1, proposals=1)
    phase_chromosome(encode_calls(dosage), random_phase(dosage, rng), np.zeros(3, int), walk, rng)
    zero = np.zeros(1)
    candidates = Candidates(np.eye(1), zero, 0.0, 1, 1.0, np.zeros(1, np.int64), zero, zero)
    sample_models(candidates, np.array([EMPTY]), 1, None)
