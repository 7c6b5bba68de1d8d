"""Metropolis search over decomposable models for the highest penalised likelihood.

For a set A of variables with cell counts n_a over N rows and k_v levels,

    s(A)  = sum_a n_a log(n_a / N) - alpha (prod_v k_v - 1),    alpha = penalty log(N) / 2
    IC(G) = sum over cliques of s - sum over separators of s    (Abel and Thomas 2011, Eq. 2)

A penalty of 1 gives BIC. Toggles are symmetric and an illegal one counts as rejected, so at
temperature t the chain's stationary distribution is proportional to exp(IC / t).
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints, Words
from gwfm.graphical.decomposable.chordal import (
    MAX_HUBS,
    Graph,
    adjacent,
    common_neighbours,
    is_complete,
    separates,
    toggle,
)
from gwfm.graphical.decomposable.table import MAX_CELLS, MAX_MEMBERS, BitTable, tabulate
from gwfm.jit import bare_inner_kernel, bare_kernel
from gwfm.random_bits import new_stream, next_uniform, scramble

SWAP_SHARE = 0.2
_CACHE_SIZE = 2**16
# Rounding must not let the greedy pass add and remove one edge for ever.
_LEAST_GAIN = 1e-7


class SearchState(NamedTuple):
    """The rules of a search, and its scratch space."""

    alpha: float
    reach: int
    max_loci: int
    stream: Words
    members: Ints
    counts: Ints
    entropy: Floats
    salt: Words
    cached_keys: Words
    cached_values: Floats


def make_search(
    table: BitTable,
    penalty: float,
    reach: int,
    rng: np.random.Generator,
    max_loci: int = MAX_MEMBERS,
) -> SearchState:
    """Edges may join loci up to `reach` apart, and a clique may hold `max_loci` loci."""
    return SearchState(
        alpha=penalty * math.log(table.rows) / 2,
        reach=reach,
        max_loci=max_loci,
        stream=new_stream(rng),
        members=np.zeros(MAX_HUBS + MAX_MEMBERS, np.int64),
        counts=np.zeros(MAX_CELLS, np.int64),
        entropy=np.zeros(len(table.levels)),
        salt=new_stream(rng),
        cached_keys=np.zeros(_CACHE_SIZE, np.uint64),
        cached_values=np.zeros(_CACHE_SIZE),
    )


@bare_inner_kernel
def _information(table: BitTable, search: SearchState, x: int, y: int, size: int) -> float:
    """N I(x; y | S), for S = `search.members[:size]`."""
    members, counts, x_log_x = search.members, search.counts, table.x_log_x
    key = scramble(search.salt[0] + np.uint64((x << 32) + y))
    for member in range(size):
        key += scramble(search.salt[0] - np.uint64(members[member] + 1))
    slot = key & np.uint64(_CACHE_SIZE - 1)
    if search.cached_keys[slot] == key:
        return float(search.cached_values[slot])
    members[size], members[size + 1] = x, y
    x_levels, y_levels = table.levels[x], table.levels[y]
    total = 0.0
    for start in range(0, tabulate(table, members, size + 2, counts), x_levels * y_levels):
        in_cell = 0
        for x_level in range(x_levels):
            margin = 0
            for y_level in range(y_levels):
                count = counts[start + x_level * y_levels + y_level]
                margin += count
                total += x_log_x[count]
            in_cell += margin
            total -= x_log_x[margin]
        for y_level in range(y_levels):
            margin = 0
            for x_level in range(x_levels):
                margin += counts[start + x_level * y_levels + y_level]
            total -= x_log_x[margin]
        total += x_log_x[in_cell]
    search.cached_keys[slot], search.cached_values[slot] = key, total
    return total


@bare_kernel
def toggle_gain(
    graph: Graph, table: BitTable, search: SearchState, x: int, y: int, need: float
) -> float:
    """The change in IC from toggling x-y, or -inf if that is illegal or gains less than `need`.

    With S the common neighbours, adding gains N I(x; y | S) - alpha (k_x - 1)(k_y - 1) prod_S k_v.
    The cheap reasons to reject are tried first.
    """
    if x > y:
        x, y = y, x
    members, levels = search.members, table.levels
    size = common_neighbours(graph, x, y, members)
    if size < 0 or levels[x] == 1 or levels[y] == 1:
        return -math.inf
    cells, loci = 1.0, (x >= graph.n_hubs) + (y >= graph.n_hubs)
    for member in range(size):
        cells *= levels[members[member]]
        loci += members[member] >= graph.n_hubs
    if cells * levels[x] * levels[y] > MAX_CELLS:
        return -math.inf
    cost = search.alpha * (levels[x] - 1) * (levels[y] - 1) * cells
    present = adjacent(graph, x, y)
    if present:
        if not is_complete(graph, members, size):
            return -math.inf
    else:
        room = graph.near.shape[1]
        full = x >= graph.n_hubs and (graph.degree[x] == room or graph.degree[y] == room)
        # Two variables share no more information than either has.
        hopeless = search.entropy[x] - cost < need or search.entropy[y] - cost < need
        if full or hopeless or loci > search.max_loci:
            return -math.inf
    gain = _information(table, search, x, y, size) - cost
    if present:
        gain = -gain
    if gain < need or not (present or separates(graph, x, y, members, size)):
        return -math.inf
    return float(gain)


@bare_inner_kernel
def _forget(graph: Graph, table: BitTable, search: SearchState, low: int, high: int) -> None:
    """Drop what was computed from the rows, which phasing may have changed since."""
    search.salt[0] = scramble(search.salt[0] + np.uint64(1))
    for index in range(graph.n_hubs + high - low):
        vertex = index if index < graph.n_hubs else low + index - graph.n_hubs
        search.members[0] = vertex
        entropy = table.x_log_x[table.rows] + _LEAST_GAIN
        for level in range(tabulate(table, search.members, 1, search.counts)):
            entropy -= table.x_log_x[search.counts[level]]
        search.entropy[vertex] = entropy


@bare_inner_kernel
def _partner(graph: Graph, x: int, slot: int, high: int) -> int:
    """Each permitted pair is one (x, slot): a lower hub, or a later locus. Otherwise -1."""
    if slot < graph.n_hubs:
        return slot if slot < x else -1
    y = x + 1 + slot - graph.n_hubs
    return y if x >= graph.n_hubs and y < high else -1


@bare_inner_kernel
def _needed_gain(stream: Words, temperature: float, hastings: float) -> float:
    """Drawing the acceptance threshold first lets most proposals be rejected uncounted."""
    if temperature == 0:
        return _LEAST_GAIN
    return temperature * math.log((1 - next_uniform(stream)) / hastings)


@bare_inner_kernel
def _swap(
    graph: Graph,
    table: BitTable,
    search: SearchState,
    x: int,
    low: int,
    high: int,
    temperature: float,
) -> float:
    """Try to exchange one neighbour of the locus x for another, and return the gain.

    Single toggles cannot move a locus from its LD partner or the population to an outcome without
    first losing the old edge's whole score. Half the new neighbours are hubs, and a Hastings ratio
    corrects for that.
    """
    n_hubs, span = graph.n_hubs, 2 * search.reach + 1
    choices = graph.degree[x]
    for hub in range(n_hubs):
        choices += graph.hubs[x] >> hub & 1
    if choices == 0:
        return 0.0
    pick = int(next_uniform(search.stream) * choices) - graph.degree[x]
    old = graph.near[x, pick + graph.degree[x]] if pick < 0 else -1
    while pick >= 0:
        old += 1
        pick -= graph.hubs[x] >> old & 1
    to_hub = n_hubs > 0 and next_uniform(search.stream) < 0.5
    slot = int(next_uniform(search.stream) * (n_hubs if to_hub else span))
    new = slot if to_hub else x + slot - search.reach
    old_permitted = old < n_hubs or (low <= old < high and abs(old - x) <= search.reach)
    new_permitted = to_hub or (low <= new < high and new != x)
    if not old_permitted or not new_permitted or adjacent(graph, x, new):
        return 0.0
    hastings = (n_hubs if to_hub else span) / (n_hubs if old < n_hubs else span)
    need = _needed_gain(search.stream, temperature, hastings)
    removal = toggle_gain(graph, table, search, x, old, need - search.entropy[x])
    if removal == -math.inf:
        return 0.0
    toggle(graph, x, old)
    addition = toggle_gain(graph, table, search, x, new, need - removal)
    toggle(graph, x, old if addition == -math.inf else new)
    return 0.0 if addition == -math.inf else removal + addition


@bare_kernel
def propose(
    graph: Graph,
    table: BitTable,
    search: SearchState,
    low: int,
    high: int,
    count: int,
    temperature: float,
) -> float:
    """Make `count` proposals among the hubs and the loci from `low` to `high`; return the gain.

    A proposal is accepted with probability min(1, exp(gain / temperature)) (the paper's Eq. 1).
    A `count` of 0 asks for one pass over every permitted pair in turn instead.
    """
    _forget(graph, table, search, low, high)
    n_hubs, stream = graph.n_hubs, search.stream
    vertices, slots = n_hubs + high - low, n_hubs + search.reach
    total = 0.0
    for step in range(count if count else vertices * slots):
        if count:
            x, slot = int(next_uniform(stream) * vertices), int(next_uniform(stream) * slots)
        else:
            x, slot = step // slots, step % slots
        if x >= n_hubs:
            x += low - n_hubs
        if count and x >= n_hubs and next_uniform(stream) < SWAP_SHARE:
            total += _swap(graph, table, search, x, low, high, temperature)
            continue
        y = _partner(graph, x, slot, high)
        if y >= 0:
            gain = toggle_gain(graph, table, search, x, y, _needed_gain(stream, temperature, 1.0))
            if gain > -math.inf:
                toggle(graph, x, y)
                total += gain
    return total
