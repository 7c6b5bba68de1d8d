"""The stages of `gwfm graph` that see no outcome or covariate: ancestry, phase and LD."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Flags, Floats, Ints
from gwfm.errors import InputError
from gwfm.graphical import ancestry
from gwfm.graphical.averaged.averaged_stages import fit_linkage
from gwfm.graphical.decomposable.table import unpack
from gwfm.graphical.people import Variable
from gwfm.graphical.phasing import walking
from gwfm.io.genotypes.phased_vcf import read_phase
from gwfm.io.genotypes.phased_vcf_writer import write_haplotypes
from gwfm.pipeline.core.batches import reads, split
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, file_key, run_missing
from gwfm.pipeline.graph.work import Work
from gwfm.store.folder import Folder
from gwfm.store.genotypes.reader import GenotypeStore

log = logging.getLogger(__name__)

HAPLOTYPES = "haplotypes.vcf.gz"
_MOST_MARKERS, _MOST_MARKER_CELLS = 6_000, 6e7
# The more people, the less a sweep's random phase misleads the next sweep's graph.
_SWEEPS_TIMES_PEOPLE, _FEWEST_SWEEPS, _MOST_SWEEPS = 40_000, 6, 25


@dataclass(frozen=True)
class Chromosome:
    """`phased` holds its loci (rows of the store) and stage 1's graph."""

    name: str
    phased: Item

    @property
    def haplotypes(self) -> Item:
        return self.phased.beside("haplotypes")


def find_ancestry(work: Work, stages: Stages, population: Variable | None) -> Item:
    """Axes of ancestry, and a population for everyone: unlabelled people make one of their own."""
    labels = None
    if population is not None:
        levels = np.unique(np.nan_to_num(population.values, nan=-1), return_inverse=True)[1]
        labels = Item.holding(work.shared, "labels", population=levels)
    item = Item.named(
        work.shared,
        "ancestry",
        work.store.digest,
        labels and labels.name,
        work.settings.affecting("ancestry"),
    )
    run_missing(stages, "Ancestry", [(item, partial(_find_ancestry, work, labels, item))])
    return item


def _gather_markers(store: GenotypeStore, least_frequency: float) -> Floats:
    """Markers from all along the genome, thinned evenly whenever there are too many."""
    most = int(min(_MOST_MARKERS, _MOST_MARKER_CELLS / store.n_samples))
    pieces: list[Floats] = []
    step = 1
    for rows in reads(range(store.n_variants), store.n_samples):
        markers = ancestry.ancestry_markers(store.dosages(rows.start, rows.stop), least_frequency)
        pieces.append(markers[::step].copy())
        while sum(map(len, pieces)) > max(most, len(pieces)):
            pieces, step = [piece[::2].copy() for piece in pieces], 2 * step
    return np.concatenate(pieces)


def _find_ancestry(work: Work, labels: Item | None, result: Item) -> None:
    markers = _gather_markers(work.store, ancestry.COMMON)
    if len(markers) < ancestry.ENOUGH_MARKERS:
        markers = _gather_markers(work.store, 0.0)
    population = None if labels is None else labels.read()["population"]
    axes = ancestry.ancestry_axes(markers, population)
    if population is None:
        population = ancestry.cluster(axes, work.rng("ancestry"))
    result.write(axes=axes, population=population, n_markers=len(markers))


