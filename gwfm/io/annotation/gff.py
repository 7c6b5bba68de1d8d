"""Genes from GFF3 and GTF, streamed in blocks. Both count from 1 and include the end."""

import io
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gwfm.errors import InputError
from gwfm.io.annotation.builds import known_build
from gwfm.io.text.files import text_blocks

_COLUMNS = ["chrom", "source", "feature", "start", "end", "score", "strand", "phase", "attributes"]
_TYPES = dict.fromkeys(("chrom", "source", "feature", "strand", "attributes"), pa.string())
_TYPES |= dict.fromkeys(("start", "end"), pa.int64())
_FEATURE_LINE = re.compile(
    r"^(?:[^#\t\n][^\t\n]*)\t[^\t\n]*\t[^\t\n]*\t\d+\t\d+\t[^\t\n]*\t[-+.?]\t[012.]\t", re.M
)
_GENE_FEATURE = r"(?i)^(?:\w+_)?(?:gene|pseudogene)$"
_NAME = ("gene_name", "Name", "gene", "gene_symbol")
_DESCRIPTION = ("description", "gene_description", "product", "Note", "full_name")
# Araport11 has the id as Name, and FLC as symbol. NCBI's GTF repeats gene_synonym for each.
_SYNONYMS = (
    r"(?i)(?:^|;) *(?:(?:gene_)?(?:symbol|synonyms?)|alias(?:es)?|full_name|(?:old_)?locus_tag)"
    r'(?:=| +)(?:"([^"]*)"|([^;"]*))'
)
# TAIR10 gives a gene's type as a note.
_TYPE_IN_A_NOTE = r"^(?P<type>\w+_gene|pseudogene|\w*RNA)$"
_GENE_PARTS = pa.array(["mRNA", "transcript", "CDS", "exon"])
_TYPE = ("gene_biotype", "gene_type", "biotype", "locus_type")


@dataclass
class Declarations:
    """What a file says about its genome."""

    build: str | None = None
    lengths: dict[str, int] = field(default_factory=dict)
    aliases: dict[str, list[str]] = field(default_factory=dict)


def is_gff(top: str) -> bool:
    """Whether the first part of a file is GFF3 or GTF."""
    return top.startswith("##gff-version") or _FEATURE_LINE.search(top) is not None


def read_gff(url: str) -> tuple[pd.DataFrame, Declarations]:
    """A row for each gene or, where a gene has no line of its own, for each transcript."""
    declared = Declarations()
    genes, parts, modelling = [], [], set()
    for block in text_blocks(url):
        block, sequences, _ = block.partition("##FASTA")
        _read_comments(block, declared)
        rows = _parse_block(block, url)
        _read_regions(rows, declared)
        is_gene = pc.match_substring_regex(rows["feature"], _GENE_FEATURE)
        genes.append(_describe(_without_children(rows.filter(is_gene))))
        parts.append(_transcripts(rows.filter(pc.invert(is_gene)), genes[-1]))
        modelling |= set(
            pc.unique(rows["source"].filter(pc.is_in(rows["feature"], _GENE_PARTS))).to_pylist()
        )
        if sequences:
            break
    whole, pieces = pd.concat(genes), pd.concat(parts)
    # WormBase lists the places of genetic markers as genes, from sources that model no transcript.
    modelling |= set(whole["source"][whole["gene_type"] != ""])
    if (whole["gene_type"] == "protein_coding").any():
        whole["gene_type"] = whole["gene_type"].where(
            whole["source"].isin(modelling), whole["source"]
        )
    pieces = pieces[~pieces["gene_id"].isin(whole["gene_id"])]
    found = pd.concat([whole, _join_transcripts(pieces)], ignore_index=True)
    if (found["end"] < found["start"]).any():
        gene = found["gene_id"][found["end"] < found["start"]].iloc[0]
        raise InputError(f"{url}: {gene} ends before it starts. Give the lower position first.")
    return found, declared


def _read_comments(block: str, declared: Declarations) -> None:
    for line in re.findall(r"\n(#[#!][a-z][^\n]*)", "\n" + block):
        if region := re.match(r"##sequence-region\s+(\S+)\s+1\s+(\d+)", line):
            declared.lengths[region[1]] = int(region[2])
        elif re.match(r"#[#!](?:genome-build|genome-version|description|assembly)", line):
            declared.build = declared.build or known_build(line)


def _parse_block(block: str, url: str) -> pa.Table:
    broken: list[str] = []

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        if "\t" in row.text.strip() and not row.text.startswith("#"):
            broken.append(row.text)
        return "skip"

    def parse(text: str) -> pa.Table:
        content = text.encode() + b"\n"
        return pyarrow.csv.read_csv(
            io.BytesIO(content),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(content), column_names=_COLUMNS
            ),
            pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=skip),
            pyarrow.csv.ConvertOptions(column_types=_TYPES, include_columns=list(_TYPES)),
        )

    try:
        rows = parse(block)
        if not (broken or rows["start"].null_count or rows["end"].null_count):
            return rows.filter(pc.invert(pc.starts_with(rows["chrom"], "#")))
    except pa.ArrowInvalid:
        pass
    return parse(_tidy(block, url))


