"""Gene annotations in any supported format, as one table of genes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gwfm.errors import InputError, some
from gwfm.io.annotation.builds import known_build
from gwfm.io.annotation.gene_tables import read_gene_table
from gwfm.io.annotation.gff import Declarations, is_gff, read_gff
from gwfm.io.text.files import open_text
from gwfm.io.text.layout import name_key

log = logging.getLogger(__name__)

GENE_COLUMNS = ["gene", "gene_id", "chrom", "start", "end", "strand", "description", "synonyms"]
_CODING = "proteincoding"
_BLANKS = ["", ".", "NA"]
_TOP_CHARACTERS = 1 << 16


@dataclass(frozen=True)
class Annotation:
    url: str
    genes: pd.DataFrame
    """gene, gene_id (unique), chrom, start, end (1-based, inclusive), strand and two of text."""
    counts: dict[str, int]
    build: str | None = None
    chromosome_lengths: dict[str, int] = field(default_factory=dict)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    """Other names that the file gives to its chromosomes."""


def read_genes(url: str, gene_types: Sequence[str] = ()) -> Annotation:
    """Read GFF3, GTF, refFlat or BED, whichever the content shows it to be.

    Where the file gives types, `gene_types` defaults to protein_coding; "all" keeps every gene.
    """
    with open_text(url) as stream:
        top = stream.read(_TOP_CHARACTERS)
    if top.startswith("##fileformat=VCF"):
        raise InputError(f"{url} is a VCF file. Give genes as GFF3, GTF, refFlat or BED.")
    if is_gff(top):
        rows, declared = read_gff(url)
    else:
        comments = [line for line in top.split("\n") if line.startswith(("#", "track"))]
        rows, declared = read_gene_table(url), Declarations(known_build(" ".join(comments)))
    if rows.empty:
        raise InputError(f"{url} has no genes: no line is a gene or has a gene_id.")
    genes = _one_row_per_gene(_named(rows))
    chosen = _of_types(genes, gene_types, url)
    chosen = chosen.assign(synonyms=_distinct_synonyms(chosen))
    log.info("%s: using %s of its %s genes", url, f"{len(chosen):,}", f"{len(genes):,}")
    return Annotation(
        url,
        _with_unique_ids(chosen)[GENE_COLUMNS].reset_index(drop=True),
        {"genes in the annotation": len(genes), "genes of the chosen types": len(chosen)},
        declared.build,
        declared.lengths,
        declared.aliases,
    )


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    """Let the name and the id stand in for each other, and the place for both."""
    ids = rows["gene_id"].mask(rows["gene_id"].isin(_BLANKS), rows["gene"])
    if (nameless := ids.isin(_BLANKS)).any():
        place = rows["chrom"] + ":" + rows["start"].astype(str) + "-" + rows["end"].astype(str)
        ids = ids.mask(nameless, place)
    return rows.assign(
        gene_id=ids,
        gene=rows["gene"].mask(rows["gene"].isin(_BLANKS), ids),
        # Ensembl ends each description with where it came from.
        description=rows["description"].str.replace(r" *\[Source:.*", "", regex=True),
    )


def _one_row_per_gene(rows: pd.DataFrame) -> pd.DataFrame:
    """Merge overlapping rows of one id, which are transcripts. Rows apart are gene copies."""
    if rows["gene_id"].is_unique:
        return rows
    rows = rows.reset_index(drop=True).sort_values(["gene_id", "chrom", "start"])
    same_gene = [rows["gene_id"], rows["chrom"]]
    reached = rows["end"].groupby(same_gene).cummax().groupby(same_gene).shift()
    rows["copy"] = np.cumsum(~(rows["start"] <= reached + 1))
    rows["start"] = rows.groupby("copy")["start"].transform("min")
    rows["end"] = rows.groupby("copy")["end"].transform("max")
    named = rows[rows["synonyms"] != ""].drop_duplicates(["copy", "synonyms"])
    synonyms = named.groupby("copy")["synonyms"].agg(",".join).to_dict()
    rows["synonyms"] = [synonyms.get(copy, "") for copy in rows["copy"]]
    # One coding transcript makes a coding gene.
    coding_first = np.argsort(rows["gene_type"] != "protein_coding", kind="stable")
    return rows.iloc[coding_first].drop_duplicates("copy").sort_index()


def _distinct_synonyms(genes: pd.DataFrame) -> list[str]:
    """Each once, without the gene's own name and id. NCBI's tables have bars between them."""

    def distinct(text: str, *own: str) -> str:
        names = dict.fromkeys(name.strip() for name in text.replace("|", ",").split(","))
        return ",".join(name for name in names if name not in (*own, *_BLANKS, "-"))

    columns = (genes[name].tolist() for name in ("synonyms", "gene", "gene_id"))
    return [text and distinct(text, *own) for text, *own in zip(*columns, strict=True)]


def _of_types(genes: pd.DataFrame, wanted: Sequence[str], url: str) -> pd.DataFrame:
    keys = {name: name_key(name) for name in genes["gene_type"].unique()}
    chosen = {name_key(name) for name in wanted} or {_CODING}
    if "all" in chosen or not (wanted or {_CODING, ""} & set(keys.values())):
        return genes
    if unknown := [name for name in wanted if name_key(name) not in keys.values()]:
        offered = some(filter(None, genes["gene_type"].value_counts().index), 15)
        advice = f"It has {offered}." if offered else "It gives no types, so omit --gene-type."
        raise InputError(f"{url} has no genes of type {some(unknown)}. {advice}")
    # A gene of no stated type may well be coding, so the default keeps it.
    names = [name for name, key in keys.items() if key in chosen or not (key or wanted)]
    return genes[genes["gene_type"].isin(names)]


def _with_unique_ids(genes: pd.DataFrame) -> pd.DataFrame:
    """Tell the copies of a gene apart by where they start."""
    repeated = genes["gene_id"].duplicated(keep=False)
    if not repeated.any():
        return genes
    placed = genes["gene_id"] + "@" + genes["chrom"] + ":" + genes["start"].astype(str)
    return genes.assign(gene_id=genes["gene_id"].mask(repeated, placed))
