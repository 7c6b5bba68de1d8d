"""Scores and LD that agree, and claim no more than a study's z and a panel's LD can show.

Which variant carries a signal shows in the z-scores, and takes LD only to allow for the other
signals. So each signal is tempered by the error that the others bring, and the LD of its variants
is set to what their z-scores say. What the signals leave is tempered by the whole error. A further
signal can hide in that, so the prior of one rises with the error, and the sets widen to cover it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from gwfm.arrays import Flags, Floats, Ints
from gwfm.config.finemap import FinemapSettings
from gwfm.finemapping import fitted
from gwfm.finemapping.mismatch import Mismatch, fit_mismatch
from gwfm.finemapping.prior import default_gamma

# This group was chosen on coalescent loci other than those of `benchmarks.statistics`.
# An error in a variant's frequency scales its z, so the strongest is this much noisier.
_NOISE_OF_THE_LEAD = 10.0
# A signal takes at least this share of the error, for the other signals that it may hide.
_LEAST_SHARE = 0.25
# The fitted spread overstates the error along single variants, the more so the larger it is.
_RESIDUAL_POWER = 0.8
# The prior of a variant grows as this power of the spread, up to a limit.
_PRIOR_POWER, _MOST_PRIOR_FACTOR = 0.6, 6.0
# A hidden signal is small once tempered, so the prior variance falls too, down to this.
_LEAST_PRIOR_VARIANCE = 10.0

SPREAD_OF_A_FAIR_PANEL = 2.0
"""A panel of B people from the study's population gives a spread of about 1 + this times Q/B."""
# Beyond either, LD says nothing of a second signal: the nugget a person, and the spread over Q.
_HOPELESS_NUGGET, _HOPELESS_ERROR = 2.0, 0.2
# The study's own genotypes need no nugget. A fair panel's is about 1.
_OWN_NUGGET = 0.05
# A variant without LD may be a signal of its own, so the panel's best keep a fifth of theirs.
_MOST_ODDS_WITHOUT_LD = 4.0
_DEVIATIONS_OF_DOUBT = 2.0
_NOISE_FACTORS = (0.1, 100.0)
_FULL_SAMPLE = 0.995
_SPARE_DIMENSIONS = 16
_STRONG_Z = 4.0


@dataclass(frozen=True)
class PanelEvidence:
    """Score statistics, with `rows` of length 1 for their LD, or of zeros if the panel has none.

    `samples` is each variant's sample size, in any unit. `heterozygosity` is 4pq in the panel.
    """

    z: Floats
    rows: Floats
    samples: Floats
    heterozygosity: Floats
    panel_size: int

    @property
    def has_ld(self) -> Flags:
        return np.asarray(self.rows.any(axis=1))

    @property
    def shares(self) -> Floats:
        """Of the fullest sample."""
        shares = self.samples / self.samples.max()
        return np.where(shares > _FULL_SAMPLE, 1, shares)

    def of(self, chosen: Flags) -> PanelEvidence:
        columns = (self.z, self.rows, self.samples, self.heterozygosity)
        z, rows, samples, heterozygosity = (column[chosen] for column in columns)
        return PanelEvidence(z, rows, samples, heterozygosity, self.panel_size)


@dataclass(frozen=True)
class Tempered:
    """What the enumerator is given. With `is_own` that is the LD as it stands."""

    z: Floats
    rows: Floats
    flipped: Flags
    wrong: Flags
    spread: float = 1.0
    is_own: bool = False
    is_one_signal: bool = False

    def prior[Chosen: FinemapSettings](
        self, settings: Chosen, genome_variants: int | None
    ) -> Chosen:
        """The settings, with this locus's values for those that the user left open."""
        if self.is_one_signal:
            return settings.model_copy(update={"max_causal": 1})
        factor = min(self.spread**_PRIOR_POWER, _MOST_PRIOR_FACTOR)
        gamma = min(factor * default_gamma(len(self.z), genome_variants), 0.5)
        smallest = max(fitted.SMALLEST_PRIOR_VARIANCE / self.spread, _LEAST_PRIOR_VARIANCE)
        variance = max(float(np.max(self.z**2)) / 2, smallest)
        chosen = {"gamma": gamma, "prior_variance": variance}
        return settings.model_copy(update={k: getattr(settings, k) or v for k, v in chosen.items()})


@dataclass(frozen=True)
class PanelFit:
    """`z` is as if every variant had the fullest sample, give or take `doubt`."""

    mismatch: Mismatch
    noise: Floats
    z: Floats
    doubt: Floats

    @property
    def is_exact(self) -> bool:
        """Whether the LD fits as only the study's own can."""
        return self.mismatch.nugget <= _OWN_NUGGET

    @property
    def spread(self) -> float:
        """The variance of a typical z. Where LD is weak, much of it passes for nugget."""
        return self.mismatch.spread * (1 + self.mismatch.nugget * float(np.median(self.noise)))

    @property
    def error(self) -> float:
        """The variance that a unit of the signals' chi-square adds to z."""
        return (self.spread - 1) / max(self.mismatch.chi_square, _STRONG_Z**2)


