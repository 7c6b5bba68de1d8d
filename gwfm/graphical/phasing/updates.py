"""Blocked Gibbs updates of phase and missing calls, given a decomposable model.

A block is one person's whole window. A haplotype has probability prod_v P(v | parents of v), with
the population as a parent where the graph says so, and a pair has the product of its two. The
tables leave out the person being updated, who would otherwise vouch for their own phase:

    P(a | parents) = (n(a, parents) + PSEUDOCOUNT * frequency of a) / (n(parents) + PSEUDOCOUNT)

Only open calls take part, so homozygous ones cost nothing. A heterozygous call has one binary
"digit", which flips both of its alleles. A missing call, or any call when errors are allowed, has
one digit for each allele. Digits are summed out along a perfect ordering and then drawn back.
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints, Words
from gwfm.graphical.decomposable.chordal import Graph, families_of
from gwfm.graphical.decomposable.table import BitTable, tabulate
from gwfm.jit import bare_inner_kernel, bare_kernel
from gwfm.random_bits import next_uniform

MAX_LOCI = 8
PSEUDOCOUNT = 0.5
HETEROZYGOUS, MISSING = 1, 3
# A call that would make a larger table keeps its present value for one update.
_MAX_DIGITS = 10
# The cells of a person's two haplotypes travel in one integer.
_SECOND = 32
_FIRST = 2**_SECOND - 1


class Calls(NamedTuple):
    """What was observed. `codes` has two bits a person: the dosage, or MISSING.

    With `error` e > 0 a call has likelihood (1 - e) [alleles sum to it] + e / 4. With e = 0 only
    MISSING calls, and HETEROZYGOUS ones if `rephase` is set, are updated.
    """

    codes: Words
    population: Ints
    error: float
    rephase: bool


class _Model(NamedTuple):
    """Loci are numbered in perfect order, and column b of `family` is bit b of a cell's index."""

    plane: Ints
    is_open: Ints
    family: Ints
    size: Ints
    offset: Ints
    stride: Ints
    child_start: Ints
    children: Ints
    counts: Ints
    frequency: Floats


class _Person(NamedTuple):
    """Scratch space. A digit is numbered 4 * locus + the alleles that it flips (1, 2 or 3)."""

    open_loci: Ints
    own_digits: Ints
    n_digits: Ints
    digits: Ints
    start: Ints
    flips: Ints
    claimed_by: Ints
    claimed: Ints
    cells: Ints
    weights: Floats
    message: Floats


