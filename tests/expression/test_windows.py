import numpy as np
import pytest
from scipy.stats import false_discovery_control

from gwfm.lmm.basis import Basis
from gwfm.lmm.model import RotatedTrait, TraitModel
from gwfm.signals.cis import CisScanner
from gwfm.signals.windows import WindowNull, q_values
from tests.panels import related_dosages


def test_q_values_are_benjamini_and_hochbergs():
    p = np.random.default_rng(0).random(50) ** 3
    q = q_values(np.append(p, np.nan))
    assert q[:-1] == pytest.approx(false_discovery_control(p)) and np.isnan(q[-1])


@pytest.mark.parametrize("level", [0.6, 0.05, 1e-3])
def test_independent_tests_give_sidaks_p(level):
    null = WindowNull(np.sort(-np.log(np.random.default_rng(1).random((4000, 200)).min(1))), 200)
    nominal = 1 - (1 - level) ** (1 / 200)
    assert null.p(np.log(nominal)) == pytest.approx(level, rel=0.15)
    assert null.p(np.log(null.threshold(level))) == pytest.approx(level, rel=0.01)


@pytest.mark.parametrize(("h", "is_skewed"), [(1e-4, False), (0.45, False), (1e-4, True)])
def test_null_traits_pass_at_the_stated_rate(h, is_skewed):
    rng, n = np.random.default_rng(2), 150
    dosages = related_dosages(3, n, 600)
    dosages[:60:2] *= rng.random((30, n)) < 0.15
    centred = dosages - dosages.mean(axis=1, keepdims=True)
    kinship = centred[100:].T @ centred[100:] / np.square(centred[100:]).mean(axis=1).sum()
    root = np.linalg.cholesky(h * kinship + (1 - h) * np.eye(n))
    basis, ones = Basis.of(kinship.copy(), np.arange(n)), np.ones((n, 1))
    rows, window = basis.rotate(centred[:60]), range(60)
    shares = np.column_stack([(dosages[:60] == code).mean(axis=1) for code in range(3)])
    first = RotatedTrait.of(basis, basis.samples, rng.normal(size=n), ones)
    scanner = CisScanner(first, rows, rows**2, np.ones(60, bool), shares, [window], 1)
    p = []
    for values in rng.normal(size=(1000, n)) @ root.T:
        trait = first.with_values(np.exp(values) if is_skewed else values, ones, 1.0)
        p.append(scanner.scan(window, TraitModel.of(trait, h), h, None, 0.05).p)
    assert (0.01 if is_skewed else 0.03) < np.mean(np.array(p) < 0.05) < 0.07
    assert np.mean(np.array(p) < 0.005) < 0.012
