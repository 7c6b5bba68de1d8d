"""Do z-scores and LD describe the same samples and alleles? If nearly so, reconcile them.

Along an eigenvector of R with eigenvalue l, sound z-scores have mean 0 and a variance of at most

    l + V l^2 + U l + s

whatever the causal variants: sampling noise, effects of variance V at every variant, a causal
variant that is not in the list, and noise s from rounding. Faults show along the small eigenvalues.
The noise and the conditional residuals follow Zou, Carbonetto, Wang and Stephens (2022), with the
terms in V and U added so that true signals raise no alarm.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Literal

import numpy as np
from scipy.linalg import eigh

from gwfm.arrays import Flags, Floats, Ints
from gwfm.finemapping.ld import Correlations
from gwfm.finemapping.signs import SignTest, improved, inverse_of, lighter_side, signs_by_neighbours

# Any part of a sound locus is sound, so large ones are checked in runs, at a linear cost.
_BLOCK = 400
_FALSE_ALARM = 1e-4
# V and U, and the noise that is tolerated, grow with the square of the lead z.
_LEAST_EFFECT_VARIANCE = 64.0
_UNLISTED = 0.03
_TOLERATED = 0.02
_TOLERATED_PER_Z2 = 2e-4
_NOISE_GRID = np.geomspace(1e-8, 1e4, 121)
_DECISIVE_LOG_RATIO = 10.0
# Spurious signals appear once the noise passes 1/W. Below that, reconciling only blurs.
_HARMFUL_NOISE = 1.0
_ROWS_INSPECTED = 50
_FEWEST_ROUNDED_VALUES = 6
_ON_GRID = 0.01
_MOST_NAMED = 50
_LEFT_AFTER_FLIPS = 0.2
_WALD_DF_PER_Z2 = np.geomspace(0.25, 32, 29)
_SIGNALS_TRIED = 4
_NEAR = 0.05
_MANY_DIPS = 12
_LOG_FACTOR_OF_FLIPS, _WEAK_Z = 3.0, 2.0
_GUIDES = 50
# Single precision resolves a noise of about this. Up to this lead z, what matters is far larger.
_ROUGH_NOISE, _ROUGH_UP_TO_Z = 1e-5, 20.0

Cause = Literal["flipped", "squared", "wald", "panel"]
# Eigenvalues and eigenvectors of blocks of one matrix, by their variants and precision.
Spectra = dict[tuple[bytes, bool], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Conflict:
    """The variants at fault, worst first, and the z that the others predict for each."""

    cause: Cause
    variants: Ints
    predicted: Floats


@dataclass(frozen=True)
class Agreement:
    """`noise` is the variance in z, or the error in R, that no causal variants can account for.

    `explained` is z' R^-1 z, or somewhat less, which score statistics keep below their df.
    """

    noise: float
    explained: float = 0.0
    conflict: Conflict | None = None


class _Block:
    def __init__(
        self, z: Floats, ld: Floats, variants: Ints, spectra: Spectra, is_rough: bool = False
    ) -> None:
        self.variants, self.z = variants, z[variants].astype(np.float64)
        self.ld = np.ascontiguousarray(Correlations(ld).block(variants), np.float64)
        if (key := (variants.tobytes(), is_rough)) not in spectra:
            spectra[key] = _rough_spectrum(self.ld) if is_rough else np.linalg.eigh(self.ld)
        values, self.vectors = (np.ascontiguousarray(part, np.float64) for part in spectra[key])
        # Errors of size e in the entries push eigenvalues down by about e sqrt(size).
        self.indefinite = max(-float(values[0]), 0.0) / np.sqrt(len(variants))
        values = np.maximum(values, 0)
        self.sign_test = SignTest(self.z, self.ld, (values, self.vectors))
        lead = float(np.max(z**2))
        effects = max(_LEAST_EFFECT_VARIANCE, lead)
        self.variances = values * (1 + _UNLISTED * lead) + effects * values**2
        self.tolerated = _TOLERATED + _TOLERATED_PER_Z2 * lead
        self.explained = float(np.sum((self.z @ self.vectors) ** 2 / (values + self.tolerated)))
        self.limit = -NormalDist().inv_cdf(_FALSE_ALARM / (2 * len(z)))

    @cached_property
    def precision(self) -> Floats:
        return inverse_of(self.variances + self.tolerated, self.vectors)

    def noise(self, z: Floats, least: float) -> float:
        """The most likely s, if the data prefer it decisively to `least`; otherwise 0."""
        grid = np.append(least, _NOISE_GRID[least < _NOISE_GRID])
        variances = self.variances + grid[:, None]
        log_likelihood = -((z @ self.vectors) ** 2 / variances + np.log(variances)).sum(axis=1) / 2
        best = log_likelihood.argmax()
        return (
            float(grid[best])
            if log_likelihood[best] > log_likelihood[0] + _DECISIVE_LOG_RATIO
            else 0.0
        )

    def residuals(self, z: Floats) -> Floats:
        """How far each z lies from what the others predict, in standard deviations."""
        inverses = 1 / (self.variances + self.tolerated)
        diagonal = np.square(self.vectors) @ inverses
        return np.asarray(self.vectors @ (z @ self.vectors * inverses) / np.sqrt(diagonal))

    def accepts(self, z: Floats) -> bool:
        return np.abs(self.residuals(z)).max() <= self.limit and not self.noise(z, self.tolerated)

    def outliers(self) -> Ints:
        """Set aside the worst variant, until the rest agree."""
        precision = self.precision.copy()
        found: list[int] = []
        while len(found) < min(_MOST_NAMED, len(self.z) - 1):
            residuals = np.abs(precision @ self.z) / np.sqrt(np.maximum(np.diag(precision), 1e-12))
            residuals[found] = 0
            worst = int(residuals.argmax())
            if found and residuals[worst] <= self.limit:
                break
            found.append(worst)
            precision -= np.outer(precision[worst], precision[worst] / precision[worst, worst])
        return np.array(found, np.int64)

    def misfit(self, z: Floats) -> float:
        return float(z @ self.precision @ z)

    def flips(self) -> Ints:
        """The variants, if any, whose change of sign settles nearly all of the conflict."""
        starts = (np.ones(len(self.z)), signs_by_neighbours(self.z, self.ld))
        ends = (improved(start, self.z, self.precision) for start in starts)
        signs = min(ends, key=lambda signs: self.misfit(signs * self.z))
        if self.misfit(signs * self.z) > _LEFT_AFTER_FLIPS * self.misfit(self.z):
            return np.empty(0, np.int64)
        return lighter_side(signs, self.z)

    def fits_as_wald(self) -> bool:
        """Whether z would agree if read as Wald statistics, from some small number of samples."""
        dfs = np.max(self.z**2) * _WALD_DF_PER_Z2
        return any(self.accepts(score_statistics(self.z, df)) for df in dfs)

    def conflict(self, cause: Cause, suspects: Ints) -> Conflict:
        inner = self.precision[np.ix_(suspects, suspects)]
        excess = np.linalg.solve(inner, self.precision[suspects] @ self.z)
        return Conflict(cause, self.variants[suspects], self.z[suspects] - excess)


def _rough_spectrum(ld: Floats) -> tuple[Floats, Floats]:
    """numpy would work in double precision, whatever it is given."""
    return eigh(ld.T.astype(np.float32), overwrite_a=True, check_finite=False, driver="evd")


def score_statistics(wald: Floats, df: float | Floats) -> Floats:
    """z = t sqrt(df / (df - 1 + t^2)), which unlike t is linear in the genotypes."""
    return wald * np.sqrt(df / (df - 1 + wald**2))


def check_agreement(
    z: Floats, ld: Floats, *, could_be_wald: bool = False, spectra: Spectra | None = None
) -> Agreement:
    """`z` (m,) and `ld` (m, m) are finite, and `ld` is symmetric with a unit diagonal.

    Checks of several z with one matrix may share `spectra`.
    """
    noise = explained = 0.0
    no_negatives = all(row.min() >= 0 for row in ld)
    for number, variants in enumerate(_blocks(z)):
        is_rough = number > 0 and bool(np.abs(z).max() <= _ROUGH_UP_TO_Z)
        block = _Block(z, ld, variants, {} if spectra is None else spectra, is_rough)
        if no_negatives and _looks_squared(block.z, block.ld):
            return Agreement(noise, conflict=block.conflict("squared", block.outliers()))
        if not block.accepts(block.z):
            return Agreement(noise, conflict=_explain(block, no_negatives, could_be_wald))
        flips, log_factor = block.sign_test.likeliest_flips()
        # The flip of a weak variant looks just like two effects that cancel.
        is_weak = np.all(np.abs(block.z[flips]) < _WEAK_Z)
        if log_factor > (_DECISIVE_LOG_RATIO if is_weak else _LOG_FACTOR_OF_FLIPS):
            return Agreement(noise, conflict=block.conflict("flipped", flips))
        least = _ROUGH_NOISE if is_rough else _NOISE_GRID[0]
        indefinite = 0.0 if is_rough and block.indefinite < least else block.indefinite
        noise = max(noise, block.noise(block.z, least), indefinite)
        explained = max(explained, block.explained)
    return Agreement(noise, explained)


def best_orientation(z: Floats, ld: Floats, options: Mapping[str, Flags]) -> str | None:
    """The name of the set of signs to change that fits best, or None if z does as it is."""
    block = _Block(z, ld, _blocks(z)[0], {})
    readings = np.array([z, *(np.where(turned, -z, z) for turned in options.values())])
    return [None, *options][block.sign_test.log_evidence(readings[:, block.variants]).argmax()]


def strength_of_unlisted(z: Floats, ld: Floats, links: Floats) -> Floats:
    """How well, as a |z|, each other variant alone explains z, given its correlations `links`."""
    guides = np.argsort(-np.abs(z), kind="stable")[:_GUIDES]
    values, vectors = np.linalg.eigh(ld[np.ix_(guides, guides)].astype(np.float64))
    whitening = vectors / np.sqrt(np.maximum(values, 0) + _TOLERATED)
    whitened = links[:, guides] @ whitening
    lengths = np.maximum(np.linalg.norm(whitened, axis=1), np.finfo(float).eps)
    return np.asarray(np.abs(whitened @ (z[guides] @ whitening)) / lengths)


def resolution(z: Floats, ld: Floats) -> float:
    """The conditional variance below which rounded LD says nothing; 0 if it is not rounded.

    A step s in r moves a conditional variance by about s, and a conditional z by up to s z.
    """
    some_rows = ld[:: -(-len(ld) // _ROWS_INSPECTED)]
    for step in (1e-2, 1e-3, 1e-4, 1e-5):
        if all(np.abs(row / step - np.rint(row / step)).max() < _ON_GRID for row in some_rows):
            # A matrix of a few distinct values, such as blocks of 0.9, was written and not rounded.
            is_rounded = len(np.unique(np.abs(some_rows))) >= _FEWEST_ROUNDED_VALUES
            return is_rounded * (2 * step + step**2 * float(np.max(z**2)) / 4)
    return 0.0


def is_harmful(noise: float, prior_variance: float) -> bool:
    return noise * prior_variance > _HARMFUL_NOISE


def reconcile(z: Floats, ld: Floats, noise: float) -> tuple[Floats, Floats]:
    """The z and R that carry the same evidence as z ~ N(R effects, R + noise I), and agree.

    They are R (R + noise I)^-1 z and R (R + noise I)^-1 R, scaled to a unit diagonal, for R less
    its negative eigenvalues. A plain ridge on R would instead invent signals at a large z.
    """
    values, vectors = np.linalg.eigh(ld)
    values = np.maximum(values, 0)
    kept = values / (values + noise)
    roots = vectors * np.sqrt(values * kept)
    lengths = np.linalg.norm(roots, axis=1)
    roots /= lengths[:, None]
    return vectors @ (kept * (z @ vectors)) / lengths, roots @ roots.T


def _blocks(z: Floats) -> list[Ints]:
    """The strongest variants, wherever they are, and then runs of neighbours."""
    everything = np.arange(len(z))
    if len(z) <= _BLOCK:
        return [everything]
    strongest = np.sort(np.argsort(-np.abs(z), kind="stable")[:_BLOCK])
    return [strongest, *np.array_split(everything, -(-len(z) // _BLOCK))]


def _explain(block: _Block, no_negatives: bool, could_be_wald: bool) -> Conflict:
    flips = block.flips()
    # Where no entry is negative, a flip or two may be just that. More are what squaring leaves.
    if no_negatives and len(flips) not in (1, 2):
        return block.conflict("squared", block.outliers())
    if len(flips):
        return block.conflict("flipped", flips)
    is_wald = could_be_wald and block.fits_as_wald()
    return block.conflict("wald" if is_wald else "panel", block.outliers())


def _looks_squared(z: Floats, ld: Floats) -> bool:
    """Whether a matrix with no negative entry holds r-squared, judged by the lead's neighbours.

    Their |z| must follow the root of the LD: better than z follows the LD if the matrix looks
    like a sample's, and otherwise far better than several signals can make it.
    """
    lead = int(np.abs(z).argmax())
    near = ld[lead] > _NEAR
    as_squares = np.sum((np.abs(z[near]) - np.sqrt(ld[lead, near]) * abs(z[lead])) ** 2)
    if _touches_zero_at_random(ld):
        return bool(as_squares <= np.sum((z[near] - ld[lead, near] * z[lead]) ** 2) + near.sum())
    residual, covariance = z.copy(), ld.copy()
    for _ in range(_SIGNALS_TRIED):
        variances = np.maximum(np.diag(covariance), 0) + 1 / _LEAST_EFFECT_VARIANCE
        best = int(np.argmax(residual**2 / variances))
        slope = covariance[best] / variances[best]
        residual -= slope * residual[best]
        covariance -= np.outer(slope, covariance[best])
    return bool(np.sum(residual[near] ** 2) > 2 * as_squares + 4 * near.sum())


def _touches_zero_at_random(ld: Floats) -> bool:
    """Whether many entries lie just above 0, where a sample's signed r would fall either side.

    Matrices made from a formula decay to 0 as well, but smoothly: no entry is far below the
    product along a path through a neighbour.
    """
    neighbour = (ld - np.eye(len(ld))).argmax(axis=1)
    along_path = ld[np.arange(len(ld)), neighbour, None] * ld[neighbour]
    dips = (ld > 0) & (ld < _NEAR) & (ld < along_path / 4)
    return bool(np.count_nonzero(dips) >= _MANY_DIPS)
