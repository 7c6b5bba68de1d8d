"""What `gwfm.graph` returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from gwfm.io.text.tsv import stored_table
from gwfm.pipeline.graph.query import query
from gwfm.store.runs.folder import REPORT, RunFolder

_VARIANTS_SHOWN = 15


@dataclass(frozen=True)
class GraphResult:
    """The tables in the folder `out`, each read when it is first used."""

    out: str

    associations = stored_table("associations")
    genes = stored_table("genes")
    links = stored_table("links")
    interactions = stored_table("interactions")

    def query(self, of: str | Sequence[str] = (), given: str | Sequence[str] = ()) -> pd.DataFrame:
        """A distribution from the fitted model, as in `query("disease", given="Q4")`."""
        return query(self.out, of, given)

    def summary(self) -> str:
        folder = RunFolder(self.out)
        lines = [
            line for each in folder.record()["outcomes"] for line in self._describe(each["name"])
        ]
        lines += ["", f"Variants: {folder.locate('associations.tsv')}"]
        if folder.exists(REPORT):
            lines.append(f"Report:   {folder.locate(REPORT)}")
        return "\n".join(lines)

    def _describe(self, outcome: str) -> list[str]:
        links = self.links.loc[self.links["selected"].astype(bool), ["first", "second"]]
        pairs = links.astype(str).to_numpy().tolist()
        linked = [pair[pair[0] == outcome] for pair in pairs if outcome in pair]
        lines = [f"{outcome}: linked to {', '.join(linked) or 'no other outcome or covariate'}"]
        own = self.associations[self.associations["outcome"] == outcome]
        sizes = own["group"].value_counts()
        selected = own[own["selected"].astype(bool)]
        for row in selected.head(_VARIANTS_SHOWN).to_dict("records"):
            size = sizes[row["group"]]
            group = f", for a group of {size} variants" if size > 1 else ""
            chance = f"probability {row['group_probability']:.2f}"
            lines.append(f"  {row['variant']}  {row['gene']}  {chance}{group}")
        if len(selected) > _VARIANTS_SHOWN:
            lines.append(f"  ... and {len(selected) - _VARIANTS_SHOWN} more")
        return lines if len(selected) else [*lines, "  no variant selected"]
