"""What every kind of run ends with: from its traits' signals to loci, tables and the report."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gwfm.config.run import RunSettings
from gwfm.io.annotation.regions import Region
from gwfm.lmm.filters import Verdict
from gwfm.pipeline.core.batches import grouped
from gwfm.pipeline.core.execution import Execution
from gwfm.pipeline.core.work import content_key
from gwfm.pipeline.run.fine_mapping import fine_map
from gwfm.pipeline.run.loci import Locus, define_loci
from gwfm.pipeline.run.locus_source import LocusSource
from gwfm.pipeline.run.search import Search
from gwfm.pipeline.run.tables import publish
from gwfm.pipeline.run.workspace import Workspace
from gwfm.store.runs.results import Index, LocusEntry, Results, Row, TraitEntry

log = logging.getLogger(__name__)

_NOTES_SHOWN = 5


@dataclass(frozen=True)
class Found:
    """`regions` are the user's, if any. `identity` is that of the run's index."""

    space: Workspace
    searches: list[Search]
    regions: list[Region] | None
    source: LocusSource
    identity: Row
    annotation_keys: dict[str, str]


def conclude(
    execution: Execution,
    settings: RunSettings,
    found: Found,
    results_key: str,
    in_use: Iterable[str],
) -> None:
    """`in_use` names the earlier stages' work, which is kept."""
    folder, searches, annotation_keys = execution.folder, found.searches, found.annotation_keys
    loci = _keyed_loci(found.space, searches, found.regions, found.identity)
    wholes = (search for search in searches if not search.trait.sites)
    entries = [TraitEntry(search.trait.key, search.row, search.near_misses) for search in wholes]
    chromosomes = list(found.space.sites.chromosomes)
    index = Index(found.identity, chromosomes, entries, [_entry(*item) for item in loci.items()])
    Results(folder).write_index(index)
    errors = fine_map(folder, execution.stages, found.source, loci, annotation_keys, settings)
    index = replace(index, loci=[replace(e, error=errors.get(e.key)) for e in index.loci])
    execution.keep_only([*in_use, *annotation_keys.values(), *loci, *(s.key for s in searches)])
    publish(execution, index, results_key, settings.report)


def _keyed_loci(
    space: Workspace, searches: list[Search], regions: list[Region] | None, identity: Row
) -> dict[str, Locus]:
    loci: dict[str, Locus] = {}
    method = content_key(identity)
    by_trait = grouped(searches, lambda search: search.trait.name).values()
    n_notes = sum(bool(group[0].row["notes"]) for group in by_trait)
    if n_notes > _NOTES_SHOWN:
        log.warning("%d traits have notes: see traits.tsv", n_notes)
    for group in by_trait:
        own = define_loci(space, group, regions)
        _log_trait(
            group[0].row, len(own), logging.INFO if n_notes > _NOTES_SHOWN else logging.WARNING
        )
        loci |= {_locus_key(method, locus): locus for locus in own}
    return loci


def _locus_key(method: str, locus: Locus) -> str:
    return content_key(method, locus.trait.key, locus.trait.alpha_share, locus.id)


def _entry(key: str, locus: Locus) -> LocusEntry:
    region = locus.region
    return LocusEntry(
        locus.id, key, locus.trait.name, region.chrom, region.start, region.end, locus.search_key
    )


def _log_trait(row: Row, n_loci: int, note_level: int) -> None:
    left, steps = row["n_variants"], []
    for verdict in list(Verdict)[1:]:
        left -= row[f"n_{verdict.label}"]
        steps.append(f"{left} after the filter {verdict.label}")
    log.info(
        "%s: %d samples; %d variants, %s; heritability %.3f; inflation %.2f; %d loci",
        row["trait"],
        row["n_samples"],
        row["n_variants"],
        ", ".join(steps),
        row["heritability"],
        row["inflation"],
        n_loci,
    )
    if row["notes"]:
        log.log(note_level, "%s: %s", row["trait"], row["notes"])
