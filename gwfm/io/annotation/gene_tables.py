"""Genes from tables: BED, refFlat and its relatives, and exports that name their columns."""

from collections.abc import Sequence

import pandas as pd

from gwfm.errors import InputError
from gwfm.io.annotation.intervals import coordinates, interval_columns, read_interval_table, spans
from gwfm.io.text.numbers import is_number
from gwfm.io.text.table import Table

_NAME = ("genename", "genesymbol", "symbol", "externalgenename", "gene", "name2", "name")
_ID = ("geneid", "genestableid", "ensemblgeneid", "ensgene", "id")
_TYPE = ("genetype", "genebiotype", "biotype", "type")
_DESCRIPTION = ("description", "genedescription", "product")
_SYNONYMS = ("synonyms", "synonym", "genesynonym", "genesynonyms", "aliases", "alias")
_STRANDS = {"+": "+", "-": "-", "1": "+", "-1": "-"}


def read_gene_table(url: str) -> pd.DataFrame:
    """A row for each row of the file: gene, gene_id, gene_type, chrom, start, end, strand."""
    table = read_interval_table(url)
    if table.header is None and (genes := _read_ucsc(table)) is not None:
        return genes
    _refuse_variants(table)
    if table.header is None and _starts_with_names(table):
        name, strand = (index if index < table.width else None for index in (5, 4))
        return _described(spans(table, (1, 2, 3), zero_based=False), table, [name, 0, None, strand])
    genes = spans(table, *interval_columns(table))
    if table.header is None:
        name, gene_id, gene_type, strand = _bed_columns(table)
    else:
        name, gene_id, gene_type, strand = map(table.find, (_NAME, _ID, _TYPE, ["strand"]))
    if name is None and gene_id is None:
        raise InputError(f"{url} has no gene names. Put them in a fourth column, as BED does.")
    genes = _described(genes, table, [name, gene_id, gene_type, strand])
    coding_start, coding_end = table.find(["cdsstart"]), table.find(["cdsend"])
    if gene_type is None and coding_start is not None and coding_end is not None:
        return genes.assign(gene_type=_coding_types(table, coding_start, coding_end))
    return genes


def _starts_with_names(table: Table) -> bool:
    """MAGMA's gene.loc has an id, a chromosome, a start and an end, which BED could pass for."""
    if table.width < 4 or not all(map(is_number, table.row(0)[2:4])):
        return False
    repeats = len(set(table.texts(0))) > len(set(table.texts(1)))
    return repeats or not is_number(table.row(0)[1]) or table.row(0)[4:5] in (["+"], ["-"])


def _refuse_variants(table: Table) -> None:
    first = table.row(0)
    if table.header is None and table.width == 6 and set(first[4]) <= set("ACGT"):
        raise InputError(
            f"{table.url} lists variants, not genes. Give a GFF3, GTF, refFlat or BED file."
        )


def _bed_columns(table: Table) -> list[int | None]:
    """Name, id, type and strand. Columns after the sixth are free, so go by what they hold."""
    name, strand = (index if index < table.width else None for index in (3, 5))
    extras = range(4, min(table.width, 10))
    gene_type = next((i for i in extras if "protein_coding" in table.texts(i)), None)
    texts = [i for i in extras if i != gene_type and table.row(0)[i][:1].isalpha()]
    gene_id = next((i for i in texts if len(set(table.texts(i))) == len(table)), None)
    return [name, gene_id if table.width < 12 else None, gene_type, strand]


def _read_ucsc(table: Table) -> pd.DataFrame | None:
    """refFlat, or refGene and genePred, where the gene's name follows the exons."""
    first = table.row(0)
    strand = next((i for i in (2, 3) if table.width > i + 7 and first[i] in ("+", "-")), None)
    if strand is None:
        return None
    genes = spans(table, (strand - 1, strand + 1, strand + 2), zero_based=True)
    if table.width > strand + 9:
        name = strand + 9
    else:
        name = 1 if strand == 3 and is_number(first[0]) else 0
    genes = _described(genes, table, [name, None, None, strand])
    return genes.assign(gene_type=_coding_types(table, strand + 3, strand + 4))


def _coding_types(table: Table, start: int, end: int) -> list[str]:
    """UCSC gives no types, but a transcript that codes for nothing has an empty CDS."""
    coding = coordinates(table, end) > coordinates(table, start)
    return ["protein_coding" if flag else "non_coding" for flag in coding]


def _described(genes: pd.DataFrame, table: Table, columns: Sequence[int | None]) -> pd.DataFrame:
    columns = [*columns, table.find(_DESCRIPTION), table.find(_SYNONYMS)]
    name, gene_id, gene_type, strand, description, synonyms = (
        pd.Series("", genes.index) if column is None else table.column(column).to_pandas()
        for column in columns
    )
    strand = strand.map(_STRANDS).fillna(".")
    return genes.assign(
        gene=name,
        gene_id=gene_id,
        gene_type=gene_type,
        strand=strand,
        description=description,
        synonyms=synonyms,
    )
