from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from gwfm.graphical.decomposable.annealing import NO_EDGES, Schedule, anneal
from gwfm.graphical.decomposable.chordal import edges_of, families_of, make_graph
from gwfm.graphical.decomposable.pruning import prune
from gwfm.graphical.decomposable.search import make_search, propose, toggle_gain
from gwfm.graphical.decomposable.table import make_table, pack, unpack
from gwfm.graphical.phasing.updates import Calls, update_phase
from gwfm.graphical.phasing.walking import encode_calls
from tests.reference import graphical as naive


def linked_columns(rng, hub_levels, n_loci, rows, copying=0.6):
    """Each variable copies a random earlier one on some rows."""
    columns = []
    for levels in (*hub_levels, *[2] * n_loci):
        column = rng.integers(levels, size=rows)
        if columns:
            source = columns[rng.integers(max(len(columns) - 4, 0), len(columns))]
            column = np.where(rng.random(rows) < copying, source % levels, column)
        columns.append(column)
    return np.array(columns)


def table_of(columns, n_hubs):
    return make_table(columns[:n_hubs], pack(columns[n_hubs:].astype(np.uint8)), columns.shape[1])


def as_array(edges):
    return np.array(sorted(edges), int).reshape(-1, 2)


def as_set(graph):
    return frozenset(map(tuple, edges_of(graph).tolist()))


@pytest.mark.parametrize(("size", "count"), [(2, 2), (3, 8), (4, 61), (5, 822), (6, 18154)])
def test_every_move_on_every_chordal_graph_gets_the_right_verdict(size, count):
    chordal = set(naive.chordal_graphs(size))
    assert len(chordal) == count
    rng = np.random.default_rng(size)
    tables = [table_of(linked_columns(rng, [2] * k, size - k, 40), k) for k in range(size + 1)]
    search = make_search(tables[0], 1.0, size, rng)
    for index, edges in enumerate(naive.chordal_graphs(size)):
        n_hubs = index % (size + 1)
        graph = make_graph(n_hubs, size - n_hubs, as_array(edges))
        for pair in combinations(range(size), 2):
            legal = toggle_gain(graph, tables[n_hubs], search, *pair, -np.inf) > -np.inf
            assert legal == (edges ^ {pair} in chordal), (edges, pair)


def test_random_moves_keep_the_running_intersection_and_the_window():
    rng = np.random.default_rng(1)
    table = table_of(linked_columns(rng, [3, 2], 40, 100), 2)
    graph, search = make_graph(2, 40, NO_EDGES), make_search(table, 0.05, 5, rng)
    for low in rng.integers(2, 30, 40).tolist():
        before = as_set(graph)
        propose(graph, table, search, low, low + 12, 2000, 3.0)
        edges = as_set(graph)
        assert all(v < 2 or low <= v < low + 12 for pair in edges ^ before for v in pair)
        assert all(x < 2 or y - x <= 5 for x, y in edges)
        assert naive.is_chordal(42, edges)
    seen, covered = [set()], set()
    for members, size in zip(*families_of(graph, 2, 42), strict=True):
        *parents, vertex = members[:size].tolist()
        assert any(set(parents) <= earlier for earlier in seen)
        seen.append({*parents, vertex})
        covered |= {tuple(sorted((parent, vertex))) for parent in parents}
    assert covered == edges
    assert len(edges) > 60


@pytest.mark.parametrize("seed", range(5))
def test_summed_gains_equal_the_fit_by_proportional_scaling(seed):
    rng = np.random.default_rng(seed)
    columns = linked_columns(rng, [4, 3], 4, 150)
    table = table_of(columns, 2)
    graph, search = make_graph(2, 4, NO_EDGES), make_search(table, 0.3, 4, rng)
    total = naive.criterion(columns, [], search.alpha)
    total += propose(graph, table, search, 2, 6, 3000, 4.0)
    counts, fit = naive.fitted_by_scaling(columns, edges_of(graph))
    likelihood = counts[counts > 0] @ np.log(fit[counts > 0] / 150)
    df = naive.free_parameters(counts.shape, edges_of(graph))
    assert search.alpha == pytest.approx(0.3 * np.log(150) / 2)
    assert total == pytest.approx(likelihood - search.alpha * df)


