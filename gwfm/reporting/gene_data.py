"""What the page's script builds the gene tables from, only as they come into view."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow.parquet as pq

from gwfm.io.text.tsv import FORMULA
from gwfm.reporting.figures.layout import MAIN, WIDTH
from gwfm.reporting.findings import Findings, LocusFinding
from gwfm.store.runs.results import Results

_OF_A_GENE = ("gene", "gene_id", "chrom", "start", "end", "strand", "description", "synonyms")
_MOST_LETTERS_OF_NAMES = 3_000_000


def annotated_names(results: Results, findings: Findings) -> dict[str, str] | None:
    """For the id of each gene that the run used, its name, id and synonyms with tabs between them.

    A merged or colocalised folder has no annotation.
    """
    shelf, name = results.folder.work / "annotations", f"{findings.genes_key}.parquet"
    if not findings.loci or not shelf.exists(name):
        return None
    genes = pq.ParquetFile(io.BytesIO(shelf.read_bytes(name))).read(use_threads=False)
    blanks = [""] * len(genes)
    columns = (
        genes[column].to_pylist() if column in genes.column_names else blanks
        for column in ("gene", "gene_id", "synonyms")
    )
    names = {
        gene_id: "\t".join(dict.fromkeys(filter(None, [gene, gene_id, *synonyms.split(",")])))
        for gene, gene_id, synonyms in zip(*columns, strict=True)
    }
    return names if sum(map(len, names.values())) <= _MOST_LETTERS_OF_NAMES else None


def gene_data(
    findings: Findings, loci: Sequence[LocusFinding], names: Mapping[str, str] | None
) -> dict[str, Any]:
    """A gene is described once, in `genes`, and each locus has the numbers of its own.

    `unlisted` has the names of the annotation's other genes, if they are known.
    """
    numbers: dict[tuple[Any, ...], int] = {}
    described = [_locus_data(locus, numbers) for locus in loci if locus.genes["gene"]]
    genes = {name: [gene[at] for gene in numbers] for at, name in enumerate(_OF_A_GENE)}
    listed = set(genes["gene_id"])
    return {
        "axis": [edge / WIDTH for edge in MAIN],
        "formula": FORMULA,
        "loci": described,
        "genes": genes,
        "unlisted": names and [text for gene_id, text in names.items() if gene_id not in listed],
        "absence": _absence(findings, loci),
    }


def _locus_data(locus: LocusFinding, numbers: dict[tuple[Any, ...], int]) -> dict[str, Any]:
    """Nothing is rounded, so that the script shows the same percentages as the figure."""
    genes = zip(*(locus.genes[name] for name in _OF_A_GENE), strict=True)
    return {
        "genes": [numbers.setdefault(gene, len(numbers)) for gene in genes],
        "probability": locus.genes["probability"],
        "variants": locus.genes["n_variants"],
        "id": locus.id,
        "anchor": locus.anchor,
        "trait": locus.trait,
        "place": locus.short_place,
        "chrom": locus.row["chrom"],
        "extent": locus.facts.extent,
        "setSize": locus.row["set_size"],
    }


def _absence(findings: Findings, loci: Sequence[LocusFinding]) -> str:
    """All that is known of a gene which the annotation has and the page does not list."""
    if findings.missing:
        return "in no locus that has a result; the run is incomplete"
    if len(loci) < len(findings.loci):
        return "not among the genes that fit on this page; look in genes.tsv"
    if any(len(locus.genes["gene"]) < locus.row["n_genes"] for locus in loci):
        return "in no locus's set; genes.tsv may rank it lower"
    return "not among the genes of any locus"
