"""The leading axes of relatedness among the genotyped samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwfm.arrays import Floats, Ints

_AXES = 64
_SAMPLES_FOR_AN_AXIS = 4
_POWER_STEPS = 2
# An axis of kinship eigenvalue v predicts the share h v / (h v + 1 - h) of a variant along it.
_TYPICAL_H = 0.4
# No sample is taken to be sure of its genotype.
_PULL_TO_THE_MEAN = 0.05
_MATCHING_STEPS = 3


@dataclass(frozen=True)
class Ancestry:
    """`axes` (r, lines) are orthonormal eigenvectors of kinship, with eigenvalues `values`.

    `lines` gives each genotyped sample the one that stands for its genotype.
    """

    axes: Floats
    values: Floats
    lines: Ints

    @cached_property
    def samples(self) -> Ints:
        """Those that stand for a line: the columns of `axes`."""
        return np.unique(self.lines)

    @classmethod
    def of(cls, standardised: Floats, lines: Ints) -> Ancestry:
        """From variants (m, lines) across the genome, by subspace iteration. None gives none."""
        m, n = standardised.shape
        rank = min(_AXES, min(m, n) // _SAMPLES_FOR_AN_AXIS)
        if not rank:
            return cls(np.empty((0, n), np.float32), np.empty(0), lines)
        span = standardised[np.linspace(0, m - 1, rank).astype(int)].T
        for _ in range(_POWER_STEPS):
            span = np.linalg.qr(standardised.T @ (standardised @ span))[0]
        scores = standardised @ span
        values, rotation = np.linalg.eigh(scores.T @ scores / m)
        return cls((span @ rotation).T, np.maximum(values, 0), lines)

    def whiten(self, centred: Floats, columns: Ints) -> Floats:
        """Some columns of variants (m, lines), nearly as a typical trait's model sees them."""
        removed = (1 - np.sqrt(1 - self._predicted)).astype(np.float32)
        fitted = (centred @ self.axes.T * removed) @ self.axes.take(columns, axis=1)
        return np.asarray(centred.take(columns, axis=1) - fitted)

    def genotype_shares(self, dosages: Floats, samples: Ints, own_shares: Floats) -> Floats:
        """The chance of each genotype (3, variants, samples), predicted from the other samples.

        `dosages` (variants, all samples) has no missing calls, and `own_shares` (variants, 3) are
        the genotypes' shares among `samples`, which give each variant's frequency and inbreeding.
        """
        centred = dosages.take(self.samples, axis=1)
        centred -= centred.mean(axis=1, keepdims=True)
        columns = np.searchsorted(self.samples, self.lines[samples])
        axes = self.axes.take(columns, axis=1)
        leverage = self._predicted @ axes**2
        fitted = (centred @ self.axes.T * self._predicted) @ axes - leverage * centred[:, columns]
        fitted /= 2 * (1 - leverage)
        overall = (own_shares @ [0, 0.5, 1])[:, None]
        frequency = np.clip(overall + fitted - fitted.mean(axis=1, keepdims=True), 0, 1)
        frequency += _PULL_TO_THE_MEAN * (overall - frequency)
        mixing = frequency * (1 - frequency)
        heterozygous = mixing * own_shares[:, 1:2] / mixing.mean(axis=1, keepdims=True)
        heterozygous = np.minimum(heterozygous, 2 * np.minimum(frequency, 1 - frequency))
        halves = heterozygous / 2
        return np.maximum([1 - frequency - halves, heterozygous, frequency - halves], 0)

    @staticmethod
    def matched(shares: Floats, own_shares: Floats) -> Floats:
        """`genotype_shares`, scaled so that each genotype is as common as it was seen to be.

        A frequency cannot be predicted below 0, so a rare allele gets far too many homozygotes.
        """
        for _ in range(_MATCHING_STEPS):
            shares = shares * (own_shares.T / (shares.mean(axis=2) + 1e-30))[:, :, None]
            shares /= shares.sum(axis=0)
        return shares

    @property
    def _predicted(self) -> Floats:
        return _TYPICAL_H * self.values / (_TYPICAL_H * self.values + 1 - _TYPICAL_H)
