import numpy as np
import pytest
from scipy import stats

from gwfm.lmm.genotypes import centred, heterozygosity
from gwfm.signals.modes import CODINGS, mode_weights
from gwfm.signals.threshold import Threshold, independent_tests
from tests.panels import related_dosages


@pytest.mark.parametrize("is_cross", [False, True])
def test_independence_gives_the_simulated_chance_that_any_test_passes(is_cross):
    rng = np.random.default_rng(1)
    dosages = np.repeat(related_dosages(1, 400, 40), 3, axis=0)
    dosages[rng.random(dosages.shape) < 0.02] = 1
    pair = [centred(codes, np.arange(400)) for codes in (dosages, heterozygosity(dosages))]
    threshold = Threshold(1e-4, mode_weights(is_cross))
    estimates = [
        independent_tests(*pair, np.ones(120, bool), slice(0, 120), threshold, rng)
        for _ in range(20)
    ]
    tests, independence = np.mean(estimates, axis=0)

    rows = np.einsum("ma,avs->mvs", CODINGS, pair)
    rows /= np.linalg.norm(rows, axis=2, keepdims=True)
    z = rows @ rng.standard_normal((400, 100_000), np.float32).astype(float)
    passes = np.abs(z) > stats.norm.isf(threshold.p * threshold.weights / 2)[:, None, None]
    assert independence < 0.7
    assert tests * independence * threshold.p == pytest.approx(passes.any((0, 1)).mean(), rel=0.12)


def test_independent_tests_get_nearly_sidaks_threshold():
    sidak = 1 - 0.95 ** (1 / 1000)
    assert 0.9 * sidak < Threshold.of(0.05, 1, mode_weights(False), 1000, 0).p <= sidak
