"""The posterior of each sample's founders along a chromosome, by the forward-backward algorithm.

Every chain is reversible, so the backward pass is a forward pass from the other end. Samples are
the innermost axis of every array, which lets the processor take several at once.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.haplotypes.chains import UNKNOWN, Chain, chains
from gwfm.haplotypes.cross_types import Breeding
from gwfm.jit import bare_inner_kernel, bare_kernel

_SAMPLES_AT_ONCE = 64
_MOST_VALUES = 1 << 23


@dataclass(frozen=True)
class Markers:
    """A chromosome in map order: `calls` (markers, samples), `alleles` (markers, founders).

    A position that is no marker has no calls.
    """

    centimorgans: Floats
    calls: Ints
    alleles: Ints
    is_x: bool


@dataclass(frozen=True)
class Posterior:
    """For some `samples`: `probability` (positions, states, samples) of each of the `pairs`.

    A pair is two founders, the lower first. `log_likelihood` is that of each sample's calls.
    """

    samples: Ints
    pairs: Ints
    probability: Floats
    is_hemizygous: bool
    log_likelihood: Floats


class _Batch(NamedTuple):
    """`calls` and `prior` are those of a few samples. The last five arrays are scratch space."""

    calls: Ints
    alleles: Ints
    stays: Floats
    classes: Ints
    sizes: Ints
    slots: Ints
    prior: Floats
    emissions: Floats
    state: Floats
    sums: Floats
    chances: Floats
    stay: Floats
    total: Floats


def posteriors(
    breeding: Breeding, markers: Markers, wanted: Ints, error: float
) -> Iterator[Posterior]:
    """At the ascending rows `wanted`, a few samples at a time."""
    places = np.full(len(markers.centimorgans), -1)
    places[wanted] = np.arange(len(wanted))
    for chain in chains(breeding, markers.centimorgans, markers.is_x, error):
        pairs = _pairs(chain, breeding.n_founders)
        most = np.clip(_MOST_VALUES // (len(pairs) * max(len(wanted), 1)), 8, _SAMPLES_AT_ONCE)
        for own in np.array_split(np.arange(len(chain.samples)), -(-len(chain.samples) // most)):
            batch = _batch(chain, own, markers, len(pairs))
            joint, log_likelihood = np.empty((len(wanted), *batch.state.shape)), np.zeros(len(own))
            _forward_backward(batch, chain.is_diploid, places, joint, log_likelihood)
            if (np.diff(batch.slots, axis=0) != 1).any():
                joint = np.take_along_axis(joint, np.argsort(batch.slots, axis=0)[None], axis=1)
            yield Posterior(chain.samples[own], pairs, joint, chain.is_hemizygous, log_likelihood)


def founder_dosages(
    breeding: Breeding, markers: Markers, wanted: Ints, error: float
) -> tuple[Floats, Floats]:
    """(wanted, `breeding.width`, samples), and each sample's log likelihood.

    A hemizygous male counts as a homozygote. X has no heterozygosity, which there marks sex.
    """
    n_samples, k = markers.calls.shape[1], breeding.n_founders
    dosages = np.empty((len(wanted), breeding.width, n_samples), np.float32)
    log_likelihood = np.empty(n_samples)
    for found in posteriors(breeding, markers, wanted, error):
        codes = np.zeros((breeding.width, len(found.pairs)))
        codes[:k] = np.eye(k)[found.pairs].sum(axis=1).T
        codes[k:] = (found.pairs[:, 0] != found.pairs[:, 1]) & (not markers.is_x)
        dosages[:, :, found.samples] = codes @ found.probability
        log_likelihood[found.samples] = found.log_likelihood
    return dosages, log_likelihood


def _pairs(chain: Chain, k: int) -> Ints:
    if chain.is_diploid:
        return np.array([(low, high) for high in range(k) for low in range(high + 1)])
    return np.sort([(own, own if chain.fixed is None else chain.fixed) for own in range(k)], axis=1)


def _batch(chain: Chain, own: Ints, markers: Markers, n_states: int) -> _Batch:
    return _Batch(
        calls=np.ascontiguousarray(markers.calls.take(chain.samples[own], axis=1), np.int8),
        alleles=np.ascontiguousarray(markers.alleles, np.int8),
        stays=np.ascontiguousarray(chain.stays, float),
        classes=chain.classes[own].astype(np.int64),
        sizes=chain.sizes.astype(np.int64),
        slots=np.ascontiguousarray(chain.slots[:, own], np.int64),
        prior=np.ascontiguousarray(chain.prior[:, own], float),
        emissions=chain.emissions,
        state=np.empty((n_states, len(own))),
        sums=np.empty((len(chain.prior), len(own))),
        chances=np.empty((3, 3, len(own))),
        stay=np.empty(len(own)),
        total=np.empty(len(own)),
    )


@bare_kernel
def _forward_backward(
    batch: _Batch, is_diploid: bool, places: Ints, joint: Floats, log_likelihood: Floats
) -> None:
    """A diploid's state holds the probability of one order of each pair of founders."""
    n_markers, state, total = len(places), batch.state, batch.total
    for is_backward in range(2):
        _start(batch, is_diploid)
        for step in range(n_markers):
            marker = n_markers - 1 - step if is_backward else step
            if step and is_diploid:
                _recombine_pairs(batch, marker - 1 + is_backward)
            elif step:
                _recombine(batch, marker - 1 + is_backward)
            if is_backward and places[marker] >= 0:
                _combine(batch, is_diploid, joint[places[marker]])
            if is_diploid:
                _observe_pairs(batch, marker)
            else:
                _observe(batch, marker)
            if is_backward:
                continue
            for s in range(len(total)):
                log_likelihood[s] += math.log(total[s])
            if places[marker] >= 0:
                kept = joint[places[marker]]
                for index in range(len(state)):
                    for s in range(len(total)):
                        kept[index, s] = state[index, s]


