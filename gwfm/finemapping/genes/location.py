"""Where along a locus a causal variant may lie, if it was not genotyped."""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping import fitted
from gwfm.jit import bare_kernel, kernel

# A marker is picked as the tag of a variant with z = 7 in proportion to exp(z^2 r^2 / 2).
TAG_SHARPNESS = 24.5
MARKERS_LEFT_OUT = 200
# Markers closer than this share of a typical gap, as on one sequencing read, count as one place.
CLUSTER_WIDTH = 0.1

NEIGHBOURS = 24
KNOTS_PER_REACH = 3
KNOTS_PER_BATCH = 512
MOST_SIGNALS = 6
_LANES = 16


@dataclass(frozen=True)
class Tagging:
    """How the markers of a locus stand in for a variant that is not among them.

    `reach` is the typical distance in bases to its tag, and `untagged` the mean of 1 - r^2 with it.
    """

    reach: float
    untagged: float


def measure_tagging(positions: Ints, rows: Floats) -> Tagging:
    """Leave each marker out in turn. `rows` (m, n) are whitened, of length 1.

    The marker's distances to the others are averaged with weights exp(24.5 r^2), and the reach is
    the median of these averages.
    """
    gaps = np.sort(np.diff(positions))
    if not gaps.any():
        return Tagging(1.0, 1.0)
    # Half of all bases lie in gaps wider than this.
    typical_gap = float(gaps[np.searchsorted(np.cumsum(gaps), gaps.sum() / 2)])
    left_out = np.arange(0, len(positions), 1 + len(positions) // MARKERS_LEFT_OUT)
    distances = np.abs(positions[left_out, None] - positions)
    apart = distances > CLUSTER_WIDTH * typical_gap
    r2 = np.minimum(np.square(rows[left_out] @ rows.T, dtype=float), 1) * apart
    weights = np.exp(TAG_SHARPNESS * r2) * apart
    typical_distance = np.median((weights * distances).sum(axis=1) / weights.sum(axis=1))
    return Tagging(max(float(typical_distance), typical_gap / 2), float(1 - r2.max(axis=1).mean()))


@dataclass(frozen=True)
class Locations:
    """`log_evidence` (signals, knots) peaks at 0; `signal` (m,) is the row that a variant tags.

    `posteriors` (signals - 1, m) weigh the variants for each signal that has a lead.
    """

    knots: Floats
    log_evidence: Floats
    signal: Ints
    posteriors: Floats

    def evidence_at(self, positions: Floats) -> Floats:
        return np.exp([np.interp(positions, self.knots, row) for row in self.log_evidence])


@dataclass(frozen=True)
class _Conditioned:
    """A locus given some variants: scores `z`, whose covariance is R - loadings' loadings."""

    z: Floats
    loadings: Floats
    chi_square: Floats


def locate_signals(positions: Ints, rows: Floats, z: Floats, reach: float) -> Locations:
    """For each signal of a locus, the evidence that its causal variant lies at each place.

    A variant at x descends with the haplotypes around x, so it is modelled as a random combination
    of the markers there, with variances D_jj proportional to exp(-|x - x_j| / (0.65 reach)) that
    sum to the signal's chi-square. With z and R conditioned on the other signals,

        log BF(x) = (u' (I + S)^-1 u - log det(I + S)) / 2,  u = D^(1/2) z,  S = D^(1/2) R D^(1/2).

    The last signal is whatever the others leave unexplained.
    """
    leads = _find_leads(rows, z)
    signals = [_given([other for other in leads if other != lead], rows, z) for lead in leads]
    signals.append(_given(leads, rows, z))
    evenly = np.arange(positions[0] - reach, positions[-1] + reach, reach / KNOTS_PER_REACH)
    knots = np.union1d(evenly, positions[:: NEIGHBOURS // 3])
    batches = np.split(knots, range(KNOTS_PER_BATCH, len(knots), KNOTS_PER_BATCH))
    log_factors = np.hstack(
        [_log_bayes_factors(batch, positions, rows, signals, reach) for batch in batches]
    )
    chi_squares = np.array([signal.chi_square for signal in signals])
    peaks = chi_squares.max(axis=1, keepdims=True)
    trust = (
        fitted.TEMPERING
        * fitted.MOST_TRUSTED_CHI_SQUARE
        / np.maximum(peaks, fitted.MOST_TRUSTED_CHI_SQUARE)
    )
    log_evidence = trust * (log_factors - log_factors.max(axis=1, keepdims=True))
    # A variant tags the signal whose lead it comes closest to matching.
    peaks[-1] = fitted.SIGNAL_CHI_SQUARE
    fits = np.exp((chi_squares - peaks)[:-1] / 2)
    posteriors = fits / fits.sum(axis=1, keepdims=True)
    return Locations(knots, log_evidence, np.argmax(chi_squares - peaks, axis=0), posteriors)


def _find_leads(rows: Floats, z: Floats) -> list[int]:
    """Forward selection, choosing the earlier leads again after each new one."""
    leads = [int(np.argmax(np.abs(z)))]
    while len(leads) < MOST_SIGNALS:
        remaining = _given(leads, rows, z).chi_square
        if remaining.max() < fitted.SIGNAL_CHI_SQUARE:
            break
        leads.append(int(remaining.argmax()))
        for index in range(len(leads) - 1):
            others = leads[:index] + leads[index + 1 :]
            leads[index] = int(_given(others, rows, z).chi_square.argmax())
    return leads


def _given(variants: list[int], rows: Floats, z: Floats) -> _Conditioned:
    correlations = np.asarray(rows[variants] @ rows.T, float)
    factor = np.linalg.cholesky(correlations[:, variants] + 1e-4 * np.eye(len(variants)))
    inverse = np.linalg.inv(factor)
    loadings = inverse @ correlations
    residual = z - (inverse @ z[variants]) @ loadings
    variance = np.maximum(1 - np.square(loadings).sum(axis=0), 0)
    return _Conditioned(residual, loadings, np.square(residual) / (variance + fitted.RIDGE))


def _log_bayes_factors(
    knots: Floats, positions: Ints, rows: Floats, signals: list[_Conditioned], reach: float
) -> Floats:
    """(signals, knots)."""
    size = min(NEIGHBOURS, len(positions))
    firsts = np.clip(np.searchsorted(positions, knots) - size // 2, 0, len(positions) - size)
    near = firsts[:, None] + np.arange(size)
    ld = _diagonal_blocks(rows, firsts, size)
    distances = np.abs(positions[near] - knots[:, None]) / (fitted.NEIGHBOURHOOD_IN_REACHES * reach)
    weights = np.exp(distances.min(axis=1, keepdims=True) - distances)
    weights /= weights.sum(axis=1, keepdims=True)

    log_factors = np.empty((len(signals), len(knots)))
    for signal, row in zip(signals, log_factors, strict=True):
        root = np.sqrt(weights * max(signal.chi_square.max(), fitted.SMALLEST_EFFECT_VARIANCE))
        _weigh_knots(ld, firsts, root, signal.loadings, signal.z, row)
    return log_factors


@kernel(fastmath=True)
def _weigh_knots(
    ld: Floats, firsts: Ints, root: Floats, loadings: Floats, z: Floats, out: Floats
) -> None:
    """Factor each knot's I + S, with u as a last row, which then holds the fit.

    The matrices are too small for LAPACK to be quick, so a vector's lanes each take a knot.
    """
    size = root.shape[1]
    matrix, scaled = np.zeros((size + 1, size, _LANES)), np.empty((size, _LANES))
    total, inverse = np.empty(_LANES), np.empty((size, _LANES))
    for start in range(0, len(firsts), _LANES):
        for lane in range(_LANES):
            knot = min(start + lane, len(firsts) - 1)
            first = firsts[knot]
            for i in range(size):
                for j in range(i + 1):
                    r = float(ld[knot, i, j])
                    for given in range(len(loadings)):
                        r -= loadings[given, first + i] * loadings[given, first + j]
                    matrix[i, j, lane] = r * root[knot, i] * root[knot, j]
                matrix[i, i, lane] += 1
                matrix[size, i, lane] = root[knot, i] * z[first + i]
        # L D L', row by row. `scaled` is the row of L D, and `inverse` is 1 / D.
        for i in range(size + 1):
            for j in range(min(i + 1, size)):
                for lane in range(_LANES):
                    total[lane] = matrix[i, j, lane]
                for k in range(j):
                    for lane in range(_LANES):
                        total[lane] -= scaled[k, lane] * matrix[j, k, lane]
                if j == i:
                    for lane in range(_LANES):
                        inverse[j, lane] = 1 / total[lane]
                for lane in range(_LANES):
                    scaled[j, lane] = total[lane]
                    matrix[i, j, lane] = total[lane] * inverse[j, lane]
        for lane in range(min(_LANES, len(firsts) - start)):
            fit, shrinkage = 0.0, 1.0
            for j in range(size):
                fit += scaled[j, lane] * matrix[size, j, lane]
                shrinkage *= inverse[j, lane]
            out[start + lane] = (fit + np.log(shrinkage)) / 2


def _diagonal_blocks(rows: Floats, firsts: Ints, size: int) -> Floats:
    """The LD among `size` variants from each of the ascending `firsts`.

    Neighbouring blocks overlap, so those that start close together come from one product.
    """
    blocks = np.empty((len(firsts), size, size), np.float32)
    starts = np.flatnonzero(np.diff(firsts // (2 * size), prepend=-1))
    for start, stop in zip(starts, [*starts[1:], len(firsts)], strict=True):
        stretch = rows[firsts[start] : firsts[stop - 1] + size]
        product = (stretch @ stretch.T).astype(np.float32, copy=False)
        _copy_blocks(product, firsts[start:stop] - firsts[start], blocks[start:stop])
    return blocks


@bare_kernel
def _copy_blocks(product: Floats, offsets: Ints, blocks: Floats) -> None:
    for block in range(len(offsets)):
        for i in range(blocks.shape[1]):
            for j in range(blocks.shape[1]):
                blocks[block, i, j] = product[offsets[block] + i, offsets[block] + j]
