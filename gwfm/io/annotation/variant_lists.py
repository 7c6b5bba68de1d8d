"""Lists about variants and genes: priors, gene maps and plain names."""

import re

import numpy as np
import pandas as pd

from gwfm.errors import InputError, some
from gwfm.io.text.files import read_lines
from gwfm.io.text.layout import name_key
from gwfm.io.text.numbers import is_number
from gwfm.io.text.table import Table, parse_table, read_table

VARIANT_NAMES = (
    "variant",
    "rsid",
    "snp",
    "rs",
    "variantid",
    "snpid",
    "markername",
    "markerid",
    "marker",
    "id",
)
NOT_A_PRIOR = "is not a prior probability, which is at least 0 and below 1. Rescale weights first."
_GENE_NAMES = ("gene", "genename", "genesymbol", "symbol", "geneid", "genes")
_PRIOR_NAMES = ("prior", "priorprobability", "probability", "prob", "gamma")
_WEIGHT_NAMES = ("weight", "share")
_LIST_NAMES = (*_GENE_NAMES, *VARIANT_NAMES, "variants", "name", "candidate", "candidates")
_DATE = re.compile(r"\d{1,2}-(?:Mar|Sep|Dec|Oct)(?:-\d+)?|(?:Mar|Sep|Dec|Oct)-\d\d")


def _read(url: str, *roles: tuple[str, ...]) -> tuple[Table, list[int | None]]:
    """A table and its column for each role: by name, or else by position."""
    table = read_table(url, {name for names in roles for name in names})
    if table.header is None and table.first_row_is_header():
        table = table.with_header()
    named = [table.find(names) for names in roles]
    spare = [index for index in range(table.width) if index not in named]
    if table.width > len(roles) and None in named[:2]:
        raise InputError(
            f"{url} has {table.width} columns ({some(table.header or table.row(0))}). Name the "
            f"ones to use in a header: {', '.join(names[0] for names in roles)}."
        )
    if table.width > len(roles) or (table.header and None not in named[:2]):
        return table, named
    return table, [spare.pop(0) if index is None and spare else index for index in named]


def _names(table: Table, column: int) -> list[str]:
    names = table.texts(column)
    table.require(column, np.array([bool(name) for name in names]), "is empty. Give the name.")
    table.require(
        column,
        np.array([not _DATE.fullmatch(name) for name in names]),
        "is a date, which a spreadsheet has made of a gene's name. Restore the name.",
    )
    return names


def _require_consistent(table: Table, rows: pd.DataFrame, keys: list[str], column: int) -> None:
    conflict = rows.duplicated(keys) & ~rows.duplicated()
    table.require(column, ~conflict.to_numpy(), "is listed earlier with another value. Keep one.")


def read_priors(url: str) -> dict[str, float]:
    """Each variant's prior probability of being causal. A missing value means the default."""
    table, (variant, prior) = _read(url, VARIANT_NAMES, _PRIOR_NAMES)
    if variant is None or prior is None:
        raise InputError(f"{url} needs two columns: a variant and its prior probability.")
    values = table.numbers(prior)
    table.require(prior, ~((values < 0) | (values >= 1)), NOT_A_PRIOR)
    rows = pd.DataFrame({"variant": _names(table, variant), "prior": values})
    _require_consistent(table, rows, ["variant"], variant)
    rows = rows.dropna()
    return dict(zip(rows["variant"].tolist(), rows["prior"].tolist(), strict=True))


def read_gene_map(url: str) -> pd.DataFrame:
    """A row for each pair: variant, gene and weight, which is 1 where the file gives none."""
    table, (variant, gene, weight) = _read(url, VARIANT_NAMES, _GENE_NAMES, _WEIGHT_NAMES)
    if variant is None or gene is None:
        raise InputError(f"{url} needs a variant and a gene in each row, and may add a weight.")
    table = table.take(~np.isin(table.texts(gene), ["", ".", "-", "NA"]))
    if not len(table):
        raise InputError(f"{url} assigns no variant to a gene.")
    named = [not (is_number(name) and "." in name) for name in table.texts(gene)]
    table.require(gene, np.array(named), "is no gene. Check which file went to which option.")
    weights = np.ones(len(table)) if weight is None else table.numbers(weight)
    if weight is not None:
        table.require(weight, weights >= 0, "is not a weight. Give a number of 0 or more.")
    rows = pd.DataFrame(
        {"variant": _names(table, variant), "gene": _names(table, gene), "weight": weights}
    )
    rows = rows.assign(gene=rows["gene"].str.split(r"\s*[,;]\s*", regex=True)).explode("gene")
    table = table.take(rows.index.to_numpy())
    _require_consistent(table, rows, ["variant", "gene"], variant)
    return rows[rows["gene"] != ""].drop_duplicates().reset_index(drop=True)


def read_names(url: str) -> list[str]:
    """Names, one to a line, all on one line, or in a table's named or first column."""
    lines = read_lines(url)
    content = [line for line in lines if line.strip() and not line.startswith("#")]
    if len(content) == 1:
        lines = re.split(r"[\s,;]+", content[0])
    table = parse_table(lines, url, _LIST_NAMES)
    names = _names(table, table.find(_LIST_NAMES) or 0)
    return [name for name in dict.fromkeys(names) if name_key(name) not in ("", "na")]
