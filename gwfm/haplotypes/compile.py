"""Compile the kernels ahead of a run, so that its workers all find them in the cache."""

import numpy as np

from gwfm.haplotypes.cross_types import CROSS_TYPES, Breeding
from gwfm.haplotypes.hmm import Markers, founder_dosages
from gwfm.haplotypes.scan import best_of_each
from gwfm.lmm.model import RotatedTrait, TraitModel
from gwfm.lmm.whitening import Identity


def compile_kernels() -> None:
    """Compile or load every kernel, by running it on a tiny cross."""
    samples, calls = np.arange(6), np.array([[1, 1, 2, 2, 3, 3]])
    breeding = Breeding(CROSS_TYPES["f2"], 2, np.zeros((6, 1), int), samples < 0)
    markers = Markers(np.zeros(1), calls, np.array([[1, 2]]), False)
    rows = founder_dosages(breeding, markers, samples[:1], 0.01)[0]
    trait = RotatedTrait.of(Identity(samples, np.ones(6)), samples, samples * 1.0, np.ones((6, 1)))
    best_of_each(rows, TraitModel.of(trait, 0.5), np.eye(6, dtype=np.float32))
