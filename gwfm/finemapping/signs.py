"""Which signs of z fit the LD, judged by how well a few causal variants explain them.

A variant with a flipped allele can always be explained as one more causal variant, whose effect
happens to take its z to minus what the others predict. The Bayes factor of the flip weighs that
coincidence, so it sees flips that leave z possible under some large effects.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln, logsumexp

from gwfm.arrays import Floats, Ints

_MOST_SIGNALS = 8
_LEAST_EFFECT_VARIANCE = 25.0
# The noise in z: from rounding, and as a share of the lead's z squared from an unlisted cause.
_NOISE, _NOISE_PER_Z2 = 0.01, 2e-4
_UNLISTED = (0.0, 0.003, 0.03)
_SINGLES_TRIED = 6
_SMALLEST_GAIN = 1.0
_LOG_ODDS_AGAINST_TOSSES = 4.0


class SignTest:
    def __init__(self, z: Floats, ld: Floats, spectrum: tuple[Floats, Floats]) -> None:
        """`spectrum` has the eigenvalues of `ld`, none negative, and its eigenvectors."""
        self.z, self.ld = z, ld
        self.values, self.vectors = spectrum
        self.lead = float(np.max(z**2))
        self.noise = _NOISE + _NOISE_PER_Z2 * self.lead
        self.precision = (self.vectors / (self.values + self.noise)) @ self.vectors.T

    def log_evidence(self, z: Floats) -> float:
        """The log density of z, less a constant, over the causal variants and their effects."""
        scales = (1 + share * self.lead for share in _UNLISTED)
        return float(logsumexp([self._log_evidence(z, scale) for scale in scales]))

    def likeliest_flips(self) -> tuple[Ints, float]:
        """The variants, and the log Bayes factor for flips among any of the variants."""
        as_given = self.log_evidence(self.z)
        best: Ints = np.empty(0, np.int64)
        best_factor = -np.inf
        for signs in self._candidates():
            flipped = lighter_side(signs, self.z)
            if count := len(flipped):
                factor = self.log_evidence(signs * self.z) - as_given - self._cost(signs, count)
                if factor > best_factor:
                    best, best_factor = flipped, factor
        return best, float(best_factor)

    def _cost(self, signs: Floats, count: int) -> float:
        """Minus the log prior of the signs: as a few slips, or as another choice of alleles."""
        size = len(signs)
        slips = gammaln(size + 1) - gammaln(count + 1) - gammaln(size - count + 1)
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

    def _log_evidence(self, z: Floats, scale: float) -> float:
        """Causal variants are added one by one: each is summed over, and the best one is kept."""
        variances = scale * self.values + self.noise
        rotated = z @ self.vectors
        total = -float(np.sum(rotated**2 / variances + np.log(variances))) / 2
        loadings = self.vectors * (self.values / np.sqrt(variances))
        scores = loadings @ (rotated / np.sqrt(variances))
        information = np.einsum("ij,ij->i", loadings, loadings)
        prior = max(_LEAST_EFFECT_VARIANCE, self.lead)
        totals, taken = [total], np.empty((0, len(z)))
        for _ in range(min(_MOST_SIGNALS, len(z))):
            spread = np.maximum(information, 0) + 1 / prior
            gains = (scores**2 / spread - np.log(prior * spread)) / 2
            best = int(gains.argmax())
            gain = gains[best] + np.log(np.exp(gains - gains[best]).sum())
            totals.append(totals[-1] + gain - np.log(len(z)))
            column = (loadings @ loadings[best] - taken[:, best] @ taken) / np.sqrt(spread[best])
            scores = scores - column * scores[best] / np.sqrt(spread[best])
            information = information - column**2
            taken = np.vstack([taken, column])
        return float(logsumexp(totals - gammaln(np.arange(len(totals)) + 1)))


def flip_gains(z: Floats, precision: Floats) -> Floats:
    """What the flip of each variant adds to the log likelihood of a normal z with mean 0."""
    return np.asarray(2 * z * (precision @ z - np.diag(precision) * z))


def improved(signs: Floats, z: Floats, precision: Floats) -> Floats:
    """Flip one variant at a time while that raises the likelihood clearly."""
    signs = signs.copy()
    for _ in range(len(signs)):
        gains = flip_gains(signs * z, precision)
        if gains.max() < _SMALLEST_GAIN:
            break
        signs[gains.argmax()] *= -1
    return signs


def lighter_side(signs: Floats, z: Floats) -> Ints:
    """Flipping every variant changes nothing, so the side of less |z| is named, strongest first."""
    strength = np.abs(z)
    flipped = np.flatnonzero(signs < 0 if strength @ signs >= 0 else signs > 0)
    return flipped[np.argsort(-strength[flipped], kind="stable")]


def signs_by_neighbours(z: Floats, ld: Floats) -> Floats:
    """Orient each variant by its best guide among those done, starting from the lead (Prim)."""
    signs = np.zeros(len(z))
    guide, strength = np.zeros(len(z), np.int64), np.full(len(z), -1.0)
    newest = int(np.abs(z).argmax())
    signs[newest] = 1
    for _ in range(len(z) - 1):
        offered = np.abs(ld[newest] * z * z[newest]) / (1.01 - np.minimum(ld[newest] ** 2, 1))
        guide[offered > strength] = newest
        strength = np.maximum(strength, offered)
        newest = int(np.where(signs == 0, strength, -np.inf).argmax())
        lead = guide[newest]
        signs[newest] = 1 if ld[newest, lead] * z[newest] * z[lead] * signs[lead] >= 0 else -1
    return signs
