"""`gwfm query`: marginal and conditional distributions of a fitted graphical model."""

import io
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gwfm.errors import InputError, some
from gwfm.store.runs.folder import RunFolder

MODEL = "model.parquet"
_FORMAT_VERSION = 1
_METADATA = b"gwfm"
_MOST_ROWS = 100_000


@dataclass(frozen=True)
class StoredDraws:
    """Draws from a fitted model, one categorical column for each variable.

    `cuts` holds the highest value of each bin but the last, for the variables that were binned.
    """

    draws: pd.DataFrame
    n_people: int
    cuts: dict[str, list[float]]

    @classmethod
    def read(cls, out: str | os.PathLike[str]) -> StoredDraws:
        folder = RunFolder(os.fspath(out))
        if folder.record()["command"] != "graph" or not folder.exists(MODEL):
            raise InputError(
                f"{folder.url} has no {MODEL}. Give the folder of a finished `gwfm graph`."
            )
        try:
            table = pq.ParquetFile(io.BytesIO(folder.read_bytes(MODEL))).read()
            facts = json.loads((table.schema.metadata or {})[_METADATA])
        except (pa.ArrowInvalid, KeyError) as error:
            raise InputError(
                f"{folder.locate(MODEL)} is damaged. Delete it and repeat the `gwfm graph` command."
            ) from error
        if facts["format_version"] > _FORMAT_VERSION:
            raise InputError(f"{folder.locate(MODEL)} was written by a later gwfm. Upgrade gwfm.")
        draws = {
            name: pd.Categorical.from_codes(table[name].to_numpy(), pd.Index(labels))
            for name, labels in facts["labels"].items()
        }
        return cls(pd.DataFrame(draws), facts["n_people"], facts["cuts"])

    def to_bytes(self) -> bytes:
        facts = {
            "format_version": _FORMAT_VERSION,
            "n_people": self.n_people,
            "cuts": self.cuts,
            "labels": {name: own.cat.categories.tolist() for name, own in self.draws.items()},
        }
        codes = {name: own.cat.codes.to_numpy() for name, own in self.draws.items()}
        content = io.BytesIO()
        pq.write_table(pa.table(codes, metadata={_METADATA: json.dumps(facts)}), content)
        return content.getvalue()

    def variables(self) -> pd.DataFrame:
        """Each level, and for a binned variable the values that it covers."""
        rows = []
        for name, own in self.draws.items():
            bounds = [np.nan, *self.cuts.get(str(name), ()), *[np.nan] * len(own.cat.categories)]
            rows += [
                (name, *each) for each in zip(own.cat.categories, bounds, bounds[1:], strict=False)
            ]
        return pd.DataFrame(rows, columns=["variable", "level", "above", "up_to"])

    def distribution(
        self, of: Sequence[str], given: Sequence[str] = (), fixed: Sequence[tuple[str, str]] = ()
    ) -> pd.DataFrame:
        """P(`of` | `given`, `fixed`), and the `people` that the model expects in each condition."""
        fixed = [(self._name(name), level) for name, level in fixed]
        conditions = [*(name for name, _ in fixed), *map(self._name, given)]
        names = [*conditions, *map(self._name, of)]
        self._check_size(names)
        draws = self.draws[names]
        for name, level in fixed:
            draws = draws[draws[name] == self._level(name, level)]
        if draws.empty:
            wanted = ", ".join(f"{name}={level}" for name, level in fixed)
            raise InputError(f"The model gives no one {wanted}. Fix fewer levels.")
        counts = draws.groupby(names, observed=False).size()
        total = (
            counts.groupby(conditions, observed=False).transform("sum")
            if conditions
            else len(draws)
        )
        values = pd.DataFrame({"probability": counts / total, "people": total})
        values["people"] *= self.n_people / len(self.draws)
        return values.dropna().reset_index(allow_duplicates=True)

    def _name(self, name: str) -> str:
        return _match(name, self.draws.columns.tolist(), f"The model has no variable {name}.")

    def _level(self, name: str, level: str) -> str:
        return _match(
            level, self.draws[name].cat.categories.tolist(), f"{name} has no level {level}."
        )

    def _check_size(self, names: Sequence[str]) -> None:
        if repeated := {name for name in names if names.count(name) > 1}:
            raise InputError(f"{some(sorted(repeated))} is named twice. Name each variable once.")
        if (
            np.prod([len(self.draws[name].cat.categories) for name in names], dtype=float)
            > _MOST_ROWS
        ):
            raise InputError(
                f"That table would have over {_MOST_ROWS:,} rows. Name fewer variables."
            )


def _match(typed: str, known: list[str], complaint: str) -> str:
    alike = [name for name in known if name.casefold() == typed.strip().casefold()]
    if typed not in known and len(alike) != 1:
        raise InputError(f"{complaint} Choose from {some(known, 30)}.")
    return typed if typed in known else alike[0]


def query(
    out: str | os.PathLike[str], of: str | Sequence[str] = (), given: str | Sequence[str] = ()
) -> pd.DataFrame:
    """The distribution of the variables `of` in the model that `gwfm graph` fitted in `out`.

    Each of `given` is a variable, for a distribution at each of its levels, or "variable=level".
    With nothing asked, lists the variables and their levels.
    """
    model = StoredDraws.read(out)
    of, given = ([names] if isinstance(names, str) else list(names) for names in (of, given))
    if not of:
        if given:
            raise InputError("--given needs a variable to describe. Name it after the folder.")
        return model.variables()
    free = [text for text in given if "=" not in text or text in model.draws]
    pairs = (text.rpartition("=") for text in given if text not in free)
    return model.distribution(of, free, [(name, level) for name, _, level in pairs])
