"""The founders' sequence variants, from R/qtl2's SQLite or from a genotype store."""

import logging
import sqlite3
import string
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from gwfm.arrays import Floats
from gwfm.errors import InputError, some
from gwfm.io.annotation.chromosomes import match_chromosomes
from gwfm.io.remote import is_file, local_copy, open_file
from gwfm.io.text.layout import name_key
from gwfm.store.genotypes.reader import open_store

log = logging.getLogger(__name__)

COLUMNS = ["variant", "position", "effect_allele", "other_allele"]
_SQLITE = b"SQLite format 3\0"
# The founders A to H of the Collaborative Cross and the Diversity Outbred.
_MOUSE_STRAINS = "aj c57bl6j 129s1svimj nodshiltj nzohlltj casteij pwkphj wsbeij".split()  # noqa: SIM905
_NOT_FOUNDERS = {"snp_id", "chr", "pos", "alleles", "sdp", "ensembl_gene", "consequence", "type"}
_CHROMOSOMES = """
WITH RECURSIVE seen(chr) AS (
    SELECT MIN(chr) FROM variants
    UNION ALL SELECT (SELECT MIN(chr) FROM variants WHERE chr > seen.chr) FROM seen
    WHERE seen.chr IS NOT NULL
) SELECT chr FROM seen WHERE chr IS NOT NULL
"""


class Catalogue(Protocol):
    """It goes into tasks, so it holds only paths and names."""

    def between(self, chrom: str, start: int, end: int) -> tuple[pd.DataFrame, Floats]:
        """The variants' COLUMNS, and each founder's share of the effect allele, or NaN."""


def is_sqlite(url: str) -> bool:
    if not is_file(url):
        return False
    with open_file(url) as handle:
        return handle.read(len(_SQLITE)) == _SQLITE


@dataclass(frozen=True)
class SqliteCatalogue:
    """`labels` are its names for our chromosomes, and `bits` each founder's place in `sdp`."""

    url: str
    labels: dict[str, str]
    bits: list[int]

    @classmethod
    def open(cls, url: str, founders: list[str], chromosomes: list[str]) -> SqliteCatalogue:
        with _database(url) as database:
            database.execute("SELECT snp_id, chr, pos, alleles, sdp FROM variants LIMIT 1")
            columns = [row[1] for row in database.execute("PRAGMA table_info(variants)")]
            theirs = [str(row[0]) for row in database.execute(_CHROMOSOMES)]
        names = [name for name in columns if name not in _NOT_FOUNDERS] or founders
        labels = {ours: own for own, ours in match_chromosomes(theirs, chromosomes, url).items()}
        return cls(url, labels, _columns_of(founders, names, url))

    def between(self, chrom: str, start: int, end: int) -> tuple[pd.DataFrame, Floats]:
        query = (
            "SELECT snp_id, pos, alleles, sdp FROM variants "
            "WHERE chr = ? AND pos BETWEEN ? AND ? AND sdp IS NOT NULL ORDER BY pos"
        )
        with _database(self.url) as database:
            found = database.execute(query, (self.labels.get(chrom), start, end)).fetchall()
        rows = [_described(chrom, *row[:3]) for row in found]
        patterns = np.array([row[3] for row in found], np.int64)
        return pd.DataFrame(rows, columns=COLUMNS), (patterns[:, None] >> self.bits & 1) * 1.0


def _described(chrom: str, name: str | None, position: int, alleles: Any) -> tuple[Any, ...]:
    reference, _, others = str(alleles or ".|.").partition("|")
    return name or f"{chrom}:{position}", int(position), others or ".", reference


@contextmanager
def _database(url: str) -> Iterator[sqlite3.Connection]:
    try:
        with local_copy(url) as path:
            address = f"{path.as_uri()}?mode=ro&immutable=1"
            with closing(sqlite3.connect(address, uri=True)) as database:
                yield database
    except sqlite3.Error as error:
        raise InputError(
            f"{url} is damaged, or not R/qtl2's database of variants ({error}). It needs a table "
            "`variants` with snp_id, chr, pos, alleles and sdp."
        ) from error


@dataclass(frozen=True)
class StoreCatalogue:
    store_url: str
    labels: dict[str, str]
    columns: list[int]

    @classmethod
    def open(
        cls, store_url: str, url: str, founders: list[str], chromosomes: list[str]
    ) -> StoreCatalogue:
        """`url` is the file that the store was made from."""
        store = open_store(store_url)
        matches = match_chromosomes(store.chromosomes, chromosomes, url)
        columns = _columns_of(founders, store.samples.ids or [], url)
        return cls(store_url, {ours: own for own, ours in matches.items()}, columns)

    def between(self, chrom: str, start: int, end: int) -> tuple[pd.DataFrame, Floats]:
        store = open_store(self.store_url)
        rows = store.rows_in(self.labels.get(chrom, ""), start, end)
        shares = store.dosages(rows.start, rows.stop)[:, self.columns] / 2
        return store.variants(rows.start, rows.stop).select(COLUMNS).to_pandas(), shares


def _columns_of(founders: list[str], names: list[str], url: str) -> list[int]:
    """By name. Founders that have only letters are the mouse strains, or are taken in order."""
    keys, ours = list(map(name_key, names)), list(map(name_key, founders))
    are_letters = ours == list(string.ascii_lowercase[: len(ours)])
    for wanted in (ours, *([_MOUSE_STRAINS] if are_letters and len(ours) == 8 else [])):
        if set(wanted) <= set(keys):
            return list(map(keys.index, wanted))
    if are_letters and len(names) == len(founders):
        log.warning("%s: took %s as the founders %s", url, some(names, 20), some(founders, 20))
        return list(range(len(names)))
    raise InputError(
        f"{url} has the individuals {some(names, 10)}, and the founders are {some(founders, 20)}. "
        "Give it every founder, a reference strain too, under the cross's name for it."
    )