def _tidy(block: str, url: str) -> str:
    """The slow way, for a block with lines that are not plainly nine fields."""
    lines = []
    for line in block.split("\n"):
        if line.startswith("#") or "\t" not in line.strip():
            continue
        fields = [cell.strip() for cell in line.split("\t", 8)]
        if len(fields) < 9 or not all(re.fullmatch("[0-9]{1,12}", cell) for cell in fields[3:5]):
            raise InputError(
                f"{url} has a line that is not GFF3 or GTF: {line[:80]!r}. Each needs nine fields "
                "with tabs between them. Check that the file was not cut short."
            )
        lines.append("\t".join([*fields[:8], fields[8].replace("\t", " ")]))
    return "\n".join(lines)


def _attribute(attributes: pa.ChunkedArray, *keys: str) -> pa.ChunkedArray:
    """The value of the first of these keys that a row has, as key=value or key "value"."""
    values = pa.chunked_array([pa.nulls(len(attributes), pa.string())])
    for key in keys:
        if not values.null_count:
            break
        pattern = rf'(?:^|;) *{key}(?:=| +)(?P<value>"[^"]+|[^;"]+)'
        found = pc.struct_field(pc.extract_regex(attributes, pattern), "value")
        values = pc.coalesce(values, pc.utf8_ltrim(found, '"'))
    return values


def _other_names(attributes: pa.ChunkedArray) -> pa.Array:
    """Every value of every attribute that names a gene, with commas between them."""
    pattern = re.compile(_SYNONYMS)
    having = pc.if_else(pc.match_substring_regex(attributes, _SYNONYMS), attributes, "")
    joined = (
        ",".join(dict.fromkeys(map("".join, pattern.findall(text or ""))))
        for text in having.to_pylist()
    )
    return pa.array(joined, pa.string())


def _read_regions(rows: pa.Table, declared: Declarations) -> None:
    """The lines with which Ensembl and NCBI describe whole chromosomes."""
    regions = rows.filter(pc.is_in(rows["feature"], pa.array(["chromosome", "region"])))
    for row in regions.filter(pc.equal(regions["start"], 1)).to_pylist():
        pairs = dict(pair.partition("=")[::2] for pair in row["attributes"].split(";"))
        if row["feature"] == "chromosome":
            aliases = pairs.get("Alias", "").split(",")
        elif pairs.get("genome") == "chromosome":
            aliases = [pairs.get("chromosome", "")]
        else:
            continue
        declared.lengths[row["chrom"]] = row["end"]
        declared.aliases[row["chrom"]] = [alias for alias in aliases if alias]


def _without_children(rows: pa.Table) -> pa.Table:
    """Ensembl has also used "pseudogene" as the feature of a pseudogene's transcript."""
    return rows.filter(pc.invert(pc.match_substring(rows["attributes"], "Parent=gene")))


def _describe(rows: pa.Table) -> pd.DataFrame:
    attributes = rows["attributes"]
    frame: pd.DataFrame = rows.select(["chrom", "source", "start", "end", "strand"]).to_pandas()
    # A feature such as protein_coding_gene or pseudogene gives the type where nothing else does.
    noted = pc.struct_field(
        pc.extract_regex(_attribute(attributes, "Note"), _TYPE_IN_A_NOTE), "type"
    )
    implied = pc.replace_substring_regex(
        pc.coalesce(noted, rows["feature"]), "(?i)^gene$|_gene$", ""
    )
    columns = {
        "gene": _attribute(attributes, *_NAME),
        "gene_id": _attribute(attributes, "gene_id", "ID"),
        "gene_type": pc.coalesce(_attribute(attributes, *_TYPE), implied),
        "description": pc.replace_substring_regex(
            _attribute(attributes, *_DESCRIPTION), _TYPE_IN_A_NOTE, ""
        ),
        "synonyms": _other_names(attributes),
    }
    for name, values in columns.items():
        frame[name] = pc.utf8_trim_whitespace(values.fill_null("")).to_pandas()
        if pc.any(pc.match_substring(values, "%")).as_py():
            frame[name] = frame[name].map(unquote)
    return frame


def _transcripts(rows: pa.Table, genes: pd.DataFrame) -> pd.DataFrame:
    """The span of each transcript whose gene_id is not among `genes`, as in UCSC's GTF files."""
    ids = _attribute(rows["attributes"], "gene_id")
    described = pc.is_in(ids, pa.array(genes["gene_id"], pa.string()))
    rows = rows.append_column("id", ids).filter(pc.and_not(pc.is_valid(ids), described))
    rows = rows.append_column("transcript", _attribute(rows["attributes"], "transcript_id"))
    spans = rows.group_by(["chrom", "id", "transcript"], use_threads=False).aggregate(
        [
            ("start", "min"),
            ("end", "max"),
            ("source", "first"),
            ("strand", "first"),
            ("attributes", "first"),
        ]
    )
    spans = spans.rename_columns([name.partition("_")[0] for name in spans.column_names])
    frame = _describe(spans.append_column("feature", pa.repeat("gene", len(spans))))
    return frame.assign(transcript=spans["transcript"].fill_null("").to_pandas())


def _join_transcripts(pieces: pd.DataFrame) -> pd.DataFrame:
    """Join the halves of transcripts that straddle two blocks."""
    rules = dict.fromkeys(("strand", "gene", "gene_type", "description", "synonyms"), "first") | {
        "start": "min",
        "end": "max",
    }
    joined = pieces.groupby(["chrom", "gene_id", "transcript"], sort=False).agg(rules)
    return joined.reset_index().drop(columns="transcript")
