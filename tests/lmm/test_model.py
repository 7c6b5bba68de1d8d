import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from gwfm.lmm.basis import Basis
from gwfm.lmm.filters import Filters, Verdict
from gwfm.lmm.genotypes import centred
from gwfm.lmm.kinship import KinshipSum
from gwfm.lmm.model import RotatedTrait, TraitModel
from gwfm.lmm.reml import Likelihood, fit_variance
from gwfm.lmm.scan import Scanner
from gwfm.lmm.spaces import Spaces
from gwfm.lmm.wald import effects, log_p, score_threshold, wald_statistic
from gwfm.lmm.whitening import Identity
from tests.panels import polygenic, related_dosages
from tests.reference import mixed_model as naive

FILTERS = Filters(min_maf=0.01, min_carriers=8, max_missing=0.1)


class Case:
    """A trait that lacks `absent` of the samples of its basis."""

    def __init__(self, seed, n=120, absent=0):
        rng = np.random.default_rng(seed)
        self.dosages = related_dosages(seed, n, 400, missing=0.02)
        self.samples = np.sort(rng.choice(n, n - absent, replace=False))
        everyone = naive.kinship(self.dosages)
        self.k = everyone[np.ix_(self.samples, self.samples)]
        self.covariates = np.column_stack([np.ones(n), 2000 + rng.random(n)])[self.samples]
        self.y = 1e4 + 30 * polygenic(rng, self.dosages, 0.5)[self.samples]
        self.basis = Basis.of(everyone.copy(), np.arange(n))
        self.trait = RotatedTrait.of(self.basis, self.samples, self.y, self.covariates)
        self.rows = naive.fill(self.dosages.astype(float))[:, self.samples]


@given(st.integers(0, 1000), st.integers(1, 7))
def test_kinship_matches_the_definition_in_any_number_of_blocks(seed, blocks):
    dosages = related_dosages(seed, 41, 90, missing=0.04)
    dosages[3] = 2
    samples = np.arange(0, 41, 2)
    total = KinshipSum(samples, 0.01, 0.1)
    for block in np.array_split(dosages, blocks):
        total.add(block)
    expected = naive.kinship(dosages)[np.ix_(samples, samples)]
    assert_allclose(total.lower / total.n_variants, np.tril(expected), atol=1e-5)


@pytest.mark.parametrize(("n", "absent"), [(120, 0), (120, 35), (650, 20)])
def test_reml_matches_the_likelihood_of_contrasts(n, absent):
    case = Case(1, n, absent)
    fit = fit_variance(case.trait)
    assert fit.h == pytest.approx(naive.reml(case.k, case.y, case.covariates), abs=1e-4)
    assert not fit.at_boundary


@pytest.mark.parametrize(("component", "expected"), [(-1, 1), (5, 0)])
def test_heritability_on_its_boundary_is_recorded(component, expected):
    case = Case(2)
    y = case.basis.vectors[component].astype(float)
    fit = fit_variance(RotatedTrait.of(case.basis, case.samples, y, case.covariates[:, :1]))
    assert fit.at_boundary
    assert fit.heritability == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("absent", [0, 30])
@pytest.mark.parametrize(("h", "n_traits"), [(0.4, 1), (0.4, 2), (0.9999, 1), (0.0001, 1)])
def test_scan_matches_generalised_least_squares(absent, h, n_traits):
    case = Case(3, absent=absent)
    model = TraitModel.of(case.trait, h)
    scores = Scanner([model] * n_traits, FILTERS, 400).scan(case.dosages)[n_traits - 1]
    tested = np.flatnonzero(scores.verdict == Verdict.TESTED)[::8]
    fit = effects(scores.z[tested], scores.information[tested], model.df, model.sigma)
    beta, se, p = np.transpose(
        [naive.wald(case.k, h, case.y, case.covariates, case.rows[row]) for row in tested]
    )
    assert len(tested) > 30
    assert_allclose(fit.se, se, rtol=1e-4)
    assert_allclose(fit.beta / se, beta / se, atol=1e-3)
    assert_allclose(fit.p, p, rtol=2e-3)


def test_filters_count_in_the_traits_own_samples():
    case = Case(4, absent=30)
    lacking = np.setdiff1d(np.arange(120), case.samples)
    dosages = np.zeros((6, 120), np.float32)
    dosages[0, lacking] = 1
    dosages[1, np.r_[lacking, case.samples[:7]]] = 2
    dosages[2, case.samples[:8]], dosages[2, lacking] = 1, np.nan
    dosages[3, case.samples[:40]], dosages[3, case.samples[-10:]] = 1, np.nan
    dosages[4, case.samples] = case.covariates[:, 1] * 2 - 4000
    dosages[5] = 2 - dosages[1]
    scores = Scanner([TraitModel.of(case.trait, 0.3)], FILTERS, 6).scan(dosages)[0]
    assert [Verdict(verdict).label for verdict in scores.verdict] == [
        "low_frequency",
        "few_carriers",
        "tested",
        "missing_calls",
        "collinear",
        "few_carriers",
    ]
    assert scores.frequency[2] == pytest.approx(8 / 180)


