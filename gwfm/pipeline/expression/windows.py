"""Each expression trait's window of the genome, and the gene that it measures."""

from dataclasses import dataclass

import pandas as pd

from gwfm.errors import InputError
from gwfm.io.annotation.chromosomes import match_chromosomes
from gwfm.io.samples.expression import unversioned
from gwfm.pipeline.run.workspace import Sites
from gwfm.store.runs.results import Row


@dataclass(frozen=True)
class CisWindow:
    """The `rows` of the sites from base `start` to base `end`."""

    chrom: str
    start: int
    end: int
    rows: range


def place_windows(places: pd.DataFrame, reach: int, sites: Sites, url: str) -> dict[str, CisWindow]:
    """By trait, for those whose window holds anything."""
    labels = match_chromosomes(places["chrom"].unique(), sites.chromosomes, url)
    windows = {}
    for name, label, first, last in places[["chrom", "start", "end"]].itertuples(name=None):
        if label in labels:
            bounds = labels[label], max(first - reach, 1), last + reach
            if rows := sites.rows_in(*bounds):
                windows[name] = CisWindow(*bounds, rows)
    if not windows:
        raise InputError(
            f"{url}: no trait has a variant within {reach:,} bases. Check the genome build, or "
            "raise --cis-window."
        )
    return windows


def measured_genes(places: pd.DataFrame, genes: pd.DataFrame) -> dict[str, Row]:
    """By trait: the gene that its id names, or else its group, as an exon's does.

    GTEx ends a splice junction's id with its gene's, after a colon. Without a gene, the trait
    stands for itself.
    """
    known: dict[str, list[Row]] = {}
    for row in genes[["gene", "gene_id", "chrom", "start", "end"]].to_dict("records"):
        for alias in {unversioned(row["gene"]), unversioned(row["gene_id"])}:
            known.setdefault(alias, []).append({str(key): value for key, value in row.items()})
    measured = {}
    for name, start, end, group in places[["start", "end", "group"]].itertuples(name=None):
        itself = {"gene": name, "gene_id": name, "start": start, "end": end}
        aliases = map(unversioned, (name, group, name.rpartition(":")[2]))
        alike = next((known[alias] for alias in aliases if alias in known), [itself])
        # A name can belong to several genes.
        gene = alike[min((abs(each["start"] - start), at) for at, each in enumerate(alike))[1]]
        measured[name] = {
            "gene": gene["gene"],
            "gene_id": gene["gene_id"],
            "gene_annotated": gene is not itself,
            "gene_start": int(gene["start"]),
            "gene_end": int(gene["end"]),
        }
    return measured