def phase(
    work: Work, stages: Stages, ancestry_item: Item, listed: Sequence[str] | None, files: list[str]
) -> list[Chromosome]:
    """Stage 1, for each chromosome that has a listed variant, the longest first."""
    store, settings = work.store, work.settings
    sweeps = settings.sweeps or int(
        np.clip(_SWEEPS_TIMES_PEOPLE // store.n_samples, _FEWEST_SWEEPS, _MOST_SWEEPS)
    )
    walk = walking.WindowWalk(
        reach=settings.phasing_reach,
        penalty=settings.phasing_penalty,
        window=settings.window,
        sweeps=sweeps,
        cold_sweeps=max(sweeps // 10, 2),
        proposals=settings.proposals,
        error=settings.genotype_error,
    )
    flags = _listed_rows(work, listed)
    wanted = Item.holding(work.shared, "listed", flags=flags)
    given = _read_given_phase(work, stages, files) if settings.phased else {}
    chromosomes, tasks = [], []
    for name, rows in sorted(store.chromosomes.items(), key=lambda item: -len(item[1])):
        if flags[rows.start : rows.stop].any():
            known = given.get(name)
            inputs = (
                ancestry_item.name,
                wanted.name,
                known and known.name,
                settings.affecting("phasing"),
            )
            chromosome = Chromosome(name, Item.named(work.shared, "phased", name, *inputs))
            task = partial(_phase, work, chromosome, ancestry_item, wanted, known, walk)
            chromosomes.append(chromosome)
            tasks.append((chromosome.phased, task))
    run_missing(stages, "Stage 1, phasing", tasks)
    return chromosomes


def _listed_rows(work: Work, listed: Sequence[str] | None) -> Flags:
    store = work.store
    if listed is None:
        return np.ones(store.n_variants, bool)
    ids = store.variants(0, store.n_variants)["variant"]
    return np.asarray(pc.is_in(ids, pa.array(listed, pa.string())).to_numpy(), bool)


def _read_given_phase(work: Work, stages: Stages, files: list[str]) -> dict[str, Item]:
    store = work.store
    done = Item.named(work.shared, "given", store.digest, [file_key(url) for url in files])
    items = {name: done.beside(f"given{rows.start}") for name, rows in store.chromosomes.items()}
    task = partial(_store_given_phase, work, files, items, done)
    run_missing(stages, "Reading the phase", [(done, task)])
    return items


def _store_given_phase(work: Work, files: list[str], items: dict[str, Item], done: Item) -> None:
    store = work.store
    known, first_allele = read_phase(files, store.variants(0, store.n_variants), store.samples)
    if not known.any():
        raise InputError(
            f"{files[0]}: no heterozygous call is phased (written as 0|1). Leave out --phased, and "
            "gwfm will phase the genotypes."
        )
    for name, rows in store.chromosomes.items():
        own = slice(rows.start, rows.stop)
        items[name].write(known=known[own], first_allele=first_allele[own])
    done.write()


def _phase(
    work: Work,
    chromosome: Chromosome,
    ancestry_item: Item,
    wanted: Item,
    given: Item | None,
    walk: walking.WindowWalk,
) -> None:
    store, rng = work.store, work.rng("phasing", chromosome.name)
    flags, span = wanted.read()["flags"], store.chromosomes[chromosome.name]
    phase_given = given.read() if given else None
    loci, codes, haplotypes = [], [], []
    for rows in reads(span, store.n_samples):
        dosage = store.dosages(rows.start, rows.stop)
        keep = flags[rows.start : rows.stop] & _varies(dosage)
        loci.append(rows.start + np.flatnonzero(keep))
        state = walking.encode_calls(dosage[keep]), walking.random_phase(dosage[keep], rng)
        if phase_given is not None:
            first_allele, known = (
                np.unpackbits(phase_given[name][loci[-1] - span.start], 1, store.n_samples)
                for name in ("first_allele", "known")
            )
            state = walking.keep_known_phase(*state, first_allele, known)
        codes.append(state[0])
        haplotypes.append(state[1])
    population = ancestry_item.read()["population"]
    result = walking.phase_chromosome(
        np.concatenate(codes), np.concatenate(haplotypes), population, walk, rng
    )
    likeliest = {} if result.likeliest is result.drawn else {"likeliest": result.likeliest}
    chromosome.haplotypes.write(drawn=result.drawn, **likeliest)
    chromosome.phased.write(
        loci=np.concatenate(loci), edges=result.edges, doubted_calls=result.doubted_calls
    )


def _varies(dosage: Floats) -> Flags:
    return np.asarray(np.fmax.reduce(dosage, axis=1) > np.fmin.reduce(dosage, axis=1))


def fit_linkages(
    work: Work, stages: Stages, chromosomes: Sequence[Chromosome], ancestry_item: Item
) -> list[Item]:
    """The half of the averaged scoring's stage 2 that concerns only the loci."""
    rules = work.settings.affecting("linkage")
    items = [Item.named(work.shared, "linkage", each.phased.name, rules) for each in chromosomes]
    tasks = [
        (item, partial(_fit_linkage, work, chromosome, ancestry_item, item))
        for chromosome, item in zip(chromosomes, items, strict=True)
    ]
    run_missing(stages, "Stage 2, LD", tasks)
    return items


def _fit_linkage(work: Work, chromosome: Chromosome, ancestry_item: Item, result: Item) -> None:
    edges = fit_linkage(
        chromosome.haplotypes.read()["drawn"],
        ancestry_item.read()["population"],
        chromosome.phased.read()["edges"],
        work.settings.penalty,
        work.rng("linkage", chromosome.name),
        work.settings.reach,
    )
    result.write(edges=edges)


def write_vcf(work: Work, folder: Folder, chromosomes: Sequence[Chromosome]) -> None:
    store = work.store
    ordered = sorted(chromosomes, key=lambda each: store.chromosomes[each.name].start)

    def blocks() -> Iterator[tuple[pa.Table, Ints]]:
        for chromosome in ordered:
            loci, stored = chromosome.phased.read()["loci"], chromosome.haplotypes.read()
            haplotypes = stored.get("likeliest", stored["drawn"])
            variants = store.variants(0, store.n_variants).take(loci)
            for part in split(range(len(loci)), 1 + haplotypes.nbytes // 2**19):
                alleles = unpack(haplotypes[part.start : part.stop], 2 * store.n_samples)
                yield variants.slice(part.start, len(part)), alleles

    with folder.writer(HAPLOTYPES) as handle:
        write_haplotypes(handle, store.samples, [each.name for each in ordered], blocks())