@pytest.mark.parametrize("n_given", [0, 1, 3])
def test_whitened_scores_and_ld_match_the_projection(n_given):
    case = Case(5, absent=20)
    varied = np.flatnonzero(case.rows.std(axis=1) > 0.4)
    given_rows, locus = varied[-n_given * 9 :: 9][:n_given], varied[:25]
    model = TraitModel.of(case.trait, 0.5)
    rows = centred(case.dosages, case.basis.samples)
    if n_given:
        model = model.given(model.whiten(rows[given_rows])[0])
    whitened, usable = model.whiten(rows[locus])
    covariates = np.column_stack([case.covariates, case.rows[given_rows].T])
    z, ld = naive.scores_and_ld(case.k, 0.5, case.y, covariates, case.rows[locus])
    assert usable.all()
    assert model.df == len(case.y) - 2 - n_given
    assert_allclose(whitened @ model.residual, z, atol=1e-4)
    assert_allclose(whitened @ whitened.T, ld, atol=1e-5)


@given(st.floats(0, 30), st.integers(5, 30_000))
def test_p_values_match_students_t(t, df):
    assert log_p(np.array([-t]), df)[0] == pytest.approx(np.log(2) + stats.t.logsf(t, df), abs=2e-6)


def test_p_values_go_on_falling_smoothly_past_underflow():
    steps = np.diff(log_p(np.linspace(30, 90, 601), 1800))
    assert (steps < 0).all()
    assert np.abs(np.diff(steps)).max() < 0.01


def test_score_threshold_inverts_the_p_value():
    z = np.array([score_threshold(2e-7, 83)])
    assert np.exp(log_p(wald_statistic(z, 83), 82))[0] == pytest.approx(2e-7, rel=1e-5)


def test_traits_borrow_a_basis_only_when_they_lack_few_samples():
    rng = np.random.default_rng(6)
    nearly_all = [np.sort(rng.choice(2000, 1900, replace=False)) for _ in range(4)]
    chosen = Spaces(10_000).share([*nearly_all, np.arange(150)], 1)
    assert [len(samples) for samples in chosen] == [2000] * 4 + [150]
    assert len(Spaces(10_000).share(nearly_all[:1], 1)[0]) == 1900


@pytest.mark.parametrize("absent", [0, 25])
def test_a_refit_matches_the_dense_likelihood_with_the_variant_in_it(absent):
    case = Case(7, absent=absent)
    given, variant = np.flatnonzero(case.rows.std(axis=1) > 0.6)[[3, 60]]
    y = case.y + 25 * case.rows[given] + 20 * case.rows[variant]
    trait = RotatedTrait.of(case.basis, case.samples, y, case.covariates)
    rotated = case.basis.rotate(centred(case.dosages[[given, variant]], case.basis.samples))
    covariates = np.column_stack([case.covariates, case.rows[given]])
    likelihood = Likelihood(trait)
    h = likelihood.fit(rotated[:1], near=0.01)
    assert h == pytest.approx(naive.reml(case.k, y, covariates), abs=2e-4)
    refits = likelihood.refit(rotated[:1], rotated[::-1], h)
    ratio, wald = naive.refitted_scores(case.k, y, covariates, case.rows[variant])
    assert_allclose([refits.ratio, refits.wald], [[ratio, 0], [wald, 0]], rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("has_kinship", [True, False])
def test_weights_match_generalised_least_squares(has_kinship):
    case = Case(8)
    weights = np.random.default_rng(8).uniform(0.3, 4, 120)
    basis = Identity(case.samples, np.sqrt(weights))
    if has_kinship:
        basis = Basis.of(case.k.copy(), case.samples, weights)
    trait = RotatedTrait.of(basis, case.samples, case.y, case.covariates)
    fit = fit_variance(trait)
    model = TraitModel.of(trait, fit.h)
    scores = Scanner([model], FILTERS, 400).scan(case.dosages)[0]
    tested = np.flatnonzero(scores.verdict == Verdict.TESTED)[::20]
    found = effects(scores.z[tested], scores.information[tested], model.df, model.sigma)

    # Scaled by the roots of the weights, the samples follow the unweighted model.
    roots = np.sqrt(weights)
    k = has_kinship * case.k * np.outer(roots, roots)
    y, covariates = case.y * roots, case.covariates * roots[:, None]
    h = naive.reml(k, y, covariates) if has_kinship else 0
    expected = [naive.wald(k, h, y, covariates, case.rows[row] * roots) for row in tested]
    assert_allclose(np.transpose([found.beta, found.se, found.p]), expected, rtol=3e-3, atol=1e-3)
    genetic = h * (np.trace(case.k) / 120 - case.k.mean())
    assert fit.heritability == pytest.approx(genetic / (genetic + 1 - h), abs=1e-3)
