"""Chordal graphs, and the tests that keep them chordal (Giudici and Green 1999).

Vertices are numbered as in a `Table`: hubs, then loci. A hub can have any number of neighbours,
so edges to hubs are bits of a mask. Edges between loci are in short lists.
"""

from typing import NamedTuple

import numpy as np

from gwfm.arrays import Ints
from gwfm.graphical.decomposable.table import MAX_MEMBERS
from gwfm.jit import bare_inner_kernel, bare_kernel

MAX_HUBS = 62
MAX_DEGREE = 100


class Graph(NamedTuple):
    n_hubs: int
    hubs: Ints
    near: Ints
    degree: Ints
    marks: Ints
    last_mark: Ints
    queues: Ints


def make_graph(n_hubs: int, n_loci: int, edges: Ints) -> Graph:
    """`edges` is (edges, 2), each pair once. The caller sees to it that they are chordal."""
    size = n_hubs + n_loci
    graph = Graph(
        n_hubs=n_hubs,
        hubs=np.zeros(size, np.int64),
        near=np.zeros((size, min(MAX_DEGREE, size)), np.int32),
        degree=np.zeros(size, np.int64),
        marks=np.zeros(size, np.int64),
        last_mark=np.zeros(1, np.int64),
        queues=np.zeros((2, size), np.int64),
    )
    source, target = np.concatenate([edges, edges[:, ::-1]]).astype(np.int64).T
    to_hub = target < n_hubs
    np.bitwise_or.at(graph.hubs, source[to_hub], 1 << target[to_hub])
    between_loci = np.flatnonzero(~to_hub & (source >= n_hubs))
    between_loci = between_loci[np.argsort(source[between_loci], kind="stable")]
    source, target = source[between_loci], target[between_loci]
    graph.degree[:] = np.bincount(source, minlength=size)
    graph.near[source, np.arange(len(source)) - np.searchsorted(source, source)] = target
    return graph


def edges_of(graph: Graph) -> Ints:
    """(edges, 2), sorted, with the lower vertex first."""
    vertex, hub = np.nonzero(graph.hubs[:, None] >> np.arange(graph.n_hubs) & 1)
    locus, slot = np.nonzero(np.arange(graph.near.shape[1]) < graph.degree[:, None])
    pairs = np.column_stack([np.r_[hub, locus], np.r_[vertex, graph.near[locus, slot]]])
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    return pairs[np.lexsort((pairs[:, 1], pairs[:, 0]))]


@bare_inner_kernel
def adjacent(graph: Graph, x: int, y: int) -> bool:
    if x < graph.n_hubs:
        return bool(graph.hubs[y] >> x & 1 == 1)
    if y < graph.n_hubs:
        return bool(graph.hubs[x] >> y & 1 == 1)
    found = False
    for slot in range(graph.degree[x]):
        found |= graph.near[x, slot] == y
    return found


@bare_inner_kernel
def _toggle_end(graph: Graph, x: int, y: int) -> None:
    if y < graph.n_hubs:
        graph.hubs[x] ^= 1 << y
    elif x >= graph.n_hubs:
        for slot in range(graph.degree[x]):
            if graph.near[x, slot] == y:
                graph.degree[x] -= 1
                graph.near[x, slot] = graph.near[x, graph.degree[x]]
                return
        graph.near[x, graph.degree[x]] = y
        graph.degree[x] += 1


@bare_inner_kernel
def toggle(graph: Graph, x: int, y: int) -> None:
    _toggle_end(graph, x, y)
    _toggle_end(graph, y, x)


@bare_inner_kernel
def common_neighbours(graph: Graph, x: int, y: int, members: Ints) -> int:
    """List the common neighbours of x < y, hubs first. Returns -1 if no clique can hold them."""
    size = 0
    shared, hub = graph.hubs[x] & graph.hubs[y], 0
    while shared:
        if shared & 1:
            members[size] = hub
            size += 1
        shared, hub = shared >> 1, hub + 1
    both_hubs = y < graph.n_hubs
    for slot in range(len(graph.hubs) - graph.n_hubs if both_hubs else graph.degree[y]):
        locus = graph.n_hubs + slot if both_hubs else graph.near[y, slot]
        if adjacent(graph, x, locus) and (not both_hubs or adjacent(graph, y, locus)):
            if size > MAX_MEMBERS:
                break
            members[size] = locus
            size += 1
    return size if size + 2 <= MAX_MEMBERS else -1


