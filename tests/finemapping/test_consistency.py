import numpy as np
import pytest

import gwfm
from gwfm.finemapping import consistency
from gwfm.finemapping.consistency import check_agreement
from tests.finemapping import loci


def test_sound_loci_seldom_raise_an_alarm():
    alarms = []
    for seed in range(300):
        strength = [(0, 4), (5, 9), (10, 40)][seed % 3]
        links = (1, 0.99, -0.95, 0.8, 0.2)
        locus = loci.plain(seed, 60, 1 + seed % 4, strength, samples=40 + 3 * seed, links=links)
        if seed % 5 == 0:
            locus = loci.cancelling(seed, 60)
        listed = np.setdiff1d(np.arange(60), locus.causal[: seed % 2])
        ld = locus.ld[np.ix_(listed, listed)].round(2 + seed % 4)
        alarms.append(check_agreement(locus.z[listed], ld).conflict is not None)
    assert np.mean(alarms) < 0.01


def test_ld_from_a_formula_is_not_taken_for_r_squared():
    rng = np.random.default_rng(0)
    for decay in np.linspace(0.3, 0.98, 30):
        ld = decay ** np.abs(np.subtract.outer(np.arange(50), np.arange(50)))
        z = [9, -9, 7] @ ld[rng.choice(50, 3)] + np.linalg.cholesky(ld) @ rng.normal(size=50)
        assert check_agreement(z, ld).conflict is None


@pytest.mark.parametrize("variants", [60, 900])
def test_a_flipped_variant_is_named(variants):
    locus = loci.plain(1, variants, 1, (8, 9), links=(0.9, -0.95, 0.98))
    flipped = np.argsort(-np.abs(locus.z))[2]
    locus.z[flipped] *= -1
    conflict = check_agreement(locus.z, locus.ld).conflict
    assert (conflict.cause, list(conflict.variants)) == ("flipped", [flipped])
    assert conflict.predicted[0] == pytest.approx(-locus.z[flipped], abs=1)


@pytest.mark.parametrize("noise", [0, 1e-3, 1e-2, 1])
def test_single_precision_finds_the_same_fault_far_from_the_lead(noise, monkeypatch):
    locus = loci.plain(1, 900, 1, (17, 18), samples=150, links=(1, 0.99, -0.95, 0.8))
    weakest = np.argsort(np.abs(locus.z))[:300]
    locus.z[weakest] += np.random.default_rng(0).normal(0, noise**0.5, 300).clip(-0.5, 0.5)
    rough = check_agreement(locus.z, locus.ld)
    monkeypatch.setattr(consistency, "_ROUGH_UP_TO_Z", 0)
    precise = check_agreement(locus.z, locus.ld)
    assert np.abs(locus.z).max() < 20
    assert (rough.conflict is None) == (precise.conflict is None) == (noise < 1)
    assert rough.noise == pytest.approx(precise.noise, rel=0.3, abs=1e-9)
    assert precise.conflict or (precise.noise > 1e-5) == (noise > 0)


def test_each_cause_is_recognised():
    locus, other = (loci.plain(seed, 80, links=(1, 0.99, -0.95, 0.8, 0.3)) for seed in (2, 3))
    signs = np.random.default_rng(0).choice([-1, 1], 80)
    assert check_agreement(locus.z * signs, locus.ld).conflict.cause == "flipped"
    assert check_agreement(locus.z, locus.ld**2).conflict.cause == "squared"
    assert (
        check_agreement(np.abs(locus.z), np.abs(other.ld) - 0.001 * (1 - np.eye(80))).conflict.cause
        == "panel"
    )


@pytest.mark.parametrize(("decimals", "strength"), [(4, 8), (4, 75), (3, 75), (2, 8), (2, 50)])
def test_rounded_ld_invents_no_signal(decimals, strength):
    for seed in range(4):
        locus = loci.plain(seed, 70, 1, (strength, strength), links=(1, 0.9999, 0.99, -0.9, 0.6))
        exact, rounded = (gwfm.finemap(locus.z, ld) for ld in (locus.ld, locus.ld.round(decimals)))
        assert rounded.expected_signals == pytest.approx(exact.expected_signals, abs=0.1)
        assert exact.variants["probability"][rounded.variants["in_set"]].sum() > 0.9
        if decimals == 4:
            change = exact.variants["probability"] - rounded.variants["probability"]
            assert change.abs().max() < 0.05
