"""Coalescent loci: a study's z-scores, and panels from its own population and from another."""

from dataclasses import dataclass
from pathlib import Path

import msprime
import numpy as np

from gwfm.arrays import Floats, Ints

PEOPLE, PANEL = 20_000, 500
LENGTH, GENES = 300_000, 10
GENERATIONS_APART = 200
_POPULATION = 10_000


@dataclass(frozen=True)
class Stretch:
    """Genotypes are (variants, people). `genes` are (start, end), and `gene_of` the nearest."""

    positions: Ints
    study: Ints
    same: Ints
    split: Ints
    genes: Ints

    @property
    def gene_of(self) -> Ints:
        places = self.positions[:, None]
        return np.maximum(self.genes[:, 0] - places, places - self.genes[:, 1]).argmin(axis=1)


@dataclass(frozen=True)
class Trait:
    """In `meta_z`, the variants that are `halved` have half of the samples."""

    causal: Ints
    z: Floats
    meta_z: Floats
    halved: Ints


def stretch(seed: int, cache: Path) -> Stretch:
    """Variants with a frequency of at least 1% in the study."""
    path = cache / f"stretch{seed}.npz"
    if not path.exists():
        np.savez(path, **_simulate(seed))
    return Stretch(**np.load(path))


def _simulate(seed: int) -> dict[str, Ints]:
    demography = msprime.Demography()
    for name in ("study", "other", "ancestral"):
        demography.add_population(name=name, initial_size=_POPULATION)
    demography.add_population_split(
        GENERATIONS_APART, derived=["study", "other"], ancestral="ancestral"
    )
    trees = msprime.sim_ancestry(
        {"study": PEOPLE + PANEL, "other": PANEL},
        demography=demography,
        sequence_length=LENGTH,
        recombination_rate=1e-8,
        random_seed=seed,
    )
    trees = msprime.sim_mutations(trees, 1.25e-8, model="binary", random_seed=seed)
    positions, rows = [], []
    for variant in trees.variants():
        calls = variant.genotypes.reshape(-1, 2).sum(axis=1).astype(np.int8)
        if 0.01 <= calls[:PEOPLE].mean() / 2 <= 0.99:
            positions.append(int(variant.site.position) + 1)
            rows.append(calls)
    study, same, split = np.split(np.array(rows), [PEOPLE, PEOPLE + PANEL], axis=1)
    edges = np.random.default_rng(seed).choice(LENGTH, 2 * GENES, replace=False) + 1
    genes = np.sort(edges).reshape(-1, 2)
    return vars(Stretch(np.array(positions), study, same, split, genes))


def _unit(values: Floats) -> Floats:
    values = values - values.mean(axis=1, keepdims=True)
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def traits(region: Stretch, count: int, seed: int) -> list[Trait]:
    """One to three causal variants, each of which would alone have a |z| from 6 to 30."""
    rng, rows = np.random.default_rng(seed), _unit(region.study.astype(np.float32))
    causal = [rng.choice(len(rows), 1 + n % 3, replace=False) for n in range(count)]
    values = np.empty((count, PEOPLE), np.float32)
    for index, own in enumerate(causal):
        genetic = (rng.uniform(6, 30, len(own)) * rng.choice([-1, 1], len(own))) @ rows[own]
        values[index] = genetic + rng.normal(0, np.sqrt(1 - genetic.var()), PEOPLE)

    def wald(people: int) -> Floats:
        r = _unit(values[:, :people]) @ _unit(rows[:, :people]).T
        return r.astype(float) * np.sqrt((people - 2) / (1 - r * r))

    halved = rng.random((count, len(rows))) < 1 / 3
    whole = wald(PEOPLE)
    meta = np.where(halved, wald(PEOPLE // 2), whole)
    return [Trait(*each) for each in zip(causal, whole, meta, halved, strict=True)]
