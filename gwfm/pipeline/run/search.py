"""The search stage: each trait's independent signals."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.lmm.filters import Verdict
from gwfm.lmm.genotypes import centred, fill_missing, uncentred_probes
from gwfm.lmm.scan import Scores
from gwfm.lmm.stepwise import Signal, SignalSearch
from gwfm.pipeline.batches import filled, grouped, reads, table_reads
from gwfm.pipeline.keys import content_key
from gwfm.pipeline.run.scan import SCORES_PER_TASK
from gwfm.pipeline.run.trait_summary import summarise_trait, variant_names
from gwfm.pipeline.run.workspace import Segment, Trait, Workspace
from gwfm.pipeline.stages import Stages
from gwfm.store.genotypes import GenotypeStore
from gwfm.store.results import Row

_TRAITS_PER_TASK = 48
_ABSENT_SAMPLES_PER_TASK = 2000


@dataclass(frozen=True)
class Search:
    """What the stage stores for a trait. Rows are the store's; signals come in the order found."""

    key: str
    trait: Trait
    row: Row
    signals: list[Row]


def search_genome(
    space: Workspace, stages: Stages, traits: Sequence[Trait], alpha: float
) -> list[Search]:
    shelf = space.shelf("searches")
    done = set(shelf.names())
    n_variants = space.store.n_variants

    def share(trait: Trait) -> float:
        absent = (trait.n_basis - trait.n_samples) / _ABSENT_SAMPLES_PER_TASK
        return max(n_variants / SCORES_PER_TASK, 1 / _TRAITS_PER_TASK + absent)

    pending = [trait for trait in traits if f"{_key(trait, alpha)}.json" not in done]
    tasks = [
        partial(_search, space, batch, alpha)
        for group in grouped(pending, lambda trait: trait.samples_key).values()
        for batch in filled(group, share)
    ]
    stages.run("Locus search", tasks)
    return read_searches(space, [_key(trait, alpha) for trait in traits])


def read_searches(space: Workspace, keys: Sequence[str]) -> list[Search]:
    stored = space.shelf("searches").read_all_json([f"{key}.json" for key in keys])
    return [
        Search(key, Trait(**content["trait"]), content["row"], content["signals"])
        for key, content in zip(keys, stored, strict=True)
    ]


def lead_dosages(space: Workspace, search_key: str) -> Floats:
    """The centred genotypes of a search's leads, as (signals, samples of the basis)."""
    return space.shelf("searches").read_arrays(f"{search_key}.npz")["dosages"]


def _key(trait: Trait, alpha: float) -> str:
    return content_key(trait.key, trait.samples_key, alpha)


def _search(space: Workspace, traits: list[Trait], alpha: float) -> None:
    store = space.store
    genome = range(store.n_variants)
    scores = [space.scores(trait, genome) for trait in traits]
    found: list[list[tuple[int, Signal]]] = [[] for _ in traits]
    for segment in space.segments():
        if any(rows.start in segment.rows for rows in store.chromosomes.values()):
            searches = _search_segment(space, segment, traits, scores, alpha)
            for signals, search in zip(found, searches, strict=True):
                signals += [(segment.rows.start, signal) for signal in search.signals]
    positions = _positions(store)
    for trait, trait_scores, signals in zip(traits, scores, found, strict=True):
        row = summarise_trait(space, trait, trait_scores, positions, alpha, len(signals))
        described = [_describe(store, positions, offset, signal) for offset, signal in signals]
        dosages = np.array([signal.centred_dosage for _, signal in signals], np.float32)
        shelf, key = space.shelf("searches"), _key(trait, alpha)
        shelf.write_arrays(f"{key}.npz", dosages=dosages.reshape(-1, trait.n_basis))
        shelf.write_numbers(
            f"{key}.json", {"trait": asdict(trait), "row": row, "signals": described}
        )


def _search_segment(
    space: Workspace, segment: Segment, traits: list[Trait], scores: list[Scores], alpha: float
) -> list[SignalSearch]:
    store, start = space.store, segment.rows.start
    rows = range(start, min(segment.rows.stop, store.unplaced.start))
    chromosomes = [
        range(chromosome.start - start, chromosome.stop - start)
        for chromosome in store.chromosomes.values()
        if chromosome.start in rows
    ]
    models = [space.model(trait, segment) for trait in traits]
    samples = models[0].basis.samples
    searches = []
    for model, genome in zip(models, scores, strict=True):
        n_tested = _count_tested(genome)
        own = genome[rows.start : rows.stop]
        searches.append(SignalSearch(model, own, chromosomes, alpha / max(n_tested, 1), n_tested))

    def read_lead(row: int) -> Floats:
        return np.asarray(centred(store.dosages(start + row, start + row + 1), samples)[0])

    def read(piece: range) -> Floats:
        return fill_missing(store.dosages(piece.start, piece.stop))[0]

    active = searches
    while True:
        probes = [search.propose(read_lead) for search in active]
        active = [search for search, own in zip(active, probes, strict=True) if len(own)]
        if not active:
            return searches
        stacked = uncentred_probes(np.vstack(probes), samples, store.n_samples)
        products = np.hstack([stacked @ read(piece).T for piece in reads(rows, store.n_samples)])
        bounds = np.cumsum([len(own) for own in probes if len(own)])
        for search, part in zip(active, np.split(products, bounds[:-1]), strict=True):
            search.absorb(part)


def _count_tested(scores: Scores) -> int:
    return int(np.count_nonzero(scores.verdict == Verdict.TESTED))


def _positions(store: GenotypeStore) -> Ints:
    pieces = table_reads(store.n_variants)
    return np.concatenate([store.variants(p.start, p.stop)["position"].to_numpy() for p in pieces])


def _describe(store: GenotypeStore, positions: Ints, offset: int, signal: Signal) -> Row:
    lead, first, last = offset + signal.lead, offset + signal.first, offset + signal.last
    rivals = [offset + rival for rival in signal.rivals]
    return {
        "lead": lead,
        "first": first,
        "last": last,
        "chrom": next(name for name, rows in store.chromosomes.items() if lead in rows),
        "start": int(positions[first]),
        "end": int(positions[last]),
        "log_p": signal.log_p,
        "rivals": dict(zip(variant_names(store, rivals), rivals, strict=True)),
    }
