"""Stages 2 and 3 of `gwfm graph`: each chromosome is cut down to the loci that may matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from gwfm.arrays import Floats, Ints, Words
from gwfm.graphical.averaged import averaged_stages
from gwfm.graphical.decomposable.paper_stages import PaperScoring
from gwfm.graphical.survivors import Survivors, fill_missing
from gwfm.pipeline.core.batches import rows_per_read
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, run_missing
from gwfm.pipeline.graph.phasing import Chromosome
from gwfm.pipeline.graph.work import Work, load_study
from gwfm.store.genotypes.reader import GenotypeStore

_COMMON = 0.05


@dataclass(frozen=True)
class Pruning:
    """One chromosome's files. `linkage` is None under the paper's scoring."""

    chromosome: Chromosome
    linkage: Item | None
    screened: Item

    @property
    def scan(self) -> Item:
        return self.screened.beside("scan")

    @property
    def refined(self) -> Item:
        return self.screened.beside("refined")


def prune_chromosomes(
    work: Work,
    stages: Stages,
    study: Item,
    chromosomes: Sequence[Chromosome],
    linkages: Sequence[Item | None],
) -> list[Pruning]:
    rules = (study.name, work.settings.affecting("pruning"))
    prunings = [
        Pruning(each, linkage, Item.named(work.own, "screened", each.phased.name, *rules))
        for each, linkage in zip(chromosomes, linkages, strict=True)
    ]
    screens = [(each.screened, partial(_screen, work, study, each)) for each in prunings]
    run_missing(stages, "Stage 2, nearby loci and outcomes", screens)
    refinements = [(each.refined, partial(_refine, work, study, each)) for each in prunings]
    run_missing(stages, "Stage 3, whole chromosomes", refinements)
    return prunings


def _reader(store: GenotypeStore, rows: Ints, haplotypes: Words) -> averaged_stages.Reader:
    """Observed dosages, with missing calls taken from the haplotypes."""
    size = rows_per_read(store.n_samples)

    @lru_cache(maxsize=1)
    def piece(number: int) -> Floats:
        start = int(rows[0]) + number * size
        return store.dosages(start, min(start + size, int(rows[-1]) + 1))

    def read(loci: Ints) -> Floats:
        number, offset = np.divmod(rows[loci] - rows[0], size)
        dosage = np.empty((len(loci), store.n_samples), np.float32)
        for each in np.unique(number).tolist():
            dosage[number == each] = piece(each)[offset[number == each]]
        return fill_missing(dosage, haplotypes[loci])

    return read


def _screen(work: Work, study_item: Item, pruning: Pruning) -> None:
    study, settings, chromosome = load_study(study_item), work.settings, pruning.chromosome
    phased, haplotypes = chromosome.phased.read(), chromosome.haplotypes.read()["drawn"]
    rows = phased["loci"]
    if pruning.linkage is None:
        scoring = PaperScoring(study.people, settings.penalty)
        rng = work.rng("screen", chromosome.name)
        loci, edges = scoring.screen(haplotypes, phased["edges"], settings.reach, rng)
        strength: Floats = np.zeros((0, len(rows)))
        pruning.scan.write(n_kept=len(loci))
    else:
        found = averaged_stages.screen(
            _reader(work.store, rows, haplotypes),
            study.gene[rows],
            pruning.linkage.read()["edges"],
            study.targets,
            study.prior(settings),
        )
        loci, edges, strength = found.loci, found.edges, found.strength
        frequency = np.bitwise_count(haplotypes).sum(axis=1) / (2 * len(study.population))
        common = np.minimum(frequency, 1 - frequency) >= _COMMON
        pruning.scan.write(
            n_kept=len(loci),
            kappa=found.kappa,
            genes=study.gene[rows],
            common_statistic=found.statistic[:, common],
        )
    pruning.screened.write(loci=loci, edges=edges, strength=strength[:, loci])


def _refine(work: Work, study_item: Item, pruning: Pruning) -> None:
    study, settings, chromosome = load_study(study_item), work.settings, pruning.chromosome
    rows, haplotypes = chromosome.phased.read()["loci"], chromosome.haplotypes.read()["drawn"]
    screened, rng = pruning.screened.read(), work.rng("refine", chromosome.name)
    loci, read = screened["loci"], _reader(work.store, rows, haplotypes)
    if pruning.linkage is None:
        scoring = PaperScoring(study.people, settings.penalty)
        kept = scoring.refine(haplotypes[loci], screened["edges"], rng)
        strength = screened["strength"]
    else:
        linkage = averaged_stages.fit_linkage(
            haplotypes[loci], study.population, screened["edges"], settings.penalty, rng
        )
        kept, strength = averaged_stages.refine(
            lambda own: read(loci[own]),
            screened["strength"],
            study.gene[rows[loci]],
            linkage,
            study.targets,
            study.prior(settings),
            rng,
        )
    loci = loci[kept]
    survivors = Survivors(rows[loci], haplotypes[loci], read(loci), strength[:, kept])
    pruning.refined.write(**vars(survivors))
