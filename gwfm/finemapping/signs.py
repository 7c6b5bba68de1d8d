"""Which signs of z fit the LD, judged by how well a few causal variants explain them.

A variant with a flipped allele can always be explained as one more causal variant, whose effect
happens to take its z to minus what the others predict. The Bayes factor of the flip weighs that
coincidence, so it sees flips that leave z possible under some large effects.
"""

import math
from collections.abc import Iterator

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.sign_evidence import log_evidence
from gwfm.finemapping.weights import outer_kernel

_LEAST_EFFECT_VARIANCE = 25.0
# The noise in z: from rounding, and as a share of the lead's z squared from an unlisted cause.
_NOISE, _NOISE_PER_Z2 = 0.01, 2e-4
_UNLISTED = np.array([0.0, 0.003, 0.03])
_SINGLES_TRIED = 6
_SMALLEST_GAIN = 1.0
_LOG_ODDS_AGAINST_TOSSES = 4.0


class SignTest:
    def __init__(self, z: Floats, ld: Floats, spectrum: tuple[Floats, Floats]) -> None:
        """`spectrum` has the eigenvalues of `ld`, none negative, and its eigenvectors."""
        self.z, self.ld = z, ld
        self.spectrum = values, vectors = spectrum
        self.lead = float(np.max(z**2))
        self.noise = _NOISE + _NOISE_PER_Z2 * self.lead
        self.precision = inverse_of(values + self.noise, vectors)

    def log_evidence(self, z: Floats) -> Floats:
        """The log density of each row of z, less a constant."""
        prior = max(_LEAST_EFFECT_VARIANCE, self.lead)
        return log_evidence(z, self.spectrum, 1 + _UNLISTED * self.lead, self.noise, prior)

    def likeliest_flips(self) -> tuple[Ints, float]:
        """The variants, and the log Bayes factor for flips among any of the variants."""
        candidates = [(signs, lighter_side(signs, self.z)) for signs in self._candidates()]
        candidates = [(signs, flipped) for signs, flipped in candidates if len(flipped)]
        if not candidates:
            return np.empty(0, np.int64), -np.inf
        evidence = self.log_evidence(np.array([self.z, *(self.z * one[0] for one in candidates)]))
        costs = [self._cost(signs, len(flipped)) for signs, flipped in candidates]
        factors = evidence[1:] - evidence[0] - costs
        return candidates[factors.argmax()][1], float(factors.max())

    def _cost(self, signs: Floats, count: int) -> float:
        """Minus the log prior of the signs: as a few slips, or as another choice of alleles."""
        size = len(signs)
        slips = math.log(math.comb(size, count))
        # Each sign is then a coin toss, and those that the data leave open cost nothing.
        gains = np.minimum(flip_gains(signs * self.z, self.precision), 0)
        tosses = size * np.log(2) - np.logaddexp(0, gains).sum()
        return float(min(slips + 2 * np.log(count), tosses + _LOG_ODDS_AGAINST_TOSSES))

    def _candidates(self) -> Iterator[Floats]:
        unchanged = np.ones(len(self.z))
        gains = flip_gains(self.z, self.precision)
        for variant in np.argsort(-gains, kind="stable")[:_SINGLES_TRIED]:
            if gains[variant] > _SMALLEST_GAIN:
                yield np.where(np.arange(len(self.z)) == variant, -1.0, 1.0)
        for start in (unchanged, signs_by_neighbours(self.z, self.ld)):
            yield improved(start, self.z, self.precision)


def inverse_of(values: Floats, vectors: Floats) -> Floats:
    """The inverse of the matrix with these positive eigenvalues, by one symmetric product."""
    roots = vectors / np.sqrt(values)
    return np.asarray(roots @ roots.T)


def flip_gains(z: Floats, precision: Floats) -> Floats:
    """What the flip of each variant adds to the log likelihood of a normal z with mean 0."""
    return np.asarray(2 * z * (precision @ z - np.diag(precision) * z))


def improved(signs: Floats, z: Floats, precision: Floats) -> Floats:
    """Flip one variant at a time while that raises the likelihood clearly."""
    flipped = signs * z
    signs = signs.copy()
    _improve(signs, flipped, precision, precision @ flipped)
    return signs


@outer_kernel
def _improve(signs: Floats, z: Floats, precision: Floats, product: Floats) -> None:
    for _ in range(len(z)):
        best, best_gain = 0, -np.inf
        for j in range(len(z)):
            gain = 2 * z[j] * (product[j] - precision[j, j] * z[j])
            if gain > best_gain:
                best, best_gain = j, gain
        if best_gain < _SMALLEST_GAIN:
            break
        signs[best], z[best] = -signs[best], -z[best]
        change, row = 2 * z[best], precision[best]
        for j in range(len(z)):
            product[j] += change * row[j]


def lighter_side(signs: Floats, z: Floats) -> Ints:
    """Flipping every variant changes nothing, so the side of less |z| is named, strongest first."""
    strength = np.abs(z)
    flipped = np.flatnonzero(signs < 0 if strength @ signs >= 0 else signs > 0)
    return flipped[np.argsort(-strength[flipped], kind="stable")]


def signs_by_neighbours(z: Floats, ld: Floats) -> Floats:
    """Orient each variant by its best guide among those done, starting from the lead (Prim)."""
    signs = np.zeros(len(z))
    guide, strength = np.zeros(len(z), np.int64), np.full(len(z), -1.0)
    _orient(np.ascontiguousarray(z), ld, int(np.abs(z).argmax()), signs, guide, strength)
    return signs


@outer_kernel
def _orient(
    z: Floats, ld: Floats, newest: int, signs: Floats, guide: Ints, strength: Floats
) -> None:
    signs[newest], strength[newest] = 1, -1
    for _ in range(len(z) - 1):
        row, newest_z = ld[newest], z[newest]
        for j in range(len(z)):
            offered = abs(row[j] * z[j] * newest_z) / (1.01 - min(row[j] ** 2, 1.0))
            if (signs[j] == 0) & (offered > strength[j]):
                guide[j], strength[j] = newest, offered
        strongest = -1.0
        for j in range(len(z)):
            if strength[j] > strongest:
                newest, strongest = j, strength[j]
        lead = guide[newest]
        signs[newest] = 1 if ld[newest, lead] * z[newest] * z[lead] * signs[lead] >= 0 else -1
        strength[newest] = -1
