"""Ancestry from the genotypes: principal components, and clusters where no labels are given."""

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.linalg import eigh

from gwfm.arrays import Floats, Ints

ENOUGH_MARKERS = 1_000
_MOST_AXES = 20
# With more axes than this allows, they would begin to stand for single variants.
_MARKERS_PER_AXIS = 30
_MOST_CLUSTERS = 8
COMMON = 0.01
_LEAST_ALLELES = 8
_MOST_R2 = 0.2
_STRETCH = 400
_SEGMENTS = 10


def ancestry_markers(dosage: Floats, least_frequency: float = COMMON) -> Floats:
    """The frequent variants of (variants, people), standardised and thinned for LD."""
    called = np.count_nonzero(~np.isnan(dosage), axis=1)
    alleles = np.nansum(dosage, axis=1)
    minor = np.minimum(alleles, 2 * called - alleles)
    common = minor >= np.maximum(_LEAST_ALLELES, 2 * least_frequency * called)
    # Shared gaps in the calls mark batches, not ancestry.
    common &= called >= 0.8 * dosage.shape[1]
    means = (alleles[common] / called[common]).astype(np.float32)
    markers = _standardise(np.nan_to_num(dosage[common] - means[:, None]))
    keep = np.ones(len(markers), bool)
    for start in range(0, len(markers), _STRETCH // 2):
        rows = start + np.flatnonzero(keep[start : start + _STRETCH])
        linked = np.square(markers[rows] @ markers[rows].T / dosage.shape[1]) > _MOST_R2
        for index, row in enumerate(rows):
            if keep[row]:
                keep[rows[index + 1 :][linked[index, index + 1 :]]] = False
    return markers[keep]


def ancestry_axes(markers: Floats, population: Ints | None) -> Floats:
    """(people, k): the components that are too strong for chance and too widespread for LD.

    With labels, they describe what is left within the populations. `markers` is overwritten.
    """
    count = markers.shape[1]
    if len(markers) < (_MARKERS_PER_AXIS if population is None else ENOUGH_MARKERS):
        return np.zeros((count, 0))
    if population is not None:
        for level in np.unique(population):
            members = population == level
            part = markers[:, members] - markers[:, members].mean(axis=1, keepdims=True)
            # People of a more diverse population would otherwise look like outliers.
            markers[:, members] = part / (part.std() or 1)
        markers = _standardise(markers)
    by_people = count <= len(markers)
    gram = markers.T @ markers if by_people else markers @ markers.T
    most = min(_MOST_AXES, len(markers) // _MARKERS_PER_AXIS)
    top = [max(len(gram) - most, 0), len(gram) - 1]
    vectors = eigh(gram, subset_by_index=top, overwrite_a=True)[1][:, ::-1]
    loadings = markers @ vectors if by_people else vectors
    loadings = loadings / np.maximum(np.linalg.norm(loadings, axis=0), 1e-12)
    segments = zip(
        np.array_split(markers, _SEGMENTS), np.array_split(loadings, _SEGMENTS), strict=True
    )
    parts = np.array([segment.T @ loading for segment, loading in segments], float)
    axes = parts.sum(axis=0)
    # An axis's variance is 1 for a single marker, and up to the Marchenko-Pastur edge by chance.
    # Ancestry adds covariance between distant segments; a block of LD does not.
    between = axes.var(axis=0) - parts.var(axis=1).sum(axis=0)
    edge = (1 + np.sqrt(len(markers) / count)) ** 2
    real = (axes.var(axis=0) > 1.1 * edge) & (between > 1.25 * (edge - 1))
    return np.asarray(axes[:, real] / axes[:, real].std(axis=0))


def cluster(axes: Floats, rng: np.random.Generator) -> Ints:
    """Levels from 0 upwards, by k-means: k populations span k - 1 axes."""
    leading = axes[:, : _MOST_CLUSTERS - 1]
    if leading.shape[1] == 0:
        return np.zeros(len(axes), np.int64)
    centres = kmeans(leading, leading.shape[1] + 1, seed=rng)[0]
    return np.unique(vq(leading, centres)[0], return_inverse=True)[1]


def _standardise(centred: Floats) -> Floats:
    spread = np.sqrt(np.einsum("ij,ij->i", centred, centred) / centred.shape[1])
    centred /= np.maximum(spread, 1e-6)[:, None]
    return centred if (spread > 1e-6).all() else centred[spread > 1e-6]