def fit_panel(evidence: PanelEvidence) -> PanelFit:
    """Every variant must have LD."""
    shares, rows = evidence.shares, evidence.rows
    z = evidence.z / np.sqrt(shares)
    strength = z * z / max(np.max(z * z), _STRONG_Z**2)
    noise = (1 + _NOISE_OF_THE_LEAD * strength) / (evidence.heterozygosity * evidence.panel_size)
    if (shares == 1).all():
        mismatch = fit_mismatch(z, rows, noise)
        return PanelFit(mismatch, noise, mismatch.z, np.zeros(len(z)))
    # Linked variants that lack the same samples share their error, which so counts once for all.
    deviations = np.sqrt(1 / shares - 1).astype(np.float32)
    weighted = rows * deviations[:, None]
    if len(rows) > rows.shape[1]:
        lacking = np.vecdot(weighted @ (rows.T @ weighted), rows)
    else:
        lacking = deviations * (np.square(rows @ rows.T) @ deviations)
    # The fit scales all noise by T c, but this part is known, so a first fit finds that factor.
    rough = fit_mismatch(z, rows, noise + lacking / SPREAD_OF_A_FAIR_PANEL)
    lacking = lacking / np.clip(rough.spread * rough.nugget, *_NOISE_FACTORS)
    mismatch = fit_mismatch(z, rows, noise + lacking)
    lacking *= mismatch.spread * mismatch.nugget
    part = np.minimum(lacking * mismatch.precision, 1)
    # What its neighbours say of a variant has heavy tails, so they remove only half of the doubt.
    doubt = np.clip(np.sqrt(lacking * (1 - part)), deviations / 2, deviations)
    return PanelFit(mismatch, noise, mismatch.z - part * mismatch.excess, doubt)


def allow_for_panel(evidence: PanelEvidence, error: float, may_be_own: bool = False) -> Tempered:
    """`error` is the least that the locus is taken to have, as `PanelFit.error` measures it."""
    has_ld, size = evidence.has_ld, len(evidence.z)
    flipped, wrong = np.zeros((2, size), bool)
    if not has_ld.any():
        return _one_signal(evidence, flipped)
    fit = fit_panel(evidence.of(has_ld))
    mismatch = fit.mismatch
    flipped[has_ld], wrong[has_ld] = mismatch.flipped, mismatch.wrong
    if may_be_own and has_ld.all() and fit.is_exact:
        z = mismatch.z * np.sqrt(evidence.shares)
        return Tempered(z, evidence.rows, flipped, wrong, is_own=True)
    is_hopeless = mismatch.nugget > _HOPELESS_NUGGET * evidence.panel_size
    if is_hopeless or fit.error > _HOPELESS_ERROR or not mismatch.is_settled:
        return _one_signal(evidence, np.zeros(size, bool))
    spread = max(fit.spread, 1 + error * mismatch.chi_square)
    z, rows = _rebuilt(evidence, fit, spread)
    return Tempered(z, rows, flipped, wrong, spread)


def _spare(size: int) -> Floats:
    """Directions in which the trait has nothing, for what makes each variant differ."""
    return np.eye(_SPARE_DIMENSIONS, dtype=np.float32)[np.arange(size) % _SPARE_DIMENSIONS]


def _one_signal(evidence: PanelEvidence, none: Flags) -> Tempered:
    """The LD that one causal variant would need, to give these z-scores."""
    z = evidence.z
    cosines = z / max(np.abs(z).max(), 1e-9)
    others = np.hstack([evidence.rows, _spare(len(z)) * ~evidence.has_ld[:, None]])
    rows = np.column_stack([cosines, np.sqrt(1 - cosines**2)[:, None] * others])
    return Tempered(z, rows.astype(np.float32), none, none, is_one_signal=True)


@dataclass(frozen=True)
class _Tags:
    """Each variant as a tag of one signal, in coordinates that span the signals.

    `shared` is the part of its row that the other signals account for, and `own` the variance
    left. `scores` are given those others, and `directions[k]` is what signal k adds to them.
    """

    signal: Ints
    shared: Floats
    own: Floats
    scores: Floats
    directions: Floats


