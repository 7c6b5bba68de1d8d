import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

from gwfm.lmm.genotypes import fill_missing
from gwfm.panel.clones import find_lines
from gwfm.panel.replicates import line_means, must_pool
from tests.panels import related_dosages


def intercept(n):
    return np.ones((n, 1))


@given(st.integers(0, 1000))
def test_copies_of_a_value_count_once(seed):
    rng = np.random.default_rng(seed)
    values, lines = rng.standard_normal(40), np.repeat(np.arange(40), rng.integers(1, 9, 40))
    means = line_means(lines, values[lines], intercept(len(lines)), None, None)
    assert_allclose(means.values, values)
    assert means.weights is None


@given(st.integers(0, 1000))
def test_means_are_those_of_least_squares_with_lines_and_sites(seed):
    rng = np.random.default_rng(seed)
    lines, sites = np.divmod(np.flatnonzero(rng.random(30 * 6) < 0.8), 6)
    covariates = np.column_stack([np.ones(len(lines)), sites[:, None] == np.arange(1, 6)])
    values = rng.standard_normal(30)[lines] + 5 * sites + rng.standard_normal(len(lines))
    means = line_means(lines, values, covariates, None, None)
    design = np.column_stack([lines[:, None] == means.lines, covariates[:, 1:]])
    expected = np.linalg.lstsq(design, values)[0][: len(means.lines)]
    assert means.covariates.shape[1] == 1
    assert_allclose(means.values - means.values.mean(), expected - expected.mean(), atol=1e-8)


def test_what_only_lines_can_tell_of_the_covariates_stays_a_covariate():
    lines = np.repeat(np.arange(40), 4)
    sites = np.tile([0, 1], 80) + 2 * (lines >= 20)
    covariates = (sites[:, None] == np.arange(4)) * 1.0
    values = np.random.default_rng(1).standard_normal(160)
    kept = line_means(lines, values, covariates, None, sites).covariates
    group = (np.arange(40) >= 20) * 1.0
    assert kept.shape[1] == 2
    assert_allclose(kept @ np.linalg.lstsq(kept, group)[0], group, atol=1e-9)


def test_a_line_with_more_records_weighs_more_but_less_than_in_proportion():
    rng = np.random.default_rng(2)
    lines = np.repeat(np.arange(200), np.tile([1, 8], 100))
    values = rng.standard_normal(200)[lines] + rng.standard_normal(len(lines))
    weights = line_means(lines, values, intercept(len(lines)), None, None).weights
    assert 1.8 < weights[1] / weights[0] < 4


def test_a_noisy_site_counts_for_less():
    rng = np.random.default_rng(3)
    lines, sites = np.divmod(np.arange(200 * 5), 5)
    truth = rng.standard_normal(200)
    values = truth[lines] + np.where(sites == 0, 5, 0.5) * rng.standard_normal(1000)
    covariates = (sites[:, None] == np.arange(5)) * 1.0
    errors = [
        np.var(line_means(lines, values, covariates, None, known).values - truth)
        for known in (sites, None)
    ]
    assert errors[0] < errors[1] / 3


@pytest.mark.parametrize(
    ("n_twins", "spread", "expected"), [(0, 0, False), (8, 0, True), (8, 2, False), (60, 2, True)]
)
def test_identical_samples_are_pooled_if_they_are_many_or_copies(n_twins, spread, expected):
    rng = np.random.default_rng(4)
    lines = np.append(np.arange(100), np.arange(n_twins))
    values = rng.standard_normal(100)[lines] + spread * rng.standard_normal(len(lines))
    assert must_pool(lines, np.arange(len(lines)), values) == expected


def test_clones_are_found_through_missing_and_wrong_calls():
    rng = np.random.default_rng(5)
    owners = rng.integers(0, 60, 150)
    dosages = related_dosages(5, 60, 1000)[:, owners]
    dosages[rng.random(dosages.shape) < 0.01] = 1
    dosages[rng.random(dosages.shape) < 0.05] = np.nan
    filled = fill_missing(dosages)[0]
    lines = find_lines(filled - filled.mean(axis=1, keepdims=True), np.isfinite(dosages).mean(0))
    assert np.array_equal(lines[:, None] == lines, owners[:, None] == owners)


def test_clones_are_found_among_too_many_samples_to_compare_in_pairs():
    rng = np.random.default_rng(8)
    line = np.concatenate([np.arange(9000), np.arange(300), np.zeros(700, int)])
    dosages = rng.binomial(2, 0.4, (300, 9000))[:, line].astype(np.float32)
    wrong = rng.random(dosages.shape) < 0.01
    dosages[wrong] = rng.integers(3, size=wrong.sum())
    found = find_lines(dosages - dosages.mean(axis=1, keepdims=True), np.ones(len(line)))
    assert np.mean(found == line) > 0.999
    assert (line[found] == line).all()