def update_phase(
    graph: Graph,
    table: BitTable,
    calls: Calls,
    low: int,
    high: int,
    reach: int,
    stream: Words | None,
) -> Floats:
    """Redraw the vertices from `low` to `high` in `table`, or maximise if `stream` is None.

    The graph has one hub, the population. Returns each person's log probability of their open
    calls and of the loci that depend on them.
    """
    model = _fit(graph, table, low, high, reach)
    count = len(model.plane)
    person = _Person(
        open_loci=np.zeros(count, np.int64),
        own_digits=np.zeros(count, np.int64),
        n_digits=np.zeros(count, np.int64),
        digits=np.zeros((count, _MAX_DIGITS + 2 * MAX_LOCI), np.int64),
        start=np.zeros(count, np.int64),
        flips=np.zeros(count, np.int64),
        claimed_by=np.full(count, -1),
        claimed=np.zeros(count, np.int64),
        cells=np.zeros(2**_MAX_DIGITS, np.int64),
        weights=np.empty(count * 2**_MAX_DIGITS),
        message=np.zeros(2**_MAX_DIGITS),
    )
    likelihood = np.zeros(table.rows // 2)
    draws = np.zeros(0, np.uint64) if stream is None else stream
    _update_people(table.planes, calls, model, person, draws, likelihood)
    return likelihood


def _fit(graph: Graph, table: BitTable, low: int, high: int, reach: int) -> _Model:
    first, last = max(low - reach, 1), min(high + reach, len(table.levels))
    families = families_of(graph, first, last)
    members, full_size = families.members[1:], families.size[1:]
    count = len(members)
    vertex = members[np.arange(count), full_size - 1]
    has_population = members[:, 0] == 0
    size = full_size - has_population
    place = np.zeros(last - first, np.int64)
    place[vertex - first] = np.arange(count)
    locus, bit = np.nonzero(np.arange(MAX_LOCI) < size[:, None])
    member = place[members[locus, full_size[locus] - 1 - bit] - first]
    family = np.zeros((count, MAX_LOCI), np.int64)
    family[locus, bit] = member
    by_member = np.argsort(member, kind="stable")
    cells = np.where(has_population, table.levels[0], 1) << size
    plane = table.first_plane[vertex]
    model = _Model(
        plane=plane,
        is_open=((low <= vertex) & (vertex < high)).astype(np.int64),
        family=family,
        size=size,
        offset=np.cumsum(cells) - cells,
        stride=has_population << size,
        child_start=np.searchsorted(member[by_member], np.arange(count + 1)),
        children=locus[by_member],
        counts=np.zeros(cells.sum(), np.int64),
        frequency=(np.bitwise_count(table.planes[plane]).sum(axis=1) + 0.5) / (table.rows + 1),
    )
    _count_families(table, members, full_size, model.offset, model.counts)
    return model


@bare_kernel
def _count_families(table: BitTable, members: Ints, size: Ints, offset: Ints, counts: Ints) -> None:
    for locus in range(len(size)):
        tabulate(table, members[locus], size[locus], counts[offset[locus] :])


@bare_inner_kernel
def _two_bits(words: Words, row: int, who: int) -> int:
    return int(np.int64(words[row, who >> 5]) >> 2 * (who & 31) & 3)


@bare_inner_kernel
def _call(planes: Words, calls: Calls, model: _Model, locus: int, who: int) -> int:
    return _two_bits(calls.codes, model.plane[locus] - (len(planes) - len(calls.codes)), who)


@bare_inner_kernel
def _move_counts(planes: Words, calls: Calls, model: _Model, locus: int, who: int, by: int) -> int:
    """Add `by` to the two cells of a family that hold this person, and return their indices."""
    cells = 0
    for bit in range(model.size[locus]):
        alleles = _two_bits(planes, model.plane[model.family[locus, bit]], who)
        cells |= ((alleles & 1) | (alleles >> 1 << _SECOND)) << bit
    base = model.offset[locus] + model.stride[locus] * calls.population[who]
    model.counts[base + (cells & _FIRST)] += by
    model.counts[base + (cells >> _SECOND)] += by
    return cells


@bare_inner_kernel
def _open_calls(planes: Words, calls: Calls, model: _Model, person: _Person, who: int) -> int:
    """Give each open call a table over its own digits and then its parents'."""
    count, used = 0, 0
    for locus in range(len(model.plane)):
        call = _call(planes, calls, model, locus, who)
        own = (
            2 if call == MISSING or calls.error > 0 else int(call == HETEROZYGOUS and calls.rephase)
        )
        if own == 0 or not model.is_open[locus]:
            continue
        person.digits[locus, 0], person.digits[locus, 1] = (
            4 * locus + (3 if own == 1 else 1),
            4 * locus + 2,
        )
        n_digits = own
        for bit in range(1, model.size[locus]):
            parent = model.family[locus, bit]
            for digit in range(person.own_digits[parent]):
                person.digits[locus, n_digits] = person.digits[parent, digit]
                n_digits += 1
        if n_digits <= _MAX_DIGITS:
            person.own_digits[locus], person.n_digits[locus] = own, n_digits
            person.open_loci[count], person.start[locus] = locus, used
            for entry in range(1 << n_digits):
                person.weights[used + entry] = 1.0
            count, used = count + 1, used + (1 << n_digits)
    return count


@bare_inner_kernel
def _absorb_family(
    planes: Words, calls: Calls, model: _Model, person: _Person, locus: int, child: int, who: int
) -> None:
    """Multiply the table of `locus` by P(child | its parents) for both haplotypes."""
    index, counts = person.cells, model.counts
    index[0] = _move_counts(planes, calls, model, child, who, -1)
    for place in range(person.n_digits[locus]):
        digit, change = person.digits[locus, place], 0
        for bit in range(model.size[child]):
            if model.family[child, bit] == digit >> 2:
                change = ((digit & 1) | ((digit >> 1 & 1) << _SECOND)) << bit
        for entry in range(1 << place):
            index[entry + (1 << place)] = index[entry] ^ change
    base = model.offset[child] + model.stride[child] * calls.population[who]
    prior = PSEUDOCOUNT * model.frequency[child]
    call = (
        _call(planes, calls, model, child, who) if calls.error > 0 and child == locus else MISSING
    )
    for entry in range(1 << person.n_digits[locus]):
        one, two = base + (index[entry] & _FIRST), base + (index[entry] >> _SECOND)
        weight = (
            (counts[one] + (prior if one & 1 else PSEUDOCOUNT - prior))
            * (counts[two] + (prior if two & 1 else PSEUDOCOUNT - prior))
            / (counts[one] + counts[one ^ 1] + PSEUDOCOUNT)
            / (counts[two] + counts[two ^ 1] + PSEUDOCOUNT)
        )
        if call != MISSING:
            weight *= (1 - calls.error) * ((one & 1) + (two & 1) == call) + calls.error / 4
        person.weights[person.start[locus] + entry] *= weight


@bare_inner_kernel
def _send_message(person: _Person, locus: int, maximise: bool) -> float:
    """Eliminate a call's digits into the table of its last open parent; return the scale."""
    own, index = person.own_digits[locus], person.cells
    entries, largest = 1 << (person.n_digits[locus] - own), 0.0
    for entry in range(entries):
        total = 0.0
        for choice in range(1 << own):
            weight = person.weights[person.start[locus] + (entry << own) + choice]
            total = (weight if weight > total else total) if maximise else total + weight
        person.message[entry] = total
        if total > largest:
            largest = total
    if entries > 1:
        parent = person.digits[locus, own] >> 2
        index[0] = 0
        for place in range(person.n_digits[parent]):
            change = 0
            for source in range(own, person.n_digits[locus]):
                if person.digits[locus, source] == person.digits[parent, place]:
                    change = 1 << (source - own)
            for entry in range(1 << place):
                index[entry + (1 << place)] = index[entry] ^ change
        for entry in range(1 << person.n_digits[parent]):
            person.weights[person.start[parent] + entry] *= person.message[index[entry]] / largest
    return largest


@bare_inner_kernel
def _choose(person: _Person, locus: int, stream: Words) -> int:
    """Which alleles of a call to flip, given its parents' flips. An empty stream maximises."""
    own, start = person.own_digits[locus], person.start[locus]
    for place in range(own, person.n_digits[locus]):
        digit = person.digits[locus, place]
        if person.flips[digit >> 2] & digit & 3:
            start += 1 << place
    best, total = 0, 0.0
    for choice in range(1 << own):
        weight = person.weights[start + choice]
        total += weight
        if len(stream) == 0:
            if weight > person.weights[start + best]:
                best = choice
        elif choice and next_uniform(stream) * total < weight:
            best = choice
    return 3 * best if own == 1 else best


@bare_kernel
def _update_people(
    planes: Words, calls: Calls, model: _Model, person: _Person, stream: Words, likelihood: Floats
) -> None:
    for who in range(len(likelihood)):
        n_open, n_claimed = _open_calls(planes, calls, model, person, who), 0
        for step in range(n_open - 1, -1, -1):
            locus = person.open_loci[step]
            # Going backwards, a family is first met at its last open member, whose table holds
            # the digits of all the others.
            for link in range(model.child_start[locus], model.child_start[locus + 1]):
                child = model.children[link]
                if person.claimed_by[child] != who:
                    person.claimed_by[child], person.claimed[n_claimed] = who, child
                    n_claimed += 1
                    _absorb_family(planes, calls, model, person, locus, child, who)
            likelihood[who] += math.log(_send_message(person, locus, len(stream) == 0))
        for step in range(n_open):
            locus = person.open_loci[step]
            person.flips[locus] = _choose(person, locus, stream)
            person.own_digits[locus] = 0
            planes[model.plane[locus], who >> 5] ^= np.uint64(person.flips[locus] << 2 * (who & 31))
        for step in range(n_claimed):
            _move_counts(planes, calls, model, person.claimed[step], who, 1)