@bare_inner_kernel
def is_complete(graph: Graph, members: Ints, size: int) -> bool:
    """An edge can be removed if and only if the common neighbours of its ends are complete."""
    for second in range(1, size):
        for first in range(second):
            if not adjacent(graph, members[first], members[second]):
                return False
    return True


@bare_kernel
def separates(graph: Graph, x: int, y: int, members: Ints, size: int) -> bool:
    """An edge can be added if and only if the common neighbours of its ends separate them.

    Searches from both ends at once, over the whole graph. A shortest path that avoids the common
    neighbours closes a cycle with each of them, so in a chordal graph all its vertices are
    adjacent to each of them: the search need not leave the last one's neighbours.
    """
    marks, queues, n_hubs = graph.marks, graph.queues, graph.n_hubs
    graph.last_mark[0] += 3
    base = graph.last_mark[0]
    for member in range(size):
        marks[members[member]] = base + 2
    marks[x], marks[y] = base, base + 1
    queues[0, 0], queues[1, 0] = x, y
    side, head, tail, other_head, other_tail = 0, 0, 1, 0, 1
    while head < tail:
        # A hub's neighbours are found by a scan of all loci, so hubs wait while the other side can.
        if queues[1 - side, other_head] >= n_hubs or queues[side, head] < n_hubs:
            side, head, tail, other_head, other_tail = 1 - side, other_head, other_tail, head, tail
        vertex = queues[side, head]
        head += 1
        is_hub = vertex < n_hubs
        for slot in range(len(marks) if is_hub else n_hubs + graph.degree[vertex]):
            if is_hub or slot < n_hubs:
                found = slot
                if not adjacent(graph, vertex, found):
                    continue
            else:
                found = graph.near[vertex, slot - n_hubs]
            if marks[found] == base + 1 - side:
                return False
            if marks[found] < base and (size == 0 or adjacent(graph, members[size - 1], found)):
                marks[found] = base + side
                queues[side, tail] = found
                tail += 1
    return True


class Families(NamedTuple):
    """A perfect ordering: the earlier neighbours ("parents") of each vertex are complete.

    Row j of `members` lists the parents of the jth vertex in that order, then the vertex itself.
    """

    members: Ints
    size: Ints


def families_of(graph: Graph, low: int, high: int) -> Families:
    """Order the hubs and the vertices from `low` to `high`, starting with the first hub."""
    count = graph.n_hubs + high - low
    families = Families(np.zeros((count, MAX_MEMBERS), np.int64), np.zeros(count, np.int64))
    vertices = np.concatenate([np.arange(graph.n_hubs), np.arange(low, high)])
    _maximum_cardinality_search(
        graph, vertices, families, np.zeros((count + 1, 1 + MAX_MEMBERS), np.int64)
    )
    return families


@bare_kernel
def _maximum_cardinality_search(
    graph: Graph, vertices: Ints, families: Families, parents: Ints
) -> None:
    """Tarjan and Yannakakis (1984). `parents` holds each vertex's count of parents, then them."""
    n_hubs, count = graph.n_hubs, len(vertices)
    shift = vertices[count - 1] - (count - 1)
    first_open = 0
    for step in range(count):
        while parents[first_open, 0] < 0:
            first_open += 1
        best = first_open
        for index in range(first_open, count):
            if parents[index, 0] > parents[best, 0]:
                best = index
        vertex, size = vertices[best], parents[best, 0]
        for member in range(size):
            families.members[step, member] = parents[best, 1 + member]
        families.members[step, size] = vertex
        families.size[step] = size + 1
        parents[best, 0] = -1
        is_hub = vertex < n_hubs
        for slot in range(count if is_hub else n_hubs + graph.degree[vertex]):
            if is_hub or slot < n_hubs:
                index = slot
                if not adjacent(graph, vertex, vertices[index]):
                    continue
            else:
                index = graph.near[vertex, slot - n_hubs] - shift
                if index < n_hubs or index >= count:
                    continue
            if parents[index, 0] >= 0:
                parents[index, 0] += 1
                parents[index, parents[index, 0]] = vertex
