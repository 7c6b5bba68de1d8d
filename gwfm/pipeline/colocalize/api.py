"""`gwfm colocalize`, which needs only the stored loci of two runs."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np

from gwfm.arrays import Ints
from gwfm.config.base import resolve_location
from gwfm.config.cluster import ClusterSettings
from gwfm.config.keywords import PathLike
from gwfm.errors import InputError, some
from gwfm.io.annotation.chromosomes import match_chromosomes
from gwfm.pipeline.colocalize.ranking import Partner, named_as_in, unranked, with_expression
from gwfm.pipeline.core.batches import grouped
from gwfm.pipeline.core.execution import execute
from gwfm.pipeline.core.stages import Progress
from gwfm.pipeline.core.work import content_key
from gwfm.pipeline.run.result import RunResult
from gwfm.pipeline.run.tables import OUTPUTS, SUMMARIES, publish
from gwfm.store.runs.checksums import naming_lost_files, require_undamaged
from gwfm.store.runs.folder import WORK, RunFolder
from gwfm.store.runs.results import INDEX, Index, LocusEntry, Results, Row
from gwfm.store.runs.signal_pairs import STRETCH, Matching, StoredSignals, compare, names_bases

log = logging.getLogger(__name__)

# Of the sparser run's variants, where loci overlap.
_LEAST_MATCHED, _WELL_MATCHED = 0.25, 0.8
_LOCI_HELD = 256
# A narrower window holds too little of a cross's signal to tell where it peaks.
_WINDOW_OF_A_CROSS = 5_000_000
# The rest of the run's record describes its study, which the report needs.
_OF_ONE_COMMAND = (
    "format_version",
    "command",
    "state",
    "finished",
    "seconds",
    "stages",
    "results_key",
    "error",
)


@naming_lost_files()
def colocalize(
    run: PathLike,
    expression: PathLike,
    out: PathLike,
    *,
    report: bool = True,
    progress: Progress | None = None,
) -> RunResult:
    """Compare each signal of `run` with those of the cis run `expression`, and rank genes again.

    Raises `InputError` if either is unfinished, or if too few of their variants match.
    """
    own, other, target = (RunFolder(resolve_location(url)) for url in (run, expression, out))
    if target in (own, other):
        raise InputError(f"--out {target.url} is one of the two runs. Give a new folder.")
    index, cis = _open(own), _open(other)
    if "cis_window" not in cis.identity:
        raise InputError(
            f"{other.url} is not a cis run. Give the run of your traits first, and then a run "
            "whose --phenotypes was an expression BED."
        )
    record, key = own.record(), content_key(cis.identity, [locus.key for locus in cis.loci])
    loci = [
        replace(locus, key=content_key(locus.key, key), source=locus.source or own.url)
        for locus in index.loci
    ]
    joined = replace(index, identity=index.identity | {"expression": key}, loci=loci)
    partners = _partners(index, cis, other.url)
    with execute("colocalize", target.url, OUTPUTS, ClusterSettings(), progress) as execution:
        execution.record |= {k: v for k, v in record.items() if k not in _OF_ONE_COMMAND}
        execution.record["expression"] = {"traits": len(cis.traits), "loci": len(cis.loci)}
        execution.begin(
            record["settings"] | {"out": target.url}, other.record()["inputs"] | record["inputs"]
        )
        execution.discard([*SUMMARIES, f"{WORK}/{INDEX}"])
        task = partial(
            _compare_all,
            Results(own),
            Results(other),
            Results(target),
            index,
            cis,
            joined,
            partners,
        )
        counts, strangers = execution.stages.run_here("Colocalisation", task)
        by_founders = _has_founders(index, cis) and counts.any()
        if empty := [kind for kind, run in (("traits'", index), ("cis", cis)) if not run.loci]:
            verdict = f"The {empty[0]} run has no loci, so there is nothing to compare."
            log.warning("%s", verdict)
        else:
            verdict = _by_position(cis) if by_founders else _judge(counts, own, other)
        execution.record["choices"] = [*record.get("choices", ()), verdict, *_unused(strangers)]
        execution.keep_only([each.key for each in index.traits] + [each.key for each in loci])
        publish(execution, joined, content_key(joined.as_row()), report)
    return RunResult(target.url)


def _open(folder: RunFolder) -> Index:
    require_undamaged(folder, ignoring_tables=True)
    index = Results(folder).index()
    if "expression" in index.identity:
        raise InputError(
            f"{folder.url} is already colocalised. Give the run that it came from, "
            "and a new --out for each tissue."
        )
    if index.unit != "bp":
        raise InputError(
            f"{folder.url} is mapped in centimorgans, and genes are placed in bases. Run it again "
            "with the markers' physical map as --positions."
        )
    if not Results(folder).finished_keys().issuperset(locus.key for locus in index.loci):
        raise InputError(f"{folder.url} is not finished. Repeat its command first.")
    return index


def _has_founders(*indexes: Index) -> bool:
    return any("founders" in index.identity for index in indexes)


def _partners(index: Index, cis: Index, url: str) -> Callable[[LocusEntry], list[LocusEntry]]:
    """What gives the expression loci that overlap a locus."""
    labels = match_chromosomes(cis.chromosomes, index.chromosomes, url)
    on = grouped(cis.loci, lambda locus: labels.get(locus.chrom))
    return lambda locus: [
        each
        for each in on.get(locus.chrom, ())
        if each.start <= locus.end and locus.start <= each.end
    ]


def _compare_all(
    own: Results,
    other: Results,
    target: Results,
    index: Index,
    cis: Index,
    joined: Index,
    partners: Callable[[LocusEntry], list[LocusEntry]],
) -> tuple[Ints, list[str]]:
    """Write the new loci. Returns the sum of the comparisons' counts, and the `unranked`."""
    rows, rho = {trait.name: trait.row for trait in cis.traits}, index.identity["rho"]
    by_founders, by_span = (
        _has_founders(index, cis),
        index.identity["genes"] != cis.identity["genes"],
    )

    @lru_cache(_LOCI_HELD)
    def gene_signals(key: str, finest: Matching) -> tuple[StoredSignals, StoredSignals, Matching]:
        """As they are shown, as they are compared, and how they are matched."""
        result = other.loci.read_json(f"{key}.json")
        matching = "position" if finest == "alleles" and not names_bases(result) else finest
        signals = partial(StoredSignals.of, result, cis.identity["rho"])
        return signals("position"), signals(matching), matching

    counts, strangers = np.zeros(3, np.int64), []
    pairs = sorted(
        zip(index.loci, joined.loci, strict=True), key=lambda p: (p[0].chrom, p[0].start)
    )
    for (entry, renamed), result in zip(pairs, own.read_loci([p[0] for p in pairs]), strict=True):
        if result["variants"] and (near := partners(entry)):
            _require_signal_genes(result, own.folder)
            finest: Matching = "alleles" if names_bases(result) else "position"
            finest, found = "stretch" if by_founders else finest, []
            keyed = cache(partial(StoredSignals.of, result, rho))
            for locus in near:
                (shown, signals, matching), row = gene_signals(locus.key, finest), rows[locus.trait]
                stretches = (row["window_end"] - row["window_start"]) // STRETCH
                places = stretches if by_founders else row["n_tested"]
                comparison = compare(keyed(matching), signals, places)
                counts += comparison.counts
                row = named_as_in(result, row, by_span)
                found.append(Partner(row, locus.id, shown, comparison.probability))
            result = with_expression(result, keyed("position"), found, rho)
            strangers += unranked(result)
        target.write_locus(renamed.key, result)
    for name in (f"{trait.key}.npz" for trait in index.traits):
        target.overviews.write_bytes(name, own.overviews.read_bytes(name))
    return counts, list(dict.fromkeys(strangers))