@bare_inner_kernel
def _start(batch: _Batch, is_diploid: bool) -> None:
    prior, index = batch.prior, 0
    for high in range(len(prior)):
        for low in range(high + 1 if is_diploid else 1):
            for s in range(prior.shape[1]):
                batch.state[index, s] = prior[high, s] * (prior[low, s] if is_diploid else 1.0)
            index += 1


@bare_inner_kernel
def _recombine(batch: _Batch, interval: int) -> None:
    """It also scales the state to a sum of 1."""
    state, prior, stay, block = batch.state, batch.prior, batch.stay, batch.sums[0]
    for slot in range(len(state)):
        for s in range(len(stay)):
            state[slot, s] /= batch.total[s]
    for level in range(len(batch.sizes)):
        size = batch.sizes[level]
        for s in range(len(stay)):
            stay[s] = batch.stays[interval, batch.classes[s], level]
        for first in range(0, len(state), size):
            for s in range(len(stay)):
                block[s] = 0.0
            for slot in range(first, first + size):
                for s in range(len(stay)):
                    block[s] += state[slot, s] * (1 - stay[s]) * (len(state) / size)
            for slot in range(first, first + size):
                for s in range(len(stay)):
                    state[slot, s] = stay[s] * state[slot, s] + prior[slot, s] * block[s]


@bare_inner_kernel
def _recombine_pairs(batch: _Batch, interval: int) -> None:
    """It takes `sums` to hold one haplotype's margin, and scales the state to a sum of 1."""
    state, prior, stay, sums, total = batch.state, batch.prior, batch.stay, batch.sums, batch.total
    for s in range(len(stay)):
        stay[s] = batch.stays[interval, batch.classes[s], 0]
        total[s] = stay[s] / total[s]
    for slot in range(len(sums)):
        for s in range(len(stay)):
            leave = 1 - stay[s]
            sums[slot, s] = leave * (total[s] * sums[slot, s] + leave * prior[slot, s] / 2)
    for s in range(len(stay)):
        stay[s] *= total[s]
    index = 0
    for high in range(len(sums)):
        for low in range(high + 1):
            for s in range(len(stay)):
                drawn = sums[high, s] * prior[low, s] + sums[low, s] * prior[high, s]
                state[index, s] = stay[s] * state[index, s] + drawn
            index += 1


@bare_inner_kernel
def _observe(batch: _Batch, marker: int) -> None:
    state, total = batch.state, batch.total
    for s in range(len(total)):
        total[s] = 0.0
    for slot in range(len(state)):
        for s in range(len(total)):
            allele = batch.alleles[marker, batch.slots[slot, s]]
            state[slot, s] *= batch.emissions[allele, UNKNOWN, batch.calls[marker, s]]
            total[s] += state[slot, s]


@bare_inner_kernel
def _observe_pairs(batch: _Batch, marker: int) -> None:
    state, sums, total, alleles = batch.state, batch.sums, batch.total, batch.alleles[marker]
    for first in range(3):
        for second in range(first + 1):
            by_call, chances = batch.emissions[first, second], batch.chances[first, second]
            for s in range(len(total)):
                chances[s] = by_call[np.uint8(batch.calls[marker, s])]
    index = 0
    for high in range(len(sums)):
        own, chances = sums[high], batch.chances[alleles[high], alleles[high]]
        diagonal = state[index + high]
        for s in range(len(total)):
            diagonal[s] *= chances[s]
            own[s] = diagonal[s]
        for low in range(high):
            pair, other = state[index + low], sums[low]
            chances = batch.chances[
                max(alleles[high], alleles[low]), min(alleles[high], alleles[low])
            ]
            for s in range(len(total)):
                value = pair[s] * chances[s]
                pair[s] = value
                own[s] += value
                other[s] += value
        index += high + 1
    for s in range(len(total)):
        total[s] = 0.0
    for slot in range(len(sums)):
        for s in range(len(total)):
            total[s] += sums[slot, s]


@bare_inner_kernel
def _combine(batch: _Batch, is_diploid: bool, joint: Floats) -> None:
    """Both passes began from the prior, so it is divided out of their product once."""
    state, inverse, total, index = batch.state, batch.sums, batch.total, 0
    for slot in range(len(inverse)):
        for s in range(len(total)):
            inverse[slot, s] = 1 / max(batch.prior[slot, s], 1e-100)
    for s in range(len(total)):
        total[s] = 0.0
    for high in range(len(inverse)):
        for low in range(high + 1 if is_diploid else 1):
            orders = 2.0 if is_diploid and low != high else 1.0
            for s in range(len(total)):
                other = inverse[low, s] if is_diploid else 1.0
                joint[index, s] *= orders * state[index, s] * inverse[high, s] * other
                total[s] += joint[index, s]
            index += 1
    for s in range(len(total)):
        total[s] = 1 / total[s]
    for index in range(len(joint)):
        for s in range(len(total)):
            joint[index, s] *= total[s]
