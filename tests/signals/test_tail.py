import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gwfm.panel.ancestry import Ancestry
from gwfm.signals.tail import discount, overlap, rough_discount

ADDITIVE = np.arange(3.0)


def p_of(z, factor):
    return 2 * stats.norm.sf(np.abs(z) * np.sqrt(factor))


@pytest.mark.parametrize("shape", ["lognormal", "binary", "heavy"])
def test_saddlepoint_tail_matches_simulation(shape):
    rng = np.random.default_rng(1)
    n, share = 300, 0.05
    values = rng.standard_normal(n)
    values = {"lognormal": np.exp(values), "binary": values > 1.3, "heavy": values**3}[shape]
    residuals = values - values.mean()
    draws = (rng.random((100_000, n), np.float32) < share) @ residuals
    z = np.quantile(np.abs(draws), 0.997) / np.sqrt(share * (1 - share) * (residuals @ residuals))
    factor = rough_discount(np.array([z]), np.array([[1 - share, 0, share]]), ADDITIVE, residuals)
    assert p_of(z, factor)[0] == pytest.approx(0.003, rel=0.3)


def test_a_common_variant_in_a_large_sample_is_hardly_discounted():
    residuals = np.random.default_rng(2).exponential(size=20_000) - 1
    shares = np.tile([0.25, 0.5, 0.25], (2, 1))
    assert_allclose(
        rough_discount(np.array([-5.0, 6.0]), shares, ADDITIVE, residuals), 1, atol=0.01
    )


def test_the_discount_holds_where_cases_and_carriers_share_a_subpopulation():
    rng = np.random.default_rng(3)
    inside = np.arange(300) < 60
    residuals = np.where(inside, rng.choice([-1.0, 1.0], 300), 0.1 * rng.standard_normal(300))
    chance = np.where(inside, 0.4, 0.01)
    codes = 2.0 * (rng.random((4000, 300)) < chance)
    z = (codes - 2 * chance) @ residuals
    z /= np.sqrt(np.mean(4 * chance * (1 - chance)) * (residuals @ residuals))
    top = np.argsort(-np.abs(z))[:200]
    shares = np.array([1 - chance, 0 * chance, chance])[:, None].repeat(200, axis=1)
    factors = discount(codes[top], shares, np.tile(ADDITIVE, (200, 1)), residuals)
    assert np.mean(p_of(z, 1) < 0.01) > 0.15
    assert np.sum(p_of(z[top], factors) < 0.01) / 4000 < 0.01


def test_one_extreme_sample_cannot_make_a_variant_significant():
    n = 2000
    residuals = 1e-3 * np.random.default_rng(4).standard_normal(n)
    residuals[0] = 1
    codes = (np.arange(n) < 10) * 1.0
    shares = np.array([0.995, 0.005, 0])[:, None, None] * np.ones((1, n))
    factor = discount(codes[None], shares, ADDITIVE[None], residuals - residuals.mean())
    assert p_of(np.sqrt(n / 10), factor)[0] > 1e-3


def test_overlap_is_the_sandwich_variance_over_the_nominal_one():
    rng = np.random.default_rng(5)
    contrast, residuals = rng.standard_normal((2, 5000))
    few = np.arange(5000) < 50
    assert overlap(contrast[None], residuals)[0] == pytest.approx(1, abs=0.1)
    assert overlap(few[None] * 1.0, residuals * few)[0] == pytest.approx(100)


def test_a_few_homozygous_cases_in_one_family_get_a_binomial_tail():
    """Four of 15 homozygotes are among 1% of cases: p is 1e-5, where a normal tail has 1e-23."""
    rng, n = np.random.default_rng(3), 20_000
    family = np.arange(n) % 40
    markers = rng.binomial(2, rng.beta(2, 2, (300, 40))[:, family]).astype(np.float32)
    markers = (markers - markers.mean(axis=1, keepdims=True)) / markers.std(axis=1, keepdims=True)
    dosages = rng.binomial(1, np.where(family < 4, 0.4, 0.001))[None].astype(np.float32)
    homozygous = np.flatnonzero(family < 4)[:15]
    dosages[0, homozygous] = 2
    cases = (rng.random(n) < 0.01).astype(float)
    cases[homozygous] = np.arange(15) < 4
    own = np.bincount(dosages[0].astype(int))[None] / n
    shares = Ancestry.of(markers, np.arange(n)).genotype_shares(dosages, np.arange(n), own)
    shares, codes = Ancestry.matched(shares, own), (dosages == 2).astype(float)
    factor = discount(codes, shares, np.array([[0.0, 0, 1]]), cases - cases.mean())[0]
    square = n * np.corrcoef(codes[0], cases)[0, 1] ** 2
    assert shares[2].sum() == pytest.approx(15, rel=0.05)
    assert 1e-6 < stats.chi2.sf(square * factor, 1) < 1e-3