def test_no_score_outlives_a_phase_update():
    rng = np.random.default_rng(2)
    population = rng.integers(2, size=60)
    columns = np.vstack([np.repeat(population, 2), linked_columns(rng, [], 12, 120, 0.8)])
    table = table_of(columns, 1)
    graph, search = make_graph(1, 12, NO_EDGES), make_search(table, 0.25, 12, rng)
    calls = Calls(encode_calls(1.0 * columns[1:, ::2] + columns[1:, 1::2]), population, 0.0, True)
    for _ in range(3):
        update_phase(graph, table, calls, 1, 13, 12, search.stream)
        assert (unpack(table.planes, 120) != columns).any()
        columns = unpack(table.planes, 120).astype(int)
        before = naive.criterion(columns, edges_of(graph), search.alpha)
        gain = propose(graph, table, search, 1, 13, 5000, 1.0)
        assert before + gain == pytest.approx(
            naive.criterion(columns, edges_of(graph), search.alpha)
        )


@pytest.mark.parametrize("temperature", [1.0, 1e12])
def test_visits_follow_the_exponential_of_the_score(temperature):
    rng = np.random.default_rng(3)
    columns = linked_columns(rng, [3], 3, 30, copying=0.3)
    table = table_of(columns, 1)
    graph, search = make_graph(1, 3, NO_EDGES), make_search(table, 0.3, 2, rng)
    graphs = naive.chordal_graphs(4)
    scores = np.array([naive.criterion(columns, edges, search.alpha) for edges in graphs])
    expected = np.exp((scores - scores.max()) / temperature)
    expected *= 6000 / expected.sum()
    visits = Counter()
    for _ in range(6000):
        propose(graph, table, search, 1, 4, 300, temperature)
        visits[as_set(graph)] += 1
    observed = np.array([visits[edges] for edges in graphs])
    assert observed.sum() == 6000
    # 100 is the 0.999 quantile of chi-squared on 60 degrees of freedom.
    assert ((observed - expected) ** 2 / np.maximum(expected, 3)).sum() < 100


@pytest.mark.parametrize("seed", range(4))
def test_annealing_finds_the_enumerated_optimum(seed):
    rng = np.random.default_rng(seed)
    columns = linked_columns(rng, [3, 2], 3, 120, copying=0.4)
    columns[4] = np.where(rng.random(120) < 0.7, columns[2] | columns[1], columns[4])
    alpha = 0.5 * np.log(120) / 2
    best = max(naive.criterion(columns, edges, alpha) for edges in naive.chordal_graphs(5))
    found = anneal(
        table_of(columns, 2), 2, NO_EDGES, rng, penalty=0.5, schedule=Schedule(rounds=10)
    )
    assert naive.criterion(columns, found, alpha) == pytest.approx(best)


def test_an_oversized_table_is_refused_before_it_is_counted():
    rng = np.random.default_rng(4)
    table = table_of(linked_columns(rng, [50, 50, 50], 1, 2000), 3)
    graph = make_graph(3, 1, as_array([(0, 1), (0, 2)]))
    assert toggle_gain(graph, table, make_search(table, 1.0, 1, rng), 1, 2, -np.inf) == -np.inf


@pytest.mark.parametrize(("steps", "kept"), [(1, [0]), (2, [0, 1]), (3, [0, 1, 2])])
def test_pruning_counts_edges_and_avoids_the_population(steps, kept):
    chain = [(1, 2), (2, 3), (3, 4), (4, 5)]
    through_population = [(0, 1), (0, 2), (0, 6)]
    loci, edges = prune(as_array(chain + through_population), 2, 5, steps)
    assert loci.tolist() == kept
    assert set(map(tuple, edges.tolist())) == {*chain[:steps], (0, 1), (0, 2)}