def _unused(names: list[str]) -> list[str]:
    sentence = (
        f"The expression of {some(names)} shares a trait's signal, but is of no gene that is "
        "ranked, so it moves no rank. Check --genes and --gene-type in both runs."
    )
    return [sentence] if names else []


def _require_signal_genes(result: Row, folder: RunFolder) -> None:
    if "signal_genes" not in result:
        raise InputError(
            f"{folder.url} was made by an earlier gwfm, which did not keep each signal's genes. "
            "Repeat its command, with a new --out."
        )


def _by_position(cis: Index) -> str:
    sentence = (
        "A cross is mapped by its founders, so signals are compared by where they lie, and not by "
        "their variants."
    )
    if _has_founders(cis) and cis.identity["cis_window"] < _WINDOW_OF_A_CROSS:
        sentence += (
            f" Windows of {cis.identity['cis_window']:,} bases show little of that. Repeat the cis "
            f"run with --cis-window {_WINDOW_OF_A_CROSS}."
        )
    return sentence


def _judge(counts: Ints, own: RunFolder, other: RunFolder) -> str:
    """A sentence on how well the variants match, or an error if they hardly do."""
    ours, theirs, matched = counts.tolist()
    if not ours + theirs:
        sentence = "No locus overlaps a gene's cis signal, so the ranks are as they were."
        log.warning("%s Check that both runs have one genome build.", sentence)
        return sentence
    sentence = (
        f"Over all pairs of overlapping loci, {matched:,} variants match in position and alleles, "
        f"of the traits' {ours:,} and the genes' {theirs:,}."
    )
    if matched < _LEAST_MATCHED * max(min(ours, theirs), 1):
        raise InputError(
            f"{own.url} and {other.url} have too few variants in common. {sentence} Put both on "
            "one genome build, and impute them to one panel."
        )
    is_poor = matched < _WELL_MATCHED * max(ours, theirs)
    log.log(logging.WARNING if is_poor else logging.INFO, "%s", sentence)
    return sentence
