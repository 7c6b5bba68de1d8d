"""What `gwfm.run` and `gwfm.merge` return."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from gwfm.io.tsv import read_tsv
from gwfm.pipeline.run.tables import NEAR_MISS_COLUMNS, table_name
from gwfm.store.run_folder import RunFolder


@dataclass(frozen=True)
class RunResult:
    """The tables in the folder `out`, each read when it is first used."""

    out: str

    @cached_property
    def genes(self) -> pd.DataFrame:
        return self._read("genes")

    @cached_property
    def loci(self) -> pd.DataFrame:
        return self._read("loci")

    @cached_property
    def variants(self) -> pd.DataFrame:
        return self._read("variants")

    @cached_property
    def traits(self) -> pd.DataFrame:
        return self._read("traits")

    @cached_property
    def near_misses(self) -> pd.DataFrame:
        """Empty for a run of format 1, which kept none."""
        if RunFolder(self.out).record()["format_version"] == 1:
            return pd.DataFrame(columns=NEAR_MISS_COLUMNS)
        return self._read("near_misses")

    def _read(self, table: str) -> pd.DataFrame:
        return read_tsv(RunFolder(self.out).read_bytes(table_name(table)))
