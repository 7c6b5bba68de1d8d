"""A study's two tables: finding a column in either, and lining it up with the records."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from gwfm.arrays import Floats
from gwfm.errors import InputError, some
from gwfm.io.samples.columns import MissingCodes, numeric_column, sex_column
from gwfm.io.samples.table import SampleTable


@dataclass(frozen=True)
class StudyTables:
    """The phenotypes and the covariates' own table, with columns by the phenotypes' records."""

    traits: SampleTable
    own: SampleTable | None
    codes: MissingCodes
    spare: SampleTable | None = None
    """A cross's own covariates, which count only if they are named."""

    @property
    def sources(self) -> list[SampleTable]:
        return [table for table in (self.own, self.traits, self.spare) if table is not None]

    def aligned[Column: Floats | pd.Categorical](
        self, source: SampleTable, values: Column
    ) -> Column:
        """A sample's one row serves all its records. Several rows pair with them in order."""
        if np.array_equal(source.owners, self.traits.owners):
            return values
        if len(source.owners) > source.n_samples:
            raise InputError(
                f"{source.table.url} has several rows for some samples, but not as many as "
                f"{self.traits.table.url}, so they cannot be paired. Give it one row for each "
                "sample, and put covariates that differ between records beside the phenotypes."
            )
        return cast(Column, values[self.traits.owners])

    def weights(self, name: str) -> tuple[str, Floats]:
        source, found = find_column(self.sources, name, "column of weights")
        values = numeric_column(source, found, self.codes)
        if values is None:
            raise InputError(f"{source.table.url}: the weights {found} hold text. Give numbers.")
        complaint = "is a negative weight. Give precisions, such as counts or inverse variances."
        source.table.require(source.columns[found], ~(values[source.records] < 0), complaint)
        return found, self.aligned(source, values)

    def male(self) -> Floats | None:
        for source in self.sources:
            if (values := sex_column(source, self.codes)) is not None:
                return self.aligned(source, values)
        return None


def find_column(sources: Sequence[SampleTable], name: str, role: str) -> tuple[SampleTable, str]:
    """The first table with this column, spelled just so or else in another letter case."""
    for source in sources:
        if name in source.columns:
            return source, name
    for source in sources:
        alike = [column for column in source.columns if column.casefold() == name.casefold()]
        if len(alike) == 1:
            return source, alike[0]
    columns = [column for source in sources for column in source.columns]
    hint = f"The columns are {some(columns, 25)}."
    if "," in name and all(part.strip() in columns for part in name.split(",")):
        hint = "Repeat the option for each name."
    elif close := difflib.get_close_matches(name, columns, n=1):
        hint = f"Did you mean {close[0]}? {hint}"
    files = " or ".join(source.table.url for source in sources)
    raise InputError(f"There is no {role} named {name} in {files}. {hint}")
