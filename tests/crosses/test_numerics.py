"""The chain, the scan and the evidence, against plain matrix algebra."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from gwfm.haplotypes.chains import chains
from gwfm.haplotypes.evidence import Evidence
from gwfm.haplotypes.grid import choose_grid, in_order
from gwfm.haplotypes.hmm import Markers, founder_dosages
from gwfm.haplotypes.pairs import best_pair
from gwfm.haplotypes.scan import best_of_each, scan_positions
from gwfm.lmm.basis import Basis
from gwfm.lmm.model import RotatedTrait, TraitModel
from tests.crosses.bred import bred


def naive_dosages(chain, markers, sample):
    """Forward and backward over all ordered pairs of founders."""
    prior, k = chain.prior[:, sample], len(chain.prior)
    stays = chain.stays[:, chain.classes[sample], 0]
    steps = [np.kron(*[stay * np.eye(k) + (1 - stay) * prior] * 2) for stay in stays]
    seen = [
        chain.emissions[alleles[:, None], alleles, call].ravel()
        for alleles, call in zip(markers.alleles, markers.calls[:, sample], strict=True)
    ]
    forward, backward = [np.kron(prior, prior) * seen[0]], [np.ones(k * k)]
    for index, step in enumerate(steps):
        forward.append(forward[-1] @ step * seen[index + 1])
        backward.insert(0, steps[-1 - index] @ (backward[0] * seen[-1 - index]))
    pairs = (np.array(forward) * backward).reshape(-1, k, k) / forward[-1].sum()
    return pairs.sum(axis=1) + pairs.sum(axis=2), np.log(forward[-1].sum())


@given(st.sampled_from(["do", "hs", "genail"]), st.integers(0, 1000))
def test_founder_dosages(kind, seed):
    made = bred(kind, n=3, per_chromosome=8, seed=seed, chromosomes=["1"], unknown=0.1)
    places = made.cross.markers["cM"].to_numpy()
    markers = Markers(places, made.calls, made.cross.alleles, False)
    dosages, log_likelihood = founder_dosages(made.breeding, markers, np.arange(8), 0.01)
    (chain,) = chains(made.breeding, places, False, 0.01)
    for sample in range(3):
        expected, height = naive_dosages(chain, markers, sample)
        np.testing.assert_allclose(dosages[:, :, sample], expected, atol=1e-5)
        assert log_likelihood[sample] == pytest.approx(height, abs=1e-3)


def test_founders_are_recovered_through_missing_calls():
    made = bred("do", n=40, per_chromosome=400, chromosomes=["1"])
    made.calls[::2] = 0
    markers = Markers(made.cross.markers["cM"].to_numpy(), made.calls, made.cross.alleles, False)
    dosages, _ = founder_dosages(made.breeding, markers, np.arange(400), 0.002)
    true = (made.founders[:, :, None] == np.arange(8)[:, None]).sum(axis=0)
    assert np.corrcoef(dosages[::2].ravel(), true[::2].ravel())[0, 1] > 0.85


@given(st.integers(0, 1000), st.floats(0.01, 0.9))
def test_scan_is_the_f_test_of_generalised_least_squares(seed, h):
    rng, n = np.random.default_rng(seed), 40
    factors = rng.standard_normal((n, 60))
    kinship, samples = factors @ factors.T / 60, np.arange(n)
    covariates = np.column_stack([np.ones(n), rng.standard_normal(n)])
    y, effects = rng.standard_normal(n), rng.standard_normal((5, 3, n)).astype(np.float32)
    effects[2, 2] = effects[2, 0] - effects[2, 1]
    basis = Basis.of(kinship.copy(), samples, None)
    model = TraitModel.of(RotatedTrait.of(basis, samples, y, covariates), h)
    rows = basis.rotate(effects.reshape(-1, n)).reshape(effects.shape)
    profile = scan_positions(rows, model)

    whitener = np.linalg.inv(np.linalg.cholesky(h * kinship + (1 - h) * np.eye(n)))

    def squares(design):
        fitted = np.linalg.lstsq(whitener @ design, whitener @ y, rcond=1e-5)[0]
        return np.square(whitener @ (y - design @ fitted)).sum()

    assert profile.rank.tolist() == [3, 3, 2, 3, 3]
    for own, rank, log_p in zip(effects, profile.rank, profile.log_p, strict=True):
        left, df = squares(np.hstack([covariates, own.T])), n - 2 - rank
        expected = stats.f.logsf((squares(covariates) - left) / rank / (left / df), rank, df)
        assert log_p == pytest.approx(expected, abs=2e-3)
    best = best_of_each(rows, model, model.residual[None].astype(np.float32))
    assert best[0] == pytest.approx(profile.log_p.min(), abs=2e-3)


@given(st.integers(0, 1000))
def test_a_further_signal_cannot_stand_in_for_the_qtl(seed):
    rng, n = np.random.default_rng(seed), 300
    rows = rng.standard_normal((8, n)) + 0.2 * rng.standard_normal((6, 8, n)).cumsum(axis=0)
    rows = (rows - rows.mean(axis=1, keepdims=True)).astype(np.float32)
    y = 0.2 * rng.standard_normal(8) @ rows[2] + rng.standard_normal(n)
    y *= np.sqrt(n) / np.linalg.norm(y)
    found, *_, further = Evidence(rows, 8, y, n, np.ones(6) / 6, None).layers(np.array([2]))
    assert abs(found.columns[2] @ further.given[0]) > 0.99
    np.testing.assert_allclose(further.columns @ further.given[0], 0, atol=1e-4)


@given(st.integers(0, 1000))
def test_best_pair_is_that_of_least_squares(seed):
    rng, n = np.random.default_rng(seed), 50
    rows, y = rng.standard_normal((3, 4, n), np.float32), rng.standard_normal(n)
    splits = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 1, 0, 1]], np.float32)
    columns, y = (splits @ rows).reshape(-1, n), y * np.sqrt(n) / np.linalg.norm(y)
    left = {
        pair: np.linalg.lstsq(columns[list(pair)].T, y)[1][0] for pair in combinations(range(9), 2)
    }
    first, second, _ = best_pair(rows.reshape(-1, n), splits, y, n)
    assert left[min(first, second), max(first, second)] == pytest.approx(min(left.values()), 1e-4)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=12))
def test_longest_ordered_run(values):
    lengths = []
    for index, value in enumerate(values):
        lengths.append(1 + max([0, *(lengths[i] for i in range(index) if values[i] <= value)]))
    kept = in_order(np.array(values))
    assert len(kept) == max(lengths)
    assert (np.diff(np.array(values)[kept]) >= 0).all() and (np.diff(kept) > 0).all()


@given(st.lists(st.floats(0, 50), min_size=1, max_size=30), st.sampled_from([0, 0.3]))
def test_grid_spans_the_markers_without_a_wide_gap(places, step):
    centimorgans = np.sort(places)
    grid = choose_grid(centimorgans, (1e6 * centimorgans).astype(int), step)
    assert grid.centimorgans[[0, -1]].tolist() == centimorgans[[0, -1]].tolist()
    assert (np.diff(grid.centimorgans) <= 1 + 1e-6).all()
    assert grid.weight.sum() == len(places)
