"""What `gwfm.run`, `gwfm.merge` and `gwfm.colocalize` return."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from gwfm.io.text.tsv import read_stored_table, stored_table
from gwfm.pipeline.run.tables import NEAR_MISS_COLUMNS
from gwfm.store.runs.folder import RunFolder


@dataclass(frozen=True)
class RunResult:
    """The tables in the folder `out`, each read when it is first used."""

    out: str

    genes = stored_table("genes")
    loci = stored_table("loci")
    variants = stored_table("variants")
    traits = stored_table("traits")
    founder_effects = stored_table("founder_effects")
    colocalization = stored_table("colocalization")

    @cached_property
    def near_misses(self) -> pd.DataFrame:
        """Empty for a run of format 1, which kept none."""
        if RunFolder(self.out).record()["format_version"] == 1:
            return pd.DataFrame(columns=NEAR_MISS_COLUMNS)
        return read_stored_table(self.out, "near_misses")
