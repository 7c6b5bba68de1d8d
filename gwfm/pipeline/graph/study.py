"""Joins the people, their ancestry and the genes into what stages 2 to 4 work from."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gwfm.arrays import Ints
from gwfm.finemapping.genes.territories import find_territories
from gwfm.graphical.ancestry import ENOUGH_MARKERS
from gwfm.graphical.people import People, Variable
from gwfm.pipeline.core.annotations import Annotations
from gwfm.pipeline.core.work import Arrays
from gwfm.pipeline.graph.inputs import Phenotypes
from gwfm.pipeline.graph.phasing import Chromosome
from gwfm.pipeline.graph.work import UNANALYSED, GraphStudy, Work

log = logging.getLogger(__name__)


def make_study(
    work: Work,
    phenotypes: Phenotypes,
    ancestry: Arrays,
    annotations: Annotations,
    chromosomes: Sequence[Chromosome],
) -> GraphStudy:
    store, settings, genes = work.store, work.settings, annotations.genes
    people = People(
        phenotypes.population or _inferred_population(phenotypes, ancestry),
        ancestry["axes"],
        phenotypes.covariates,
        phenotypes.outcomes,
        rank_normal=settings.transform == "rank-normal",
    )
    log.info(
        "Ancestry: %d populations and %d principal components, from %d markers",
        len(people.population.labels),
        people.axes.shape[1],
        ancestry["n_markers"],
    )
    positions = store.variants(0, store.n_variants)["position"].to_numpy()
    gene = np.full(store.n_variants, UNANALYSED)
    for chromosome in chromosomes:
        loci, own = chromosome.phased.read()["loci"], annotations.genes_on(chromosome.name)
        gene[loci] = own[_nearest(positions[loci], genes.iloc[own])] if len(own) else len(genes)
        gene[loci[annotations.out_of_reach(chromosome.name, positions[loci])]] = len(genes)
    weight = np.ones(len(genes) + 1)
    if "candidate" in genes:
        weight[np.flatnonzero(genes["candidate"])] = settings.pathway_odds
    return GraphStudy(people, ancestry["population"], gene, weight)


def _inferred_population(phenotypes: Phenotypes, ancestry: Arrays) -> Variable:
    if ancestry["n_markers"] < ENOUGH_MARKERS:
        log.warning(
            "Only %d unlinked markers are there to infer ancestry from, so some "
            "confounding may remain. Give --population, or principal components as covariates",
            ancestry["n_markers"],
        )
    taken = {each.name.casefold() for each in (*phenotypes.covariates, *phenotypes.outcomes)}
    name = "ancestry"
    while name in taken:
        name = f"inferred {name}"
    levels = ancestry["population"]
    labels = tuple(f"cluster{level + 1}" for level in range(levels.max() + 1))
    return Variable(name, "population", levels.astype(float), labels)


def _nearest(positions: Ints, genes: pd.DataFrame) -> Ints:
    """Each position's nearest gene, and the shortest of those that are equally near."""
    starts, ends = genes["start"].to_numpy(), genes["end"].to_numpy()
    order = np.argsort(ends - starts, kind="stable")
    owners = find_territories(starts[order], ends[order], int(positions[-1])).nearest(positions)
    return np.asarray(order[np.minimum.reduceat(owners.indices, owners.indptr[:-1])])
