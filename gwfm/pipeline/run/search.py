"""The search stage: each trait's independent signals."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.cluster.tasks import in_parallel, spare_cores
from gwfm.finemapping import fitted
from gwfm.lmm.filters import Verdict
from gwfm.lmm.genotypes import fill_missing, heterozygosity, uncentred_probes
from gwfm.pipeline.core.batches import filled, grouped, light_reads, table_reads
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, content_key, missing
from gwfm.pipeline.run.kinship import SHARE_CORES_ABOVE
from gwfm.pipeline.run.near_misses import near_miss_rows
from gwfm.pipeline.run.scan import SCORES_PER_TASK
from gwfm.pipeline.run.trait_summary import summarise_trait, variant_names
from gwfm.pipeline.run.workspace import WHOLE_GENOME, Segment, Trait, Workspace
from gwfm.signals.background import weigh_background
from gwfm.signals.modes import mode_weights
from gwfm.signals.search import Part, Signal, SignalSearch
from gwfm.signals.threshold import Threshold
from gwfm.signals.visit import Visit
from gwfm.store.genotypes.reader import GenotypeStore
from gwfm.store.runs.results import Results, Row

_TRAITS_PER_TASK = 48
_ABSENT_SAMPLES_PER_TASK = 2000


@dataclass(frozen=True)
class Search:
    """What the stage stores for a trait. Rows are the store's; signals come in the order found.

    `h` has, by the name of each segment, the estimate with the signals in the model. Run folders of
    format 1 have none, and their loci rest on the scan's estimate for the whole genome.
    """

    key: str
    trait: Trait
    row: Row
    signals: list[Row]
    h: dict[str, float] = field(default_factory=dict)
    near_misses: list[Row] = field(default_factory=list)


def search_genome(
    space: Workspace, stages: Stages, traits: Sequence[Trait], alpha: float
) -> list[Search]:
    n_variants = space.store.n_variants

    def share(trait: Trait) -> float:
        absent = (trait.n_basis - trait.n_lines) / _ABSENT_SAMPLES_PER_TASK
        return max(n_variants / SCORES_PER_TASK, 1 / _TRAITS_PER_TASK + absent, trait.memory_share)

    pending = missing(traits, lambda trait: search_items(space, trait, _key(space, trait, alpha)))
    tasks = [
        partial(_search, space, batch, alpha)
        for group in grouped(pending, lambda trait: trait.samples_key).values()
        for batch in filled(group, share)
    ]
    is_large = max(trait.n_basis for trait in traits) > SHARE_CORES_ABOVE
    stages.run("Locus search", tasks, share_cores=is_large)
    return read_searches(space, [_key(space, trait, alpha) for trait in traits])


def search_items(space: Workspace, trait: Trait, key: str) -> list[Item]:
    overview = Item(Results(space.folder).overviews, f"{trait.key}.npz")
    return [Item(space.shelf("searches"), f"{key}.json"), overview]


def store_search(space: Workspace, trait: Trait, key: str, content: Row, codes: Floats) -> None:
    shelf = space.shelf("searches")
    shelf.write_arrays(f"{key}.npz", dosages=codes.reshape(-1, trait.n_basis).astype(np.float32))
    store_findings(space, trait, key, content)


def store_findings(space: Workspace, trait: Trait, key: str, content: Row) -> None:
    """All that a search needs to store if no locus is given another's lead codes."""
    space.shelf("searches").write_numbers(f"{key}.json", {"trait": asdict(trait), **content})


def read_searches(space: Workspace, keys: Sequence[str]) -> list[Search]:
    stored = space.shelf("searches").read_all_json([f"{key}.json" for key in keys])
    return [
        Search(key, **content | {"trait": Trait.from_row(content["trait"])})
        for key, content in zip(keys, stored, strict=True)
    ]


def lead_codes(space: Workspace, search_key: str) -> Floats:
    """A search's leads, coded in their modes and centred, as (signals, samples of the basis)."""
    return space.shelf("searches").read_arrays(f"{search_key}.npz")["dosages"]


def _key(space: Workspace, trait: Trait, alpha: float) -> str:
    return content_key(asdict(trait), space.survey_key, alpha)


