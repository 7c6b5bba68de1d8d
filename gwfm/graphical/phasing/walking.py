"""Stage 1: a window walks along a chromosome, fitting the graph and the phase in turn."""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats, Ints, Words
from gwfm.graphical.decomposable.chordal import edges_of, make_graph
from gwfm.graphical.decomposable.search import make_search, propose
from gwfm.graphical.decomposable.table import EVEN_BITS, make_table, pack, spread
from gwfm.graphical.phasing.updates import HETEROZYGOUS, MAX_LOCI, MISSING, Calls, update_phase

_ONE = np.uint64(1)
_LAST_PASS_WINDOW = 4000
_LAST_PASSES = 2


@dataclass(frozen=True)
class WindowWalk:
    """`proposals` are for each locus of the window, in each sweep."""

    reach: int = 15
    penalty: float = 0.25
    window: int = 250
    sweeps: int = 50
    cold_sweeps: int = 5
    proposals: int = 200
    error: float = 0.0


@dataclass(frozen=True)
class Phased:
    """`likeliest` and `drawn` are (loci, words), and differ only at missing calls.

    Filling each missing call with its likeliest value would lower the allele's frequency among
    people with many missing calls, so tests of association use `drawn`.
    """

    likeliest: Words
    drawn: Words
    edges: Ints
    doubted_calls: int


def encode_calls(dosage: Floats) -> Words:
    """(loci, people) dosages, rounded, as the codes of `Calls`."""
    codes = np.where(np.isnan(dosage), MISSING, np.rint(dosage)).astype(np.uint8)
    return pack(np.stack([codes & 1, codes >> 1], axis=2).reshape(len(codes), 2 * dosage.shape[1]))


def random_phase(dosage: Floats, rng: np.random.Generator) -> Words:
    """Haplotypes that agree with the calls. Missing alleles are drawn at the locus's frequency."""
    calls = np.rint(dosage)
    locus, person = np.nonzero(np.isnan(calls))
    calls[locus, person] = 0
    observed = np.maximum(calls.shape[1] - np.bincount(locus, minlength=len(calls)), 1)
    calls[locus, person] = rng.binomial(2, (calls.sum(axis=1) / (2 * observed))[locus])
    codes = encode_calls(calls)
    return _agreeing_with(codes, rng.integers(2**64, size=codes.shape, dtype=np.uint64))


def keep_known_phase(
    codes: Words, haplotypes: Words, first_allele: Ints, known: Ints
) -> tuple[Words, Words]:
    """Codes and haplotypes with the heterozygous calls that are `known` (loci, people) settled."""
    both = np.repeat(known, 2, axis=1)
    settled: Words = pack(both) & spread(_has_code(codes, HETEROZYGOUS))
    given: Words = pack(
        np.stack([first_allele, 1 - first_allele], axis=2).reshape(both.shape) & both
    )
    merged: Words = np.bitwise_or(haplotypes & ~settled, given & settled, dtype=np.uint64)
    return codes & ~settled, merged


def _has_code(codes: Words, code: int) -> Words:
    """Flags in the even bits."""
    low, high = codes if code & 1 else ~codes, codes if code & 2 else ~codes
    return low & (high >> _ONE) & EVEN_BITS


def _agreeing_with(codes: Words, coins: Words) -> Words:
    heterozygous = _has_code(codes, HETEROZYGOUS)
    first = heterozygous & coins
    return np.asarray(spread(_has_code(codes, 2)) | first | ((heterozygous ^ first) << _ONE))


def _second_order_chain(n_loci: int, reach: int, populations: int) -> Ints:
    loci = np.arange(1, n_loci + 1)
    edges = [np.column_stack([loci[:-step], loci[step:]]) for step in (1, 2)[:reach]]
    if populations > 1:
        edges.append(np.column_stack([np.zeros_like(loci), loci]))
    return np.concatenate(edges)


def phase_chromosome(
    codes: Words, haplotypes: Words, population: Ints, walk: WindowWalk, rng: np.random.Generator
) -> Phased:
    """Fit the population-dependent model of one chromosome, starting from `haplotypes`.

    `population` (people,) holds levels from 0 upwards. In the edges it is vertex 0, and locus i is
    vertex i + 1. Observed calls always come back as they were given.
    """
    n_loci = len(codes)
    table = make_table([np.repeat(population, 2)], haplotypes, 2 * len(population))
    graph = make_graph(1, n_loci, _second_order_chain(n_loci, walk.reach, table.levels[0]))
    search = make_search(table, walk.penalty, walk.reach, rng, MAX_LOCI)
    calls = Calls(codes, population.astype(np.int64), walk.error, True)
    current = table.planes[table.levels[0] - 1 :]

    def sweep(start: int, count: int, temperature: float) -> None:
        low, high = max(start, 0) + 1, min(start + walk.window, n_loci) + 1
        for _ in range(count if low < high else 0):
            stream = search.stream if temperature else None
            if walk.error or (codes[low - 1 : high - 1] & EVEN_BITS).any():
                update_phase(graph, table, calls, low, high, walk.reach, stream)
            propose(graph, table, search, low, high, walk.proposals * (high - low), temperature)

    def whole_pass(observed: Calls, stream: Words | None) -> None:
        for low in range(1, n_loci + 1, _LAST_PASS_WINDOW - walk.window):
            high = min(low + _LAST_PASS_WINDOW, n_loci + 1)
            update_phase(graph, table, observed, low, high, walk.reach, stream)

    step = walk.window // 2
    for start in range(-walk.window, n_loci, step):
        sweep(start + step, walk.sweeps, 1.0)
        sweep(start, walk.cold_sweeps, 0.0)
    doubted = _restore_calls(current, codes) if walk.error else 0
    calls = calls._replace(error=0.0)
    for _ in range(_LAST_PASSES):
        whole_pass(calls, None)
    likeliest = current
    if _has_code(codes, MISSING).any():
        likeliest = current.copy()
        whole_pass(calls._replace(rephase=False), search.stream)
    return Phased(likeliest, current, edges_of(graph), doubted)


def _restore_calls(haplotypes: Words, codes: Words) -> int:
    """Put back the observed calls that the model took for errors, and count them."""
    first, second = haplotypes & EVEN_BITS, (haplotypes >> _ONE) & EVEN_BITS
    differs = codes ^ ((first ^ second) | ((first & second) << _ONE))
    changed = (differs | (differs >> _ONE)) & EVEN_BITS & ~_has_code(codes, MISSING)
    haplotypes ^= (haplotypes ^ _agreeing_with(codes, first)) & spread(changed)
    return int(np.bitwise_count(changed).sum())
