"""The results of one locus under a prefix: CAVIAR's three files, and ours beside them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gwfm.arrays import Floats
from gwfm.errors import InputError, some
from gwfm.io.text.tsv import tsv_bytes
from gwfm.store.folder import Folder

_RECORD = "_summary.json"
_SUFFIXES = ("_post", "_set", "_hist", "_variants.tsv", "_genes.tsv")
_FORMAT = {"format": "gwfm-locus", "format_version": 1}


@dataclass(frozen=True)
class LocusFiles:
    """The record lists what gwfm wrote, and nothing else is ever replaced."""

    folder: Folder
    stem: str

    @classmethod
    def at(cls, prefix: str) -> LocusFiles:
        """Raises if the results would take the place of other files."""
        parent, _, stem = prefix.rpartition("/")
        files = cls(Folder(parent or "/"), stem)
        ours = files._written_before()
        names = [stem + suffix for suffix in (*_SUFFIXES, _RECORD) if suffix not in ours]
        if taken := [name for name in names if files.folder.exists(name)]:
            raise InputError(
                f"-o {prefix} would overwrite {some(taken)}, which `gwfm locus` did not write. "
                "Choose another prefix."
            )
        return files

    def write(
        self,
        variants: pd.DataFrame,
        genes: pd.DataFrame,
        histogram: Floats | None,
        summary: dict[str, Any],
    ) -> list[str]:
        """Replace the earlier results, all of them. Returns the paths written."""
        contents = {
            "_post": _posterior(variants),
            "_set": tsv_bytes(variants.loc[variants["in_set"], ["variant"]], header=False),
            "_variants.tsv": tsv_bytes(variants),
        }
        if histogram is not None:
            contents["_hist"] = " ".join(f"{value:.6g}" for value in histogram).encode() + b"\n"
        if len(genes):
            contents["_genes.tsv"] = tsv_bytes(genes)
        for suffix in self._written_before() - {_RECORD}:
            self.folder.remove(self.stem + suffix)
        record = {**_FORMAT, "files": list(contents), **summary}
        self.folder.write_json(self.stem + _RECORD, record, indent=2)
        for suffix, content in contents.items():
            self.folder.write_bytes(self.stem + suffix, content)
        return [self.folder.locate(self.stem + suffix) for suffix in (*contents, _RECORD)]

    def _written_before(self) -> set[str]:
        try:
            record = self.folder.read_json(self.stem + _RECORD)
        except OSError, ValueError:
            return set()
        if not isinstance(record, dict) or record.get("format") != _FORMAT["format"]:
            return set()
        return {_RECORD, *(suffix for suffix in _SUFFIXES if suffix in record.get("files", ()))}


def _posterior(variants: pd.DataFrame) -> bytes:
    probability = variants["probability"]
    columns = {
        "SNP_ID": variants["variant"],
        "Prob_in_pCausalSet": probability / probability.sum(),
        "Causal_Post._Prob.": probability,
    }
    return tsv_bytes(pd.DataFrame(columns))
