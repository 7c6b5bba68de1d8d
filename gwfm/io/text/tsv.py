"""gwfm's own tables as tab-separated text, and back."""

import io
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Floats
from gwfm.store.folder import Folder

_DIGITS = 6
_TEXT_COLUMNS = frozenset(
    {"trait", "outcome", "locus", "gene", "gene_id", "variant", "lead_variant", "chrom", "strand"}
    | {"effect_allele", "other_allele", "method", "notes", "reason", "kind"}
    | {"first", "second", "given", "given_level", "level", "best_variant", "identical_to"}
    | {"mode", "kinship", "environments", "description", "synonyms", "unit", "founder", "founders"}
    | {"expression_trait", "expression_locus"}
)
_OPTIONAL_TEXT_COLUMNS = frozenset({"identical_to", "mode", "environments"})
# A spreadsheet runs a cell that starts with one of = + - @, unless an apostrophe comes first.
# Text that already has apostrophes there gains one more, so that reading can always remove one.
FORMULA = r"'*(?:\s*[=+@-].|\s*=)"


def tsv_bytes(frame: pd.DataFrame, header: bool = True) -> bytes:
    """Write flags as true and false, missing values as NA and floats to six digits."""
    names = _safe_text(pa.array([str(name) for name in frame.columns], pa.large_string()))
    top = ("\t".join(names.to_pylist()) + "\n").encode() if header else b""
    if frame.empty:
        return top
    columns = [_format(column).fill_null("NA") for _, column in frame.items()]
    tab, newline, nothing = (pa.scalar(text, pa.large_string()) for text in ("\t", "\n", ""))
    columns[-1] = pc.binary_join_element_wise(columns[-1], nothing, newline)
    rows = pc.binary_join_element_wise(*columns, tab)
    body = pc.binary_join(pa.LargeListArray.from_arrays([0, len(rows)], rows), nothing)
    return top + bytes(body[0].as_buffer())


def _format(column: pd.Series[float]) -> pa.Array:
    values = pa.array(column, from_pandas=True)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_floating(values.type):
        return _format_floats(np.asarray(values, dtype=np.float64))
    text = values.cast(pa.large_string())
    return text if pa.types.is_primitive(values.type) else _safe_text(text)


def _format_floats(values: Floats) -> pa.Array:
    """Round in bulk where a power of ten is exact, so that the shortest form has six digits."""
    with np.errstate(divide="ignore", invalid="ignore"):
        places = _DIGITS - 1 - np.floor(np.log10(np.abs(values)))
    ordinary = (places >= 0) & (places <= 22)
    scale = 10.0 ** np.where(ordinary, places, 0)
    rounded = np.rint(values * scale) / scale + 0.0
    extreme = np.isfinite(places) & ~ordinary
    rounded[extreme] = [float(f"{value:.{_DIGITS}g}") for value in values[extreme].tolist()]
    return pa.array(rounded, from_pandas=True).cast(pa.large_string())


def _safe_text(text: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring_regex(text, "^[\\s'=+@-]|[\t\n\r\"]")).as_py():
        return text
    text = pc.replace_substring_regex(text, "[\t\n\r]", " ")
    text = pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1")
    quoted = pc.replace_substring_regex(pc.replace_substring(text, '"', '""'), "^(.+)$", r'"\1"')
    return pc.if_else(pc.match_substring(text, '"'), quoted, text)


def read_tsv(content: bytes) -> pd.DataFrame:
    """Read what `tsv_bytes` wrote. Names and chromosomes stay text, even NA or 1."""
    names = pd.read_csv(io.BytesIO(content), sep="\t", nrows=0).columns
    never_missing = _TEXT_COLUMNS - _OPTIONAL_TEXT_COLUMNS
    frame = pd.read_csv(
        io.BytesIO(content),
        sep="\t",
        dtype={name: kind for name in names if (kind := _type_of(name))},
        keep_default_na=False,
        na_values={name: ["NA"] for name in names if name not in never_missing},
        low_memory=False,
    )
    escaped = f"^'({FORMULA})"
    for name in frame.columns:
        if b"'" in content and pd.api.types.is_string_dtype(frame[name].dropna()):
            frame[name] = frame[name].str.replace(escaped, r"\1", regex=True)
    return frame.set_axis(frame.columns.str.replace(escaped, r"\1", regex=True), axis="columns")


def read_stored_table(folder: str, name: str) -> pd.DataFrame:
    return read_tsv(Folder(folder).read_bytes(f"{name}.tsv"))


def stored_table(name: str) -> cached_property[pd.DataFrame]:
    """An attribute that is read from its owner's folder, `out`, when it is first used."""
    return cached_property(lambda result: read_stored_table(result.out, name))


def _type_of(column: str) -> type | None:
    """So that a column has one type, even if it is empty or its numbers happen to be whole."""
    if column in _TEXT_COLUMNS:
        return str
    if column.endswith(("probability", "sampling_error", "expected_signals")):
        return float
    return bool if column in ("in_set", "selected") else None
