import numpy as np
import pytest

from gwfm.graphical.decomposable.annealing import NO_EDGES
from gwfm.graphical.decomposable.chordal import families_of, make_graph
from gwfm.graphical.decomposable.search import make_search, propose
from gwfm.graphical.decomposable.table import unpack
from gwfm.graphical.phasing.updates import PSEUDOCOUNT, Calls, update_phase
from gwfm.graphical.phasing.walking import (
    WindowWalk,
    encode_calls,
    keep_known_phase,
    phase_chromosome,
    random_phase,
)
from tests.graphical.test_search import linked_columns, table_of
from tests.reference import graphical as naive

CASES = [([1, 1, 1, 1, 1, 1, 1, 1], 0.0), ([1, 3, 1, 1, 3, 1], 0.0), ([1, 0, 3, 2, 1], 0.05)]
WITH_FIXED_CALLS = ([1, 0, 1, 2, 3, 0, 1, 1], 0.0)


class FirstPerson:
    """A small model in which the first person has the given calls."""

    def __init__(self, own_calls, error, seed):
        rng, self.n_loci = np.random.default_rng(seed), len(own_calls)
        population = rng.integers(2, size=40)
        columns = np.vstack([np.repeat(population, 2), linked_columns(rng, [], self.n_loci, 80)])
        own = np.array(own_calls)
        columns[1:, 0], columns[1:, 1] = (own == 1) | (own == 2), own == 2
        dosage = 1.0 * columns[1:, ::2] + columns[1:, 1::2]
        dosage[own == 3, 0] = np.nan
        self.table, self.graph = table_of(columns, 1), make_graph(1, self.n_loci, NO_EDGES)
        self.search = make_search(self.table, 0.05, 3, rng, max_loci=4)
        propose(self.graph, self.table, self.search, 1, self.n_loci + 1, 3000, 3.0)
        self.calls, self.start = (
            Calls(encode_calls(dosage), population, error, True),
            self.table.planes.copy(),
        )
        ordering = zip(*families_of(self.graph, 1, self.n_loci + 1), strict=True)
        families = [members[:size].tolist() for members, size in ordering][1:]
        self.weights = naive.haplotype_pairs(columns, families, own, error, PSEUDOCOUNT)

    def update(self, stream):
        self.table.planes[:] = self.start
        end = self.n_loci + 1
        likelihood = update_phase(self.graph, self.table, self.calls, 1, end, 3, stream)[0]
        pair = 2 ** np.arange(self.n_loci)[::-1] @ unpack(self.table.planes[1:], 2)
        return tuple(pair), likelihood


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("calls", "error"), CASES)
def test_likelihood_equals_the_sum_over_all_pairs(calls, error, seed):
    person = FirstPerson(calls, error, seed)
    assert person.update(person.search.stream)[1] == pytest.approx(np.log(person.weights.sum()))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("calls", "error"), [*CASES, WITH_FIXED_CALLS])
def test_maximising_finds_the_best_pair(calls, error, seed):
    person = FirstPerson(calls, error, seed)
    assert person.weights[person.update(None)[0]] == pytest.approx(
        person.weights.max(), rel=1e-9, abs=0
    )


@pytest.mark.parametrize(("calls", "error"), [*CASES[1:], WITH_FIXED_CALLS])
def test_draws_follow_the_enumerated_distribution(calls, error):
    person, draws = FirstPerson(calls, error, 5), 2000
    observed = np.zeros_like(person.weights)
    for _ in range(draws):
        observed[person.update(person.search.stream)[0]] += 1
    expected = draws * person.weights / person.weights.sum()
    assert observed[expected == 0].sum() == 0
    large = expected >= 5
    cells = [np.append(each[large], each[~large].sum() + 1) for each in (observed, expected)]
    df = large.sum()
    assert df >= 8
    assert ((cells[0] - cells[1]) ** 2 / cells[1]).sum() < df + 4 * np.sqrt(2 * df)


def founder_haplotypes(rng, n_loci=150, n_people=120):
    """(loci, people, 2), copied from five founders with a switch every 50 loci or so."""
    founders = rng.integers(2, size=(5, n_loci))
    segment = np.cumsum(rng.random((n_loci, 2 * n_people)) < 0.02, axis=0)
    source = np.take_along_axis(rng.integers(5, size=(30, 2 * n_people)), segment, axis=0)
    return (
        founders[source, np.arange(n_loci)[:, None]].reshape(n_loci, n_people, 2).astype(np.uint8)
    )


def phased(dosage, rng, state=None, **walk):
    state = state or (encode_calls(dosage), random_phase(dosage, rng))
    population = np.arange(dosage.shape[1]) % 2
    settings = WindowWalk(window=60, sweeps=15, cold_sweeps=2, proposals=30, **walk)
    result = phase_chromosome(*state, population, settings, rng)
    return result, unpack(result.likeliest, 2 * dosage.shape[1]).reshape(*dosage.shape, 2)


def test_the_walk_recovers_phase_and_missing_calls():
    rng = np.random.default_rng(1)
    truth = founder_haplotypes(rng)
    dosage = truth.sum(axis=2).astype(np.float32)
    hidden = rng.random(dosage.shape) < 0.05
    hidden[:, 0] = True
    result, found = phased(np.where(hidden, np.nan, dosage), rng)
    assert (found.sum(axis=2) == dosage)[~hidden].all()
    assert (unpack(result.drawn, 240).reshape(found.shape) == found)[~hidden].all()
    assert (found.sum(axis=2) == dosage)[:, 1:][hidden[:, 1:]].mean() > 0.9
    heterozygous = ((dosage == 1) & ~hidden).T
    flipped = [
        own[flags] for own, flags in zip((found ^ truth)[..., 0].T, heterozygous, strict=True)
    ]
    assert np.concatenate([np.diff(each) != 0 for each in flipped]).mean() < 0.06
    assert naive.is_chordal(151, result.edges.tolist())
    assert all(x == 0 or y - x <= 15 for x, y in result.edges.tolist())


def test_doubted_calls_are_counted_and_put_back():
    rng = np.random.default_rng(2)
    dosage = founder_haplotypes(rng, 60, 80).sum(axis=2).astype(np.float32)
    wrong = rng.random(dosage.shape) < 0.01
    dosage[wrong] = (dosage[wrong] + 1) % 3
    result, found = phased(dosage, rng, error=0.02)
    assert (found.sum(axis=2) == dosage).all()
    assert 0.3 * wrong.sum() < result.doubted_calls < 2 * wrong.sum()


def test_known_phase_is_kept_and_the_rest_is_inferred():
    rng = np.random.default_rng(3)
    truth = founder_haplotypes(rng)
    dosage = truth.sum(axis=2).astype(np.float32)
    known = (rng.random(dosage.shape) < 0.8) & (dosage == 1)
    start = encode_calls(dosage), random_phase(dosage, rng)
    state = keep_known_phase(*start, truth[..., 0] * known, known.astype(np.uint8))
    found = phased(dosage, rng, state)[1]
    assert (found == truth)[known].all()
    assert (found == truth)[(dosage == 1) & ~known].mean() > 0.95
