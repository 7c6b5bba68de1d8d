"""Where the stages of `gwfm graph` keep their work, and how a task finds its inputs there."""

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.config.graph import GraphSettings
from gwfm.graphical.averaged.edge_prior import EdgePrior, most_causal
from gwfm.graphical.people import People, Target, Variable
from gwfm.pipeline.core.work import Item
from gwfm.store.folder import Folder
from gwfm.store.genotypes.reader import GenotypeStore, open_store

UNANALYSED = -1


@dataclass(frozen=True)
class Work:
    """`shared` holds what does not depend on the outcomes and covariates, and `own` the rest."""

    settings: GraphSettings
    store_url: str
    shared: Folder
    own: Folder

    @property
    def store(self) -> GenotypeStore:
        return open_store(self.store_url)

    def rng(self, stage: str, chrom: str = "") -> np.random.Generator:
        """A task's random numbers depend on nothing but the seed, its stage and its chromosome."""
        return np.random.default_rng([self.settings.seed, *f"{stage} {chrom}".encode()])


@dataclass(frozen=True)
class GraphStudy:
    """What stages 2 to 4 know beside the genotypes.

    `population` has a level for everyone, as in stage 1. `gene` has each row of the store's gene,
    or UNANALYSED; its last value stands for a chromosome with no genes.
    """

    people: People
    population: Ints
    gene: Ints
    gene_weight: Floats

    @cached_property
    def targets(self) -> list[Target]:
        return [self.people.target(outcome) for outcome in self.people.outcomes]

    @cached_property
    def gene_size(self) -> Ints:
        return np.bincount(self.gene[self.gene != UNANALYSED], minlength=len(self.gene_weight))

    def prior(self, settings: GraphSettings, causal: float | None = None) -> EdgePrior:
        """With no `causal`, the most that stage 4 can choose: pruning must not be the stricter."""
        n_variants = int(self.gene_size.sum())
        # Variants with no gene must not favour each other, so they count as one vast gene.
        size = np.append(self.gene_size[:-1], np.iinfo(np.int32).max)
        weight = self.gene_weight * n_variants / (self.gene_weight @ self.gene_size)
        causal = settings.expected_causal or causal or most_causal(n_variants)
        return EdgePrior(causal, n_variants, size, weight, settings.gene_prior, settings.effect_sd)


def save_study(folder: Folder, study: GraphStudy) -> Item:
    people = study.people
    variables = [(each.name, each.role, each.labels) for each in people.variables]
    return Item.holding(
        folder,
        "study",
        variables=np.array(json.dumps(variables)),
        values=np.array([each.values for each in people.variables]),
        axes=people.axes,
        rank_normal=np.array(people.rank_normal),
        population=study.population,
        gene=study.gene,
        gene_weight=study.gene_weight,
    )


@lru_cache(maxsize=1)
def load_study(item: Item) -> GraphStudy:
    stored = item.read()
    described = zip(json.loads(str(stored["variables"])), stored["values"], strict=True)
    variables = [
        Variable(name, role, own, tuple(labels)) for (name, role, labels), own in described
    ]
    people = People(
        population=variables[0],
        axes=stored["axes"],
        covariates=tuple(each for each in variables if each.role == "covariate"),
        outcomes=tuple(each for each in variables if each.role == "outcome"),
        rank_normal=bool(stored["rank_normal"]),
    )
    return GraphStudy(people, stored["population"], stored["gene"], stored["gene_weight"])
