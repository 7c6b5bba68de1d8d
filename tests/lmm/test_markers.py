"""Marker space against the dense model."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose

from gwfm.lmm import ld
from gwfm.lmm.components import Codes, Components, Summary
from gwfm.lmm.filters import Filters, Verdict
from gwfm.lmm.genotypes import centred
from gwfm.lmm.kinship import standardised
from gwfm.lmm.markers import MarkerBasis, roots_of
from gwfm.lmm.model import RotatedTrait, TraitModel
from gwfm.lmm.reml import fit_variance
from gwfm.lmm.scan import Scanner
from gwfm.lmm.spaces import Spaces
from gwfm.lmm.whitening import Identity
from tests.panels import polygenic, related_dosages
from tests.reference import mixed_model as naive

FILTERS = Filters(0.01, 8, 0.1)


def marker_basis(dosages, samples, weights=None, rest=0.0, blocks=3):
    coded = Codes.of(standardised(dosages, 0.01, 0.1)[0])
    parts = np.array_split(np.ascontiguousarray(coded.codes), blocks)
    starts = np.cumsum([0, *map(len, parts[:-1])])
    components = Components(parts, starts, coded.means, samples)
    lower = components.gram(roots_of(weights, len(samples)))
    return MarkerBasis.of(components, lower, coded.scales / np.sqrt(len(lower)), rest, weights)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(1, 5), st.booleans())
def test_it_makes_kinship_diagonal_and_noise_white(seed, blocks, is_weighted):
    rng = np.random.default_rng(seed)
    dosages = related_dosages(seed, 150, 40)
    dosages[7] = dosages[6]
    samples = np.sort(rng.choice(150, 120, replace=False))
    weights = rng.uniform(0.3, 3, 120) if is_weighted else None
    basis = marker_basis(dosages, samples, weights, blocks=blocks)
    vectors = basis.rotate(np.eye(120)).T
    k = naive.kinship(dosages)[np.ix_(samples, samples)]
    assert_allclose(vectors @ k @ vectors.T, np.diag(basis.variances), atol=1e-3)
    assert_allclose(vectors / roots_of(weights, 120) ** 2 @ vectors.T, np.eye(120), atol=1e-3)
    assert_allclose(basis.unrotate(np.eye(120)), vectors, atol=1e-4)
    assert_allclose(basis.diagonal, np.diagonal(k), atol=1e-4)


@pytest.mark.parametrize("absent", [0, 25])
def test_reml_scores_and_ld_are_those_of_the_dense_model(absent):
    rng = np.random.default_rng(1)
    dosages = related_dosages(1, 400, 150, missing=0.02)
    samples = np.sort(rng.choice(400, 400 - absent, replace=False))
    y, covariates = polygenic(rng, dosages, 0.5)[samples], rng.random((len(samples), 2))
    covariates[:, 0] = 1
    k = naive.kinship(dosages[::2])[np.ix_(samples, samples)]
    basis = marker_basis(dosages[::2], np.arange(400))
    trait = RotatedTrait.of(basis, samples, y, covariates)
    h = fit_variance(trait).h
    assert h == pytest.approx(naive.reml(k, y, covariates), abs=3e-4)

    model = TraitModel.of(trait, h)
    scores = Scanner([model], FILTERS, 150).scan(dosages)[0]
    tested = scores.verdict == Verdict.TESTED
    z, ld = naive.scores_and_ld(k, h, y, covariates, naive.fill(dosages)[tested][:, samples])
    rows = model.whiten(centred(dosages[tested], basis.samples))[0]
    assert_allclose(scores.z[tested], z, atol=3e-3)
    assert_allclose(rows @ model.residual, z, atol=3e-3)
    assert_allclose(rows @ rows.T, ld, atol=1e-3)


def test_an_excess_gives_the_scores_of_the_wider_covariance():
    rng = np.random.default_rng(2)
    dosages = related_dosages(2, 300, 200)
    dosages = dosages[dosages.std(axis=1) > 0]
    everyone, y, ones = np.arange(300), polygenic(rng, dosages, 0.5), np.ones((300, 1))
    trait = RotatedTrait.of(marker_basis(dosages[::5], everyone), everyone, y, ones)
    sigma = TraitModel.of(trait, 0.3).sigma
    model = TraitModel.of(replace(trait, excess=0.4 * sigma**2, margin=0.1), 0.3)
    values, vectors = np.linalg.eigh(naive.covariance(naive.kinship(dosages[::5]), 0.3))
    genetic = np.maximum(values - 0.7, 0.4)
    p = naive.projection((vectors * (0.7 + 1.1 * genetic)) @ vectors.T, 1, ones)
    expected = dosages @ p @ y / np.sqrt(np.vecdot(dosages @ p, dosages)) / sigma
    rows = model.whiten(centred(dosages, everyone))[0]
    assert_allclose(rows @ model.residual, expected, atol=2e-3)
    beside = model.given(rows[:3])
    assert beside.residual @ beside.residual + beside.unseen == pytest.approx(beside.df)


def test_a_locus_too_large_to_hold_has_the_same_ld(monkeypatch):
    rng, everyone = np.random.default_rng(5), np.arange(600)
    dosages = related_dosages(5, 600, 160)
    dosages[11], dosages[20:30] = dosages[10], 1
    y, variants = polygenic(rng, dosages), centred(dosages[:60], everyone)
    trait = RotatedTrait.of(marker_basis(dosages, everyone), everyone, y, np.ones((600, 1)))
    model, pieces = TraitModel.of(trait, 0.4), np.array_split(np.arange(60), 6)
    held = ld.whiten_variants(model, pieces, variants.__getitem__)
    monkeypatch.setattr(ld, "MOST_HELD_CELLS", 0)
    streamed = ld.whiten_variants(model, pieces, variants.__getitem__)
    assert streamed.rows.shape[1] <= len(streamed.z) == held.usable.sum() <= 50
    assert_allclose(streamed.z, held.z)
    assert_allclose(streamed.rows @ streamed.rows.T, held.rows @ held.rows.T, atol=2e-5)
    assert_allclose(streamed.whitened(np.array([30, 2])), held.rows[[30, 2]], atol=1e-5)


@pytest.mark.parametrize(("missing", "size"), [(0, 1), (0.05, 2)])
def test_codes_take_a_second_byte_only_where_one_would_round(missing, size):
    rows = standardised(related_dosages(8, 500, 40, missing), 0.01, 0.1)[0]
    coded = Codes.of(rows.copy())
    assert coded.codes.itemsize == size
    assert_allclose(coded.scales * (coded.codes - coded.means), rows.T, atol=2e-4)
    assert Codes.of(rows, may_round=True).codes.itemsize == 1


def test_a_summary_holds_more_than_as_many_markers():
    markers = standardised(related_dosages(3, 500, 120), 0.01, 0.1)[0]
    components = Summary.of(markers, 20).loadings @ markers
    held = [
        np.square(markers @ np.linalg.qr(rows.T)[0]).sum() for rows in (components, markers[::6])
    ]
    assert len(components) == 20
    assert held[0] > 1.2 * held[1]


@pytest.mark.parametrize(
    ("n", "m", "rank", "expected"),
    [
        (2000, 300, None, "samples"),
        (6000, 5000, None, "samples"),
        (12_000, 1_000_000, None, "samples"),
        (8000, 3000, None, "markers"),
        (40_000, 8000, None, "markers"),
        (15_000, 100_000, None, "summary"),
        (30_000, 100_000, 16_384, "samples"),
        (33_000, 100_000, 16_384, "summary"),
    ],
)
def test_the_space_is_chosen_by_cost(n, m, rank, expected):
    spaces = Spaces.of(m, rank)
    chosen = spaces.in_marker_space(n) + spaces.summarises(n)
    assert ["samples", "markers", "summary"][chosen] == expected


def test_more_carriers_than_sixteen_bits_hold_are_counted():
    n, rng = 150_000, np.random.default_rng(4)
    dosages, everyone = rng.binomial(2, 0.7, (3, n)).astype(np.float32), np.arange(n)
    basis = Identity(everyone, np.ones(n, np.float32))
    trait = RotatedTrait.of(basis, everyone, rng.standard_normal(n), np.ones((n, 1)))
    scores = Scanner([TraitModel.of(trait, 0.1)], FILTERS, 3).scan(dosages)[0]
    assert scores.carriers.tolist() == (dosages > 0).sum(axis=1).tolist()
    assert scores.homozygotes.tolist() == (dosages == 2).sum(axis=1).tolist()
