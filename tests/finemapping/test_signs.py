import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from gwfm.finemapping.ld import is_correlation_matrix
from gwfm.finemapping.sign_evidence import log_evidence
from gwfm.finemapping.signs import flip_gains, improved, signs_by_neighbours
from tests.finemapping import loci


def naive_log_evidence(z, ld, scale, noise, prior):
    covariance = scale * ld + noise * np.eye(len(z))
    terms = [density := multivariate_normal(cov=covariance).logpdf(z)]
    for count in range(1, 9):
        options = [covariance + prior * np.outer(row, row) for row in ld]
        densities = np.array([multivariate_normal(cov=option).logpdf(z) for option in options])
        terms.append(terms[-1] + logsumexp(densities) - density - np.log(len(z) * count))
        covariance, density = options[densities.argmax()], densities.max()
    return logsumexp(terms) + len(z) / 2 * np.log(2 * np.pi)


def with_flips(seed, variants):
    locus = loci.plain(seed, variants)
    return locus.z * np.random.default_rng(seed).choice([1, 1, 1, -1], variants), locus


def test_the_evidence_is_that_of_normal_densities():
    flipped, locus = with_flips(0, 14)
    scales, readings = np.array([1.0, 3.0]), np.array([locus.z, flipped])
    naive = [
        logsumexp([naive_log_evidence(z, locus.ld, scale, 0.02, 30) for scale in scales])
        for z in readings
    ]
    found = log_evidence(readings, np.linalg.eigh(locus.ld), scales, 0.02, 30.0)
    assert_allclose(found, naive, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_flips_are_made_best_first(seed):
    z, locus = with_flips(seed, 40)
    precision, signs = np.linalg.inv(locus.ld + 0.02 * np.eye(40)), np.ones(40)
    while (gains := flip_gains(signs * z, precision)).max() >= 1:
        signs[gains.argmax()] *= -1
    assert (signs < 0).any()
    assert_array_equal(improved(np.ones(40), z, precision), signs)


@pytest.mark.parametrize("seed", range(3))
def test_each_variant_is_oriented_by_its_strongest_link(seed):
    z, locus = with_flips(seed, 40)
    agreement, signs = locus.ld * np.outer(z, z), np.zeros(40)
    strength = np.abs(agreement) / (1.01 - locus.ld**2)
    signs[np.abs(z).argmax()] = 1
    while not signs.all():
        guide, new = divmod((strength * np.outer(signs != 0, signs == 0)).argmax(), 40)
        signs[new] = np.sign(agreement[guide, new]) * signs[guide]
    assert_array_equal(signs_by_neighbours(z, locus.ld), signs)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("place", [(0, 0), (149, 149), (3, 140), (140, 3), (64, 63), (148, 149)])
@pytest.mark.parametrize("change", [np.nan, np.inf, 1e-9])
def test_any_faulty_entry_keeps_a_matrix_from_passing_as_sound(order, place, change):
    ld = np.array(np.corrcoef(np.random.default_rng(0).normal(size=(150, 30))), order=order)
    assert is_correlation_matrix(ld)
    ld[place] += change
    assert not is_correlation_matrix(ld)
    ld[place] = ld[place[::-1]] = -1.5
    assert not is_correlation_matrix(ld)
