import numpy as np
import pytest

from gwfm.finemapping.ld import Correlations, RowCache
from gwfm.finemapping.model import build_model
from gwfm.finemapping.sampled.rival_pairs import rival_guide
from tests.finemapping import loci


def contrast_with_two_pairs(seed, variants=200):
    """One effect that either of two pairs shows, by their difference, and no variant alone."""
    rng = np.random.default_rng(seed)
    rows = loci.unit_rows(rng, variants)
    effect, *shared = np.linalg.qr(rng.normal(size=(rows.shape[1], 3)))[0].T
    pairs = rng.choice(variants, (2, 2), replace=False)
    for pair, common in zip(pairs, shared, strict=True):
        rows[pair] = 0.96 * common + [[0.28], [-0.28]] * effect
    return loci.Locus(rows @ (12 * effect), rows, pairs)


@pytest.mark.parametrize("seed", range(3))
def test_a_pair_that_fits_as_well_as_the_one_found_gets_half_of_the_guide(seed):
    locus = contrast_with_two_pairs(seed)
    ld = Correlations(locus.ld)
    model = build_model(locus.z, ld, np.full(len(locus.z), 1e-3), 40.0, None)
    guide = rival_guide(model, RowCache(ld, model.variants), locus.causal[:1])
    assert guide[locus.causal.ravel()] == pytest.approx(0.5, abs=0.01)
    assert guide.sum() == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_both_pairs_get_their_probability(seed):
    locus = contrast_with_two_pairs(seed)
    found = locus.finemap(max_causal=4)
    exact = locus.finemap(max_causal=4, exact=True)
    assert found.variant_probability == pytest.approx(exact.variant_probability, abs=0.01)
