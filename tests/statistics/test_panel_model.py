import numpy as np
import pytest
from numpy.testing import assert_allclose

import gwfm
from gwfm.config.finemap import FinemapSettings
from gwfm.finemapping.ld import UnitVectors
from gwfm.finemapping.locus import finemap_locus
from gwfm.finemapping.mismatch import fit_mismatch
from gwfm.finemapping.panel_model import PanelEvidence, allow_for_panel
from gwfm.signals.from_statistics import select_signals
from tests.panels import related_dosages

STUDY, PANEL, VARIANTS = 8000, 200, 120


def unit(values):
    values = values - values.mean(axis=-1, keepdims=True)
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


@pytest.fixture(scope="module")
def people():
    dosages = related_dosages(2, STUDY + PANEL, VARIANTS)
    dosages = dosages[dosages[:, STUDY:].std(axis=1) > 0.2]
    return dosages[:, :STUDY], unit(dosages[:, STUDY:])


def draw(study, seed, sizes):
    rng = np.random.default_rng(seed)
    causal = rng.choice(len(study), len(sizes), replace=False)
    trait = np.array(sizes) @ unit(study[causal]) + rng.standard_normal(STUDY)
    return causal, trait, unit(study) @ unit(trait) * np.sqrt(STUDY)


def posterior(z, rows, samples=None):
    ones = np.ones(len(z))
    model = allow_for_panel(
        PanelEvidence(z, rows, ones if samples is None else samples, ones, PANEL), 0
    )
    assert_allclose(np.linalg.norm(model.rows, axis=1), 1, atol=1e-4)
    return model, finemap_locus(
        model.z, UnitVectors(model.rows), model.prior(FinemapSettings(), None)
    )


@pytest.mark.parametrize("n_people", [40, PANEL])
def test_the_fit_agrees_with_dense_algebra(people, n_people):
    rows, z = unit(people[1][:, :n_people].astype(float)), draw(people[0], 0, [20, -14])[2]
    noise = np.random.default_rng(0).uniform(0.5, 2, len(z)) / n_people
    fit = fit_mismatch(z, rows, noise)
    ld = rows @ rows.T
    inverse = np.linalg.inv(fit.spread * (ld + fit.nugget * np.diag(noise)))
    columns = inverse @ ld[:, fit.signals]
    given = inverse - columns @ np.linalg.solve(ld[fit.signals] @ columns, columns.T)
    assert_allclose(fit.precision, np.diag(given), rtol=1e-5)
    assert_allclose(fit.excess, given @ fit.z / np.diag(given), atol=1e-5)
    assert fit.z @ given @ fit.z == pytest.approx(len(z) - len(fit.signals))
    scores = ld @ inverse @ fit.z / np.sqrt(np.diag(ld @ inverse @ ld))
    assert_allclose(fit.rows @ fit.trait / np.sqrt(fit.spread), scores, atol=1e-4)


def test_a_small_panel_invents_signals_unless_it_is_allowed_for(people):
    false = {"plain": 0, "allowed": 0}
    for seed in range(6):
        causal, _, z = draw(people[0], seed, [30, 22])
        allowed = posterior(z, people[1])[1]
        plain = finemap_locus(z, UnitVectors(people[1]), FinemapSettings(max_causal=4))
        for name, result in (("plain", plain), ("allowed", allowed)):
            false[name] += np.delete(result.variant_probability, causal).max() > 0.9
        assert allowed.variant_in_set[causal].all()
    assert false["allowed"] == 0 < false["plain"]


def test_a_causal_variant_with_half_the_samples_is_kept(people):
    study, rows = people
    for seed in range(4):
        (causal,), trait, z = draw(study, seed, [25])
        halved = np.arange(len(z)) % 3 == causal % 3
        z[halved] = unit(study[halved, ::2]) @ unit(trait[::2]) * np.sqrt(STUDY / 2)
        result = posterior(z, rows, np.where(halved, 0.5, 1))[1]
        assert result.variant_in_set[causal]
        assert result.expected_signals < 1.3


def test_flipped_and_wrong_variants_are_found(people):
    (causal,), _, z = draw(people[0], 1, [20])
    flipped, wrong = np.argsort(-np.abs(z))[[1, -1]]
    z[flipped], z[wrong] = -z[flipped], 25
    model, result = posterior(z, people[1])
    assert (*np.flatnonzero(model.flipped), *np.flatnonzero(model.wrong)) == (flipped, wrong)
    assert result.variant_probability.argmax() == causal


def test_useless_ld_gives_the_posterior_of_one_signal(people):
    z = draw(people[0], 1, [12, 9])[2]
    model, result = posterior(z, np.random.default_rng(0).permutation(people[1]))
    assert model.is_one_signal
    weights = np.exp(z**2 / 2 / (1 + 1 / result.prior_variance))
    assert_allclose(result.variant_probability, weights / weights.sum(), atol=1e-4)


def test_selection_with_exact_ld_is_stepwise_regression(people):
    rows, (_, trait, z) = unit(people[0]), draw(people[0], 3, [20, 14, -10])
    picks = list(select_signals(z, rows, np.arange(len(z)), 0, 5.0, 0.0, STUDY))
    assert len(picks) >= 3
    for count, pick in enumerate(picks):
        basis = np.linalg.qr(rows[[each.index for each in picks[:count]]].T)[0]
        x, y = (unit(v - basis @ (basis.T @ v)) for v in (rows[pick.index], unit(trait)))
        assert pick.z == pytest.approx(x @ y * np.sqrt(STUDY - count), rel=1e-3)


@pytest.mark.parametrize("options", [{}, {"ld_check": False}, {"panel_size": 500}])
def test_real_statistics_with_another_panels_ld_give_few_signals(options, data):
    stem = data / "loci/other_panel"
    result = gwfm.finemap(f"{stem}.z", f"{stem}.ld.gz", **options)
    assert result.variants["signal"].max() <= 2
    assert result.expected_signals <= 2
    assert any("reference panel" in note for note in result.notes)
