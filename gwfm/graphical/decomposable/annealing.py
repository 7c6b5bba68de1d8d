"""The best decomposable model of fixed rows, by simulated annealing."""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Ints
from gwfm.graphical.decomposable.chordal import Graph, edges_of, make_graph
from gwfm.graphical.decomposable.search import SearchState, make_search, propose
from gwfm.graphical.decomposable.table import BitTable

NO_EDGES = np.zeros((0, 2), np.int64)
# Proposals are made a stretch at a time, so that the scores of its pairs stay in the cache.
_STRETCH = 250
_HUB_PROPOSALS = 200
_LEAST_REACH = 50


@dataclass(frozen=True)
class Schedule:
    """Each round runs at temperature 1, then at 0, and ends when no single edge gains.

    Time grows with the pairs, so beyond `most_pairs` "every pair" means the nearest ones.
    """

    per_pair: int = 10
    at_least: int = 20_000
    rounds: int = 1
    most_pairs: int = 4_000_000


def anneal(
    table: BitTable,
    n_hubs: int,
    start: Ints,
    rng: np.random.Generator,
    *,
    penalty: float,
    schedule: Schedule,
    reach: int | None = None,
) -> Ints:
    """The edges of the best graph that any round ends on. A `reach` of None permits every pair."""
    size = len(table.levels)
    n_loci = size - n_hubs
    graph = make_graph(n_hubs, n_loci, start)
    reach = reach or max(schedule.most_pairs // max(n_loci, 1), _LEAST_REACH)
    search = make_search(table, penalty, min(reach, max(n_loci - 1, 0)), rng)
    width = max(_STRETCH, 4 * search.reach)
    lows = range(n_hubs, max(size - search.reach, n_hubs + 1), width - search.reach)
    stretches = [(low, min(low + width, size)) for low in lows]
    # Hubs are joined first: once chance edges link two of them through loci, their own edge
    # would close a chordless cycle.
    score = _round(graph, table, search, [(n_hubs, n_hubs)], Schedule(_HUB_PROPOSALS, 1))
    best_score, best = -np.inf, start
    for _ in range(schedule.rounds):
        score += _round(graph, table, search, stretches, schedule)
        if score > best_score:
            best_score, best = score, edges_of(graph)
    return best


def _round(
    graph: Graph,
    table: BitTable,
    search: SearchState,
    stretches: list[tuple[int, int]],
    schedule: Schedule,
) -> float:
    total = 0.0
    for temperature in (1.0, 0.0):
        for low, high in stretches:
            pairs = (graph.n_hubs + high - low) * (graph.n_hubs + search.reach)
            count = max(schedule.per_pair * pairs, schedule.at_least // len(stretches), 1)
            total += propose(graph, table, search, low, high, count, temperature)
    while stretches:
        gains = [propose(graph, table, search, low, high, 0, 0.0) for low, high in stretches]
        stretches = [ends for ends, gain in zip(stretches, gains, strict=True) if gain > 0]
        total += sum(gains)
    return total
