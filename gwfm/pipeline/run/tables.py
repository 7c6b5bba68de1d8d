"""The merge stage: the stored loci become the genome-wide tables."""

import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from itertools import batched
from typing import Any

import pandas as pd

from gwfm.errors import GwfmError, some
from gwfm.io.text.tsv import tsv_bytes
from gwfm.pipeline.core.execution import Execution
from gwfm.pipeline.report.stage import write_report
from gwfm.reporting.source import run_source
from gwfm.store.genotypes.source import in_unit
from gwfm.store.runs.folder import REPORT
from gwfm.store.runs.results import ASSOCIATIONS, EXCLUDED, Index, LocusEntry, Results, Row

log = logging.getLogger(__name__)

_HEADERS = {
    "genes": "trait locus gene gene_id chrom start end n_variants probability rank in_set strand "
    "description synonyms",
    "loci": "trait locus chrom start end lead_variant lead_p n_variants n_genes expected_signals "
    "set_size set_probability method notes lead_position adjusted_p no_signal_probability "
    "outside_probability variant_set_size sampling_error mode environments "
    "interval_start interval_end unit",
    "variants": "trait locus variant chrom position z probability signal in_set effect_allele "
    "other_allele frequency p lead_r2",
}
COLUMNS = {table: header.split() for table, header in _HEADERS.items()}
FOUNDER_EFFECTS = "founder_effects"
_EFFECTS = ("founder", "frequency", "effect", "se")
_CROSS_COLUMNS = {
    **COLUMNS,
    "loci": [*COLUMNS["loci"], "lod"],
    "variants": [*COLUMNS["variants"], "founders"],
    FOUNDER_EFFECTS: ["trait", "locus", "signal", "chrom", "position", "centimorgans", *_EFFECTS],
}
COLOCALIZATION = "colocalization"
_PAIR = "trait locus gene gene_id expression_trait probability signal expression_locus"
_COLOCALIZED_COLUMNS = {COLOCALIZATION: [*_PAIR.split(), "expression_signal"]}
_POSITIONS = ("start", "end", "position", "lead_position", "interval_start", "interval_end")
NEAR_MISS_COLUMNS = ["trait", "chrom", "position", "variant", "p", "reason"]
_TABLES = (*COLUMNS, "traits", "near_misses")
_WHOLE_NUMBERS = ("n_variants", "n_genes", "set_size", "variant_set_size", *_POSITIONS[3:])
_LOCI_AT_ONCE = 1000


def table_name(table: str, complete: bool = True) -> str:
    """A table that lacks loci has another name, so that no script takes it for the whole."""
    return f"{table}.tsv" if complete else f"{table}.incomplete.tsv"


SUMMARIES = (
    REPORT,
    *(
        table_name(t, complete)
        for t in (*_TABLES, FOUNDER_EFFECTS, COLOCALIZATION)
        for complete in (True, False)
    ),
)
OUTPUTS = (*SUMMARIES, ASSOCIATIONS, EXCLUDED)


def is_published(execution: Execution, results_key: str, report: bool) -> bool:
    names = [*map(table_name, _TABLES), *([REPORT] if report else [])]
    return execution.has_published(results_key, names)


def publish(execution: Execution, index: Index, results_key: str, report: bool) -> None:
    """Write the tables and the report and close the run. Then raise if loci are missing."""
    results = Results(execution.folder)
    results.write_index(index)
    finished = results.finished_keys()
    missing = [locus for locus in index.loci if locus.key not in finished]
    for locus in missing:
        log.warning("Locus %s failed: %s", locus.id, _reason(locus))
    failed = {locus.id: _reason(locus) for locus in missing}
    execution.record |= {"n_loci": len(index.loci), "failed_loci": failed}
    execution.record["traits"] = [trait.row for trait in index.traits]
    if missing or not is_published(execution, results_key, report):
        execution.discard(SUMMARIES)
        write = partial(_write_tables, results, index, finished, complete=not missing)
        execution.stages.run_here("Merge", write)
        if report:
            write_report(execution, run_source)
    execution.finish("incomplete" if missing else "complete", results_key=results_key)
    if missing:
        raise GwfmError(
            f"{len(missing)} of {len(index.loci)} loci have no result: "
            f"{some((f'{name} ({reason})' for name, reason in failed.items()), 3)}. The others are "
            f"in {execution.folder.locate(table_name('genes', complete=False))}. "
            "Repeat the run to try the missing loci again."
        )


def _reason(locus: LocusEntry) -> str:
    return locus.error or "the run stopped before it"


def _write_tables(results: Results, index: Index, finished: set[str], complete: bool) -> None:
    stored = results.read_loci([locus for locus in index.loci if locus.key in finished])
    loci = (next(stored) if locus.key in finished else _failure(locus) for locus in index.loci)
    tables = _CROSS_COLUMNS if "founders" in index.identity else COLUMNS
    tables = tables | _COLOCALIZED_COLUMNS if "expression" in index.identity else tables

    def write(table: str, rows: pd.DataFrame) -> None:
        placed = {name: in_unit(rows[name], index.unit) for name in _POSITIONS if name in rows}
        handles[table].write(tsv_bytes(rows.assign(**placed) if len(rows) else rows, header=False))

    with ExitStack() as files:
        handles = {
            table: files.enter_context(results.folder.writer(table_name(table, complete)))
            for table in dict.fromkeys([*_TABLES, *tables])
        }
        for table, columns in tables.items():
            handles[table].write(tsv_bytes(pd.DataFrame(columns=columns)))
        for batch in batched(loci, _LOCI_AT_ONCE, strict=False):
            rows = pd.DataFrame([result["locus"] for result in batch], columns=tables["loci"])
            write(
                "loci", rows.astype(dict.fromkeys(_WHOLE_NUMBERS, "Int64")).assign(unit=index.unit)
            )
            for table in tables.keys() - {"loci"}:
                write(table, _stack(batch, table, tables[table]))
        n_loci = Counter(locus.trait for locus in index.loci)
        traits = pd.DataFrame([trait.row for trait in index.traits])
        traits.insert(1, "n_loci", [n_loci[trait.name] for trait in index.traits])
        handles["traits"].write(tsv_bytes(traits))
        near_misses = pd.DataFrame(index.near_misses(), columns=NEAR_MISS_COLUMNS)
        handles["near_misses"].write(tsv_bytes(near_misses))


def _failure(locus: LocusEntry) -> Row:
    row = {**asdict(locus), "locus": locus.id, "method": "failed", "notes": _reason(locus)}
    return {"locus": row, "genes": {}, "variants": {}}


def _stack(batch: Iterable[Row], table: str, names: list[str]) -> pd.DataFrame:
    columns: dict[str, list[Any]] = {name: [] for name in names}
    for result in batch:
        own = result.get(table, {})
        count = max(map(len, own.values()), default=0)
        for name, values in columns.items():
            values += own[name] if name in own else [result["locus"].get(name, "")] * count
    return pd.DataFrame(columns)
