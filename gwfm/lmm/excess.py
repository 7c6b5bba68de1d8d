"""The genetic variance that a summary of the markers, or too few markers, do not see.

Relatives and small effects act through every variant, and so also along directions that the
components leave out. The model takes those for noise. Their true variance shows in the scores that
variants have along them alone, as inflation does in genomic control.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtri

from gwfm.arrays import Floats
from gwfm.lmm.model import TraitModel

_NOISES = 32
# Larger chi-squares count as this much, so that the trait's loci hardly count.
_CEILING = 4.0
_EXPECTED = float(np.minimum(fdtri(1, _NOISES, (np.arange(4096) + 0.5) / 4096), _CEILING).mean())
_STEPS = 20
# A variant with less of its variance outside the components has only rounding there.
_LEAST_SHARE = 0.01
_MARGIN_OF_A_SUMMARY, _MARGIN_A_DOUBLING, _MOST_MARGIN = 0.1, 0.1, 0.5
_SAMPLES_A_MARKER = 3


def genetic_margin(n_samples: int, n_markers: int, is_summary: bool) -> float:
    """The share by which a large study's tests raise the genetic variance.

    Half or more of a score's variance is genetic there, and that part differs between variants, as
    they tag more or fewer others. With many samples a marker it differs more, since the untyped
    effects that each marker alone tags are then resolved.
    """
    margin = _MARGIN_A_DOUBLING * float(np.log2(n_samples / (_SAMPLES_A_MARKER * n_markers)))
    return min(max(margin, _MARGIN_OF_A_SUMMARY * is_summary), _MOST_MARGIN)


def excess_probes(models: Sequence[TraitModel]) -> Floats:
    """Rows over the samples: what the components leave of each trait, and then of pure noise."""
    basis = models[0].basis
    is_left = basis.variances <= basis.variances[-1]
    noises = np.random.default_rng(0).standard_normal((_NOISES, len(is_left)), np.float32)
    residuals = np.array([model.residual for model in models], np.float32)
    return basis.unrotate(np.vstack([residuals, noises]) * is_left)


def excess_variances(
    models: Sequence[TraitModel], products: Floats, n_samples: int, spread: float
) -> list[float]:
    """In each trait's squared units, from the probes' products with standardised variants.

    Variants in more LD have more excess. The estimate is raised by `spread` to serve those.
    """
    expected = np.square(products[len(models) :]).mean(axis=0)
    counts = expected > _LEAST_SHARE * n_samples
    variances = []
    for model, product in zip(models, products, strict=False):
        kept_share = model.df / len(model.residual)
        ratio = _typical(np.square(product[counts]) / (expected[counts] * kept_share))
        variances.append(spread * (ratio - 1) * float(model.sigma / model.weights[-1]) ** 2)
    return variances


def _typical(squares: Floats) -> float:
    """Their scale against pure noise, which is at least 1."""
    scale = 1.0
    for _ in range(_STEPS if len(squares) else 0):
        scale = max(float(np.minimum(squares, _CEILING * scale).mean()) / _EXPECTED, 1.0)
    return scale