class _TraitSearch:
    """A trait's scan, cut into a part for each segment that has variants with a position."""

    def __init__(self, space: Workspace, trait: Trait, alpha: float) -> None:
        store, survey = space.store, space.survey
        self.trait = trait
        self.scores = scores = space.scores(trait, range(store.n_variants))
        tested = scores.verdict == Verdict.TESTED
        has_modes = space.shows_modes(trait, scores, range(store.n_variants))
        threshold = Threshold.of(
            alpha * trait.alpha_share,
            survey.independence,
            mode_weights(survey.structure.is_cross, survey.kinship == "region"),
            int(tested.sum()),
            int(has_modes.sum()),
        )
        threshold = replace(threshold, by_wald=survey.is_own_short_kinship)
        is_absorbed = (
            survey.structure.is_one_locus_much and survey.scans_with_kinship and not space.loco
        )
        self.search = SignalSearch(
            threshold, survey.ancestry, is_absorbed, int(tested.sum()), trait.df
        )
        self.parts: dict[Segment, Part] = {}
        for segment in space.segments():
            start, stop = segment.rows.start, min(segment.rows.stop, store.unplaced.start)
            chromosomes = [
                range(rows.start - start, rows.stop - start)
                for rows in store.chromosomes.values()
                if start <= rows.start < stop
            ]
            if chromosomes:
                own, h = slice(start, stop), space.fit(trait, segment)["h"]
                part = Part(start, scores[own], has_modes[own], chromosomes, segment.left_out, h)
                if trait.sex_chi_square:
                    share = np.float32(fitted.LEAK_OF_INFERRED_SEX * trait.sex_chi_square)
                    part.allowance = share * space.judged_sex(range(start, stop))
                self.parts[segment] = part


@spare_cores()
def _search(space: Workspace, traits: list[Trait], alpha: float) -> None:
    searches = active = [_TraitSearch(space, trait, alpha) for trait in traits]
    while active:
        for segment in active[0].parts:
            if due := [each for each in active if each.search.needs_visit(each.parts[segment])]:
                _visit(space, segment, due)
        active = [each for each in active if each.search.conclude()]
    positions = _positions(space.store)
    for each in searches:
        trait, search = each.trait, each.search
        h = {segment.name: part.h for segment, part in each.parts.items()}
        if space.loco:
            whole = space.rotated(trait, WHOLE_GENOME)
            h[WHOLE_GENOME.name] = weigh_background(search, whole, space.dosages_at)
        search.bridge()
        content = {
            "row": summarise_trait(space, trait, each.scores, positions, search),
            "signals": [_describe(space.store, positions, signal) for signal in search.signals],
            "h": h,
            "near_misses": near_miss_rows(space, trait, each.scores, search, each.parts.values()),
        }
        codes = np.array([signal.found.code for signal in search.signals])
        store_search(space, trait, _key(space, trait, alpha), content, codes)


def _visit(space: Workspace, segment: Segment, searches: list[_TraitSearch]) -> None:
    """One round on one segment, for traits that share a basis and so a pass over the genotypes."""
    parts = [each.parts[segment] for each in searches]
    visits = [
        Visit(each.search, part, space.rotated(each.trait, segment))
        for each, part in zip(searches, parts, strict=True)
    ]
    start, n_genotyped = parts[0].start, space.store.n_samples
    rows = range(start, start + len(parts[0].has_modes))
    samples = space.basis(searches[0].trait, segment).samples
    probes = uncentred_probes(np.vstack([v.probes for v in visits]), samples, n_genotyped)
    bounds = np.cumsum([0, *(len(visit.probes) for visit in visits)])
    products = np.empty((len(probes), len(rows)), np.float32)
    heterozygous = np.zeros((len(visits), len(rows)), np.float32)

    def multiply(piece: range) -> None:
        own = slice(piece.start - start, piece.stop - start)
        dosages = space.dosages(piece.start, piece.stop)
        products[:, own] = probes @ fill_missing(dosages)[0].T
        if any(part.has_modes[own].any() for part in parts):
            heterozygous[:, own] = probes[bounds[:-1]] @ fill_missing(heterozygosity(dosages))[0].T

    in_parallel(multiply, light_reads(rows, n_genotyped, len(probes)) if len(probes) else [])
    for index, visit in enumerate(visits):
        own_products = products[bounds[index] : bounds[index + 1]]
        visit.propose(own_products, heterozygous[index], lambda at: space.dosages_at(start + at))


def _positions(store: GenotypeStore) -> Ints:
    pieces = table_reads(store.n_variants)
    return np.concatenate([store.variants(p.start, p.stop)["position"].to_numpy() for p in pieces])


def _describe(store: GenotypeStore, positions: Ints, signal: Signal) -> Row:
    offset, span, found = signal.part.start, signal.span, signal.found
    assert span is not None
    lead, first, last = offset + found.row, offset + span.first, offset + span.last
    rivals = [offset + rival for rival in span.rivals]
    return {
        "lead": lead,
        "first": first,
        "last": last,
        "chrom": next(name for name, rows in store.chromosomes.items() if lead in rows),
        "start": int(positions[first]),
        "end": int(positions[last]),
        "log_p": found.log_p,
        "needs_loco": signal.needs_loco,
        "explained": found.explained,
        "effect": asdict(found.effect),
        "rivals": dict(zip(variant_names(store, rivals), rivals, strict=True)),
    }
