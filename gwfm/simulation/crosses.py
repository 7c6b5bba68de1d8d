"""Breeding a cross, and drawing the founders of one that has been genotyped."""

from dataclasses import replace

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.haplotypes.chains import (
    ALLELE_A,
    ALLELE_B,
    CALL_A,
    CALL_H,
    NO_CALL,
    UNKNOWN,
    Chain,
    chains,
)
from gwfm.haplotypes.cross_types import Breeding
from gwfm.haplotypes.hmm import Markers, posteriors

# The Diversity Outbred are kept as 175 pairs.
_BREEDERS, _LITTER = 350, 4
_SITES_ON_A_TREE = 20


def breed(breeding: Breeding, chromosomes: list[Floats], rng: np.random.Generator) -> list[Ints]:
    """Founders (2, sites, samples) on autosomes whose sites lie at the given centimorgans.

    An outbred stock is mated at random through its generations, so its samples are related.
    """
    if breeding.kind.is_inbred or breeding.kind.info != "generation":
        return [_from_model(breeding, own, rng) for own in chromosomes]
    first = 1 + (breeding.kind.name == "ail")
    info = np.tile(np.append(first, breeding.info[0, 1:]), (_BREEDERS, 1))
    start = replace(breeding, info=info, male=np.zeros(_BREEDERS, bool))
    matings = max(int(np.median(breeding.info[:, 0])) - first, 1)
    pedigree = [rng.permutation(_BREEDERS).reshape(2, -1).repeat(2, axis=1) for _ in range(matings)]
    litters = np.arange(len(breeding.male)) // _LITTER % (_BREEDERS // 2)
    pedigree[-1] = pedigree[-1][:, 2 * litters]
    bred = []
    for centimorgans in chromosomes:
        animals = _from_model(start, centimorgans, rng).transpose(2, 0, 1).copy()
        for parents in pedigree:
            animals = np.stack([_gametes(animals[own], centimorgans, rng) for own in parents], 1)
        bred.append(animals.transpose(1, 2, 0))
    return bred


def _gametes(parents: Ints, centimorgans: Floats, rng: np.random.Generator) -> Ints:
    """`parents` is (animals, 2, sites)."""
    counts = rng.poisson(np.ptp(centimorgans) / 100, len(parents))
    cuts = np.searchsorted(
        centimorgans, rng.uniform(centimorgans[0], centimorgans[-1], counts.sum())
    )
    switches = np.zeros((len(parents), len(centimorgans)), bool)
    switches[:, 0] = rng.random(len(parents)) < 0.5
    np.logical_xor.at(switches, (np.repeat(np.arange(len(parents)), counts), cuts), True)
    return np.where(np.logical_xor.accumulate(switches, axis=1), parents[:, 0], parents[:, 1])


def _from_model(breeding: Breeding, centimorgans: Floats, rng: np.random.Generator) -> Ints:
    (chain,) = chains(breeding, centimorgans, False, 0.0)
    first = _haplotypes(chain, rng)
    second = first if chain.fixed is None else np.full_like(first, chain.fixed)
    return np.array([first, _haplotypes(chain, rng) if chain.is_diploid else second])


def _haplotypes(chain: Chain, rng: np.random.Generator) -> Ints:
    shape = len(chain.stays) + 1, len(chain.samples)
    slots, is_drawn = np.zeros(shape, np.int8), np.zeros(shape, bool)
    is_drawn[0] = True
    for level in np.argsort(-chain.sizes).tolist():
        is_drawn[1:] |= rng.random(is_drawn[1:].shape) > chain.stays[:, chain.classes, level]
        draws = np.zeros(shape, np.int8)
        bounds = chain.prior.cumsum(axis=0)[:-1, np.nonzero(is_drawn)[1]]
        draws[is_drawn] = (rng.random(bounds.shape[1]) > bounds).sum(axis=0)
        latest = np.maximum.accumulate(is_drawn * np.arange(shape[0])[:, None], axis=0)
        size = int(chain.sizes[level])
        slots += np.take_along_axis(draws, latest, axis=0) % size - slots % size
    return np.take_along_axis(chain.slots, slots, axis=0).astype(np.int8)


def draw_founders(
    breeding: Breeding, markers: Markers, wanted: Ints, error: float, rng: np.random.Generator
) -> Ints:
    """(2, wanted, samples), each drawn from its own posterior."""
    drawn = np.empty((2, len(wanted), markers.calls.shape[1]), np.int8)
    for found in posteriors(breeding, markers, wanted, error):
        points = rng.random((len(wanted), 1, len(found.samples)))
        states = (points > found.probability[:, :-1].cumsum(axis=1)).sum(axis=1)
        drawn[:, :, found.samples] = found.pairs.T.astype(np.int8)[:, states]
    return drawn


def draw_splits(n_sites: int, n_founders: int, rng: np.random.Generator) -> Floats:
    """(sites, founders) of 0 and 1. Neighbouring sites lie on one random tree of the founders."""
    n_trees = -(-n_sites // _SITES_ON_A_TREE)
    trees, sites = np.arange(n_trees), np.arange(n_sites)
    # After each coalescence, the lineage that every founder is in.
    lineages = [np.tile(np.arange(n_founders), (n_trees, 1))]
    for count in range(n_founders, 2, -1):
        last = lineages[-1]
        gone = rng.integers(count, size=n_trees)[:, None]
        kept = (gone + rng.integers(1, count, size=(len(trees), 1))) % count
        joined = np.where(last == gone, kept, last)
        lineages.append(joined - (joined > gone))
    # The branches of the epoch with i lineages have a total length of 1 / (i - 1).
    lengths = 1 / np.arange(n_founders - 1, 0, -1)
    epochs = rng.choice(len(lengths), n_sites, p=lengths / lengths.sum())
    mutated = rng.integers(n_founders - epochs)[:, None]
    return np.asarray(np.array(lineages)[epochs, sites // _SITES_ON_A_TREE] == mutated, float)


def alleles_of(splits: Floats) -> Ints:
    return np.where(splits > 0.5, ALLELE_B, ALLELE_A).astype(np.int8)


def splits_of(alleles: Ints, rng: np.random.Generator) -> Floats:
    """A founder whose allele is unknown gets one at random."""
    guesses = rng.random(alleles.shape) < 0.5
    return np.where(alleles == UNKNOWN, guesses, alleles == ALLELE_B).astype(float)


def dosages_of(values: Floats, founders: Ints) -> Floats:
    """`values` (sites, founders) are those of one copy."""
    first, second = (np.take_along_axis(values, own, axis=1) for own in founders)
    return np.asarray(first + second, np.float32)


def genotype(dosages: Floats, error: float, missing: float, rng: np.random.Generator) -> Ints:
    """Calls, a share of which are wrong and a share missing."""
    calls = (CALL_A + dosages).astype(np.int8)
    luck = rng.random(calls.shape, np.float32)
    wrong = luck < error
    if (calls == CALL_H).any():
        calls[wrong] = CALL_A + (calls[wrong] - CALL_A + rng.integers(1, 3, wrong.sum())) % 3
    else:
        calls[wrong] = 2 * CALL_H - calls[wrong]
    calls[luck > 1 - missing] = NO_CALL
    return calls
