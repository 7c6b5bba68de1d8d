"""`gwfm merge`: one set of tables from the loci of one run or of several."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gwfm.config.base import resolve_location
from gwfm.config.cluster import ClusterSettings
from gwfm.config.keywords import PathLike
from gwfm.errors import InputError, Problems
from gwfm.pipeline.core.execution import Execution, differences, execute
from gwfm.pipeline.core.stages import Progress
from gwfm.pipeline.core.work import content_key
from gwfm.pipeline.run.result import RunResult
from gwfm.pipeline.run.scan import remove_other_scans, scan_file_key
from gwfm.pipeline.run.tables import OUTPUTS, SUMMARIES, publish
from gwfm.signals.windows import q_values
from gwfm.store.folder import Folder
from gwfm.store.runs.checksums import naming_lost_files, require_undamaged
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import ASSOCIATIONS, EXCLUDED, Index, LocusEntry, Results, TraitEntry

_INPUTS = {
    "genotypes": "genotypes",
    "kinship": "kinship matrices",
    "genes": "genes or candidate genes",
    "links": "gene maps",
    "priors": "priors",
    "founders": "founders, maps or cross types",
    "founder_variants": "founder variants",
    "expression": "expression runs",
    "statistics": "kinds of input (statistics or genotypes)",
}


@naming_lost_files()
def merge(
    runs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    report: bool = True,
    progress: Progress | None = None,
) -> RunResult:
    """Join runs that were split by trait or region. One run may be its own `out`.

    Raises `InputError` if their genotypes, kinship, genes or settings conflict, and `GwfmError`
    if any of their loci has no result.
    """
    urls = [runs] if isinstance(runs, str | os.PathLike) else runs
    folders = [RunFolder(url) for url in dict.fromkeys(map(resolve_location, urls))]
    if not folders:
        raise InputError("There is nothing to merge. Give the folder of at least one run.")
    target = RunFolder(resolve_location(out))
    for folder in folders:
        require_undamaged(folder, ignoring_tables=True)
    indexes = {folder: Results(folder).index() for folder in folders}
    records = [folder.record() for folder in folders]
    in_place = folders == [target]
    if target in folders and not in_place:
        raise InputError(f"--out {target.url} is one of the runs to merge. Give a new folder.")
    index = indexes[target] if in_place else _join(indexes)
    command = records[0]["command"] if in_place else "merge"
    with execute(command, target.url, OUTPUTS, ClusterSettings(), progress) as execution:
        settings = records[0]["settings"]
        if in_place:
            execution.record |= records[0]
        else:
            settings |= {"out": target.url, "trait": [], "region": None, "loci": None}
            execution.record["runs"] = [folder.url for folder in folders]
            for fact in ("cross", "cis_window", "expression", "kinship_summary"):
                execution.record[fact] = max(
                    (record.get(fact) for record in records), key=lambda v: v is not None
                )
            for kind in ("choices", "losses"):
                sentences = (each for record in records for each in record.get(kind, ()))
                execution.record[kind] = list(dict.fromkeys(sentences))
        inputs = {url: mark for record in records for url, mark in record["inputs"].items()}
        execution.begin(settings, inputs)
        execution.discard(SUMMARIES)
        if not in_place:
            execution.stages.run_here("Copy", lambda: _gather(execution, indexes, index))
            execution.keep_only([e.key for e in index.traits] + [e.key for e in index.loci])
        publish(execution, index, content_key(index.as_row()), report)
    return RunResult(target.url)


def _join(indexes: dict[RunFolder, Index]) -> Index:
    problems = Problems()
    first_folder, first = next(iter(indexes.items()))
    traits: dict[str, tuple[RunFolder, TraitEntry]] = {}
    loci: dict[str, LocusEntry] = {}
    for folder, index in indexes.items():
        pair = f"{first_folder.url} and {folder.url}"
        if conflicts := differences(first.identity, index.identity):
            # Every key is made from the version too, so the other differences would mislead.
            conflicts = ["version"] if "version" in conflicts else conflicts
            named = (
                _INPUTS.get(key, f"{key} ({first.identity.get(key)} and {index.identity.get(key)})")
                for key in conflicts
            )
            problems.add(f"{pair} have different {', '.join(named)}. Repeat one to match.")
            continue
        for trait in index.traits:
            other_folder, other = traits.setdefault(trait.name, (folder, trait))
            if other.key != trait.key:
                problems.add(
                    f"{other_folder.url} and {folder.url} have different values, samples or "
                    f"covariates for {trait.name}. Repeat one to match, or rename the trait."
                )
        for locus in index.loci:
            loci.setdefault(locus.key, replace(locus, source=locus.source or folder.url))
    problems.raise_if_any()
    trait_order = {name: rank for rank, name in enumerate(traits)}
    chromosome_order = {name: rank for rank, name in enumerate(first.chromosomes)}
    ordered = sorted(
        loci.values(), key=lambda e: (trait_order[e.trait], chromosome_order[e.chrom], e.start)
    )
    for left, right in pairwise(ordered):
        if (left.trait, left.chrom) == (right.trait, right.chrom) and right.start <= left.end:
            problems.add(
                f"{left.id} in {left.source} overlaps {right.id} in {right.source}, so a signal "
                "would count twice. Give both regions to one run, with --loci."
            )
    problems.raise_if_any()
    entries = [trait for _, trait in traits.values()]
    if "cis_window" in first.identity:
        rates = q_values(np.array([trait.row["cis_p"] for trait in entries])).tolist()
        pairs = zip(entries, rates, strict=True)
        entries = [replace(trait, row=trait.row | {"q_value": q}) for trait, q in pairs]
    return replace(first, traits=entries, loci=ordered)


def _gather(execution: Execution, indexes: dict[RunFolder, Index], joined: Index) -> None:
    """Copy what the tables and the report rest on, so that the merged folder stands alone."""
    target = Results(execution.folder)
    remove_other_scans(target.folder, [trait.key for trait in joined.traits])
    for folder, index in indexes.items():
        source, keys = Results(folder), {trait.key for trait in index.traits}
        _copy(source.loci, target.loci, {f"{locus.key}.json" for locus in index.loci})
        _copy(source.overviews, target.overviews, {f"{key}.npz" for key in keys})
        for dataset in (ASSOCIATIONS, EXCLUDED):
            names = {name for name in (folder / dataset).names() if scan_file_key(name) in keys}
            _copy(folder / dataset, target.folder / dataset, names)


def _copy(source: Folder, target: Folder, names: set[str]) -> None:
    for name in names.intersection(source.names()).difference(target.names()):
        target.write_bytes(name, source.read_bytes(name))