def _tags(evidence: PanelEvidence, fit: PanelFit) -> _Tags:
    has_ld, mismatch = evidence.has_ld, fit.mismatch
    leads = np.flatnonzero(has_ld)[mismatch.signals]
    z, noise = np.zeros((2, len(has_ld)))
    z[has_ld], noise[has_ld] = fit.z, mismatch.nugget * fit.noise
    coordinates = evidence.rows @ np.linalg.qr(evidence.rows[leads].T.astype(float))[0]
    # Without LD, a variant stands in for the lead whose z is most like its own.
    alike = leads[np.abs(np.abs(evidence.z[~has_ld, None]) - np.abs(z[leads])).argmin(axis=1)]
    coordinates[~has_ld] = coordinates[alike]
    z[~has_ld] = np.abs(evidence.z[~has_ld]) * np.sign(z[alike])
    inverse = np.linalg.pinv(coordinates[leads])
    directions = inverse.T / np.linalg.norm(inverse, axis=0)[:, None]
    signal = np.abs(coordinates @ coordinates[leads].T).argmax(axis=1)
    shared = coordinates - np.vecdot(coordinates, directions[signal])[:, None] * directions[signal]
    own = np.maximum(1 - np.vecdot(shared, shared), 1e-6)
    scores = (z - shared @ inverse @ z[leads]) / np.sqrt(own + noise * (1 - own))
    return _Tags(signal, shared, own, scores, directions)


def _doubts(evidence: PanelEvidence, fit: PanelFit) -> Floats:
    """How much stronger each variant could be than its fitted z."""
    has_ld = evidence.has_ld
    given, doubts = (evidence.z / np.sqrt(evidence.shares))[has_ld], np.zeros(len(has_ld))
    # A causal variant that is ill typed in the panel outdoes its proxies, and so looks wrong.
    outdoes = fit.mismatch.wrong & (given * fit.z > given**2 / 2)
    doubts[has_ld] = np.maximum(
        _DEVIATIONS_OF_DOUBT * fit.doubt, (np.abs(given) - np.abs(fit.z)) * outdoes
    )
    return doubts


def _rebuilt(evidence: PanelEvidence, fit: PanelFit, spread: float) -> tuple[Floats, Floats]:
    has_ld, tags, doubts = evidence.has_ld, _tags(evidence, fit), _doubts(evidence, fit)
    members = tags.signal == np.arange(len(tags.directions))[:, None]
    sizes = np.abs(tags.scores)
    # In doubt, a variant may equal the best of its signal, but not beat it.
    is_sound = has_ld.copy()
    is_sound[has_ld] = ~fit.mismatch.wrong
    tops = np.max(np.maximum(sizes - doubts, 0) * (members & is_sound), axis=1) + 1e-6
    sizes = np.where(has_ld, np.minimum(sizes + doubts, tops[tags.signal]), sizes)
    shares = np.maximum(1 - tops**2 / np.sum(tops**2), _LEAST_SHARE)
    sizes /= np.sqrt(1 + (spread - 1) * shares)[tags.signal]
    rivals = logsumexp(np.where(members & has_ld, sizes**2 / 2, 0), axis=1, b=members & has_ld)
    most = np.sqrt(2 * np.maximum(rivals + np.log(_MOST_ODDS_WITHOUT_LD), 0))
    sizes = np.minimum(sizes, most[tags.signal])
    leads = np.flatnonzero(has_ld)[fit.mismatch.signals]
    peaks = np.max(sizes * members, axis=1) * np.where(tags.scores[leads] < 0, -1, 1)

    apart, residuals = _beside_signals(has_ld, fit)
    residuals = residuals / np.sqrt(spread**_RESIDUAL_POWER)
    # Each row is turned between its signal and what lies beside, until it gives its score.
    signs, peak = np.where(tags.scores < 0, -1, 1), peaks[tags.signal]
    reach = np.maximum(np.hypot(peak, residuals), 1e-9)
    angles = np.arctan2(residuals * signs, np.abs(peak)) + np.arccos(np.minimum(sizes / reach, 1))
    along = np.cos(angles) * np.sign(peak) * signs * np.sqrt(tags.own)
    across = np.sin(angles) * np.sqrt(tags.own)
    within = tags.shared + along[:, None] * tags.directions[tags.signal]
    z = within @ np.linalg.pinv(tags.directions) @ peaks + across * residuals
    return z, np.hstack([within, across[:, None] * apart], dtype=np.float32)


def _beside_signals(has_ld: Flags, fit: PanelFit) -> tuple[Floats, Floats]:
    """Each variant's direction given all signals, and the untempered score along it."""
    mismatch = fit.mismatch
    basis = np.linalg.qr(mismatch.rows[mismatch.signals].T)[0]
    left, nuggets = np.zeros((len(has_ld), len(basis)), np.float32), np.ones(len(has_ld))
    left[has_ld] = mismatch.rows - mismatch.rows @ basis @ basis.T
    left[np.flatnonzero(has_ld)[mismatch.wrong]] = 0
    nuggets[has_ld] = mismatch.nugget * fit.noise
    apart = np.hstack([left, np.sqrt(nuggets)[:, None] * _spare(len(left))], dtype=np.float32)
    lengths = np.linalg.norm(apart, axis=1)
    return apart / lengths[:, None], left @ mismatch.trait / lengths
