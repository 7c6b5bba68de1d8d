"""The genome-wide threshold of a founder scan, from traits simulated under the polygenic model.

Kinship takes out what long stretches share, so neighbouring positions are less alike than they are
without it, and a threshold from pure noise would be too lax.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats
from gwfm.finemapping import fitted
from gwfm.haplotypes.scan import best_of_each
from gwfm.lmm.model import RotatedTrait, TraitModel

# With so many, the error of the threshold is 9% of alpha, and 6% where many traits share it.
_TRAITS, _SHARED_TRAITS = 512, 1024
_TAIL_SHARE = 0.3
# The chance that some position passes p grows as p (-log p)^x, with x from 1/2 where the scan is
# smooth to 1 where it is rough.
_ROUGHNESS = 0.75
_SHUFFLES, _LEVEL_COMPARED = 1000, 0.05
_NODES = (1e-4, 0.08, 0.3, 0.65, 0.95)
# With fewer values than this in its scan, a trait is simulated at its own h.
_SMALL_SCAN = 1_500_000

Scans = Sequence[tuple[Floats, TraitModel]]
"""The rows of each stretch of the genome, with its model."""


@dataclass(frozen=True)
class NullTail:
    """`log_tests` is the log of the number of independent tests that would pass a p of 1/e."""

    log_tests: float

    @classmethod
    def simulate(cls, scans: Scans, n_traits: int, rng: np.random.Generator) -> NullTail:
        smallest = np.zeros(n_traits)
        for rows, model in scans:
            noise = rng.standard_normal((n_traits, len(model.residual)), np.float32)
            smallest = np.minimum(smallest, best_of_each(rows, model, noise))
        count = round(_TAIL_SHARE * n_traits)
        rates = np.exp(_log_rate(np.sort(smallest)[:count]))
        # On this scale a trait's best position is exponential. The rest are censored.
        return cls(math.log(count / (rates.sum() + (n_traits - count) * rates[-1])))

    def log_threshold(self, alpha: float) -> float:
        wanted = math.log(-math.log1p(-alpha)) - self.log_tests
        log_p = wanted
        for _ in range(8):
            log_p += wanted - float(_log_rate(np.asarray(log_p)))
        return min(log_p, math.log(alpha))


def _log_rate(log_p: Floats) -> Floats:
    return np.asarray(log_p + _ROUGHNESS * np.log(np.maximum(-log_p, 1)))


class NullTails:
    """The tails of traits that share their bases, at a few values of h or at each trait's own."""

    def __init__(self, stretches: Sequence[Floats], seed: int) -> None:
        self._stretches, self._seed = stretches, seed
        self._at_nodes: dict[float, float] = {}

    def of(self, traits: Sequence[RotatedTrait], h: float) -> NullTail:
        """`traits` has the trait in each stretch's basis."""
        if sum(rows.size for rows in self._stretches) < _SMALL_SCAN:
            return self._simulate(traits, h, _TRAITS)
        upper = int(np.clip(np.searchsorted(_NODES, h), 1, len(_NODES) - 1))
        nodes = _NODES[upper - 1 : upper + 1]
        for node in set(nodes) - self._at_nodes.keys():
            bare = list(map(_bare, traits))
            self._at_nodes[node] = self._simulate(bare, node, _SHARED_TRAITS).log_tests
        return NullTail(float(np.interp(h, nodes, [self._at_nodes[node] for node in nodes])))

    def _simulate(self, traits: Sequence[RotatedTrait], h: float, n_traits: int) -> NullTail:
        models = (TraitModel.of(trait, h) for trait in traits)
        scans = list(zip(self._stretches, models, strict=True))
        # Each h has its own draws, so that their errors do not all lean one way.
        rng = np.random.default_rng([self._seed, round(1000 * h)])
        return NullTail.simulate(scans, n_traits, rng)


def _bare(trait: RotatedTrait) -> RotatedTrait:
    """It has all the samples of the basis and no covariate, so it can stand for any trait."""
    samples = trait.basis.samples
    return RotatedTrait.of(trait.basis, samples, samples.astype(float), np.ones((len(samples), 1)))


def shape_discount(scans: Scans, tail: NullTail, seed: int) -> float:
    """The factor on log p for a trait that is not normal: its decorrelated values are shuffled.

    A rare founder meets a few extreme values by chance far more often than a normal tail allows.
    """
    rng, smallest = np.random.default_rng(seed), np.zeros(_SHUFFLES)
    for rows, model in scans:
        shuffled = shuffled_traits(model, _SHUFFLES, rng)
        smallest = np.minimum(smallest, best_of_each(rows, model, shuffled))
    ratio = tail.log_threshold(_LEVEL_COMPARED) / np.quantile(smallest, _LEVEL_COMPARED)
    return float(min(ratio, 1) ** fitted.CAUTION_IN_A_SHUFFLE)


def shuffled_traits(model: TraitModel, count: int, rng: np.random.Generator) -> Floats:
    """Null traits with the shape of this one, whose decorrelated values change places."""
    basis, present = model.basis, model.present
    scales = np.sqrt(basis.unrotate(basis.rotate(np.ones(len(present)))))
    values = (basis.unrotate(model.residual) / scales)[present]
    shuffled = np.zeros((count, len(present)), np.float32)
    shuffled[:, present] = rng.permuted(np.tile(values, (count, 1)), axis=1)
    return basis.rotate(shuffled / scales)
