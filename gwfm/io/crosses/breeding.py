"""How a cross was bred: its type and its samples' cross_info, from its files or the settings."""

import numpy as np
import pandas as pd

from gwfm.arrays import Flags, Ints
from gwfm.errors import InputError, some
from gwfm.haplotypes.cross_types import MOST_FOUNDERS, Breeding, CrossType, cross_type
from gwfm.io.crosses.cross import Cross
from gwfm.io.crosses.qtl2 import whole_numbers
from gwfm.io.samples.phenotypes import read_columns
from gwfm.io.samples.table import read_sample_table
from gwfm.store.genotypes.source import Samples

_MOST_GENERATIONS = 1000
_NEEDED = {
    "generation": "the number of generations of each sample's breeding",
    "funnel": "the order in which each line's founders were crossed",
}


def read_cross_info(given: int | str, samples: Samples) -> Ints:
    """One number for all, or a table of ids and numbers."""
    if isinstance(given, int):
        return np.full((samples.count, 1), given)
    names = list(read_sample_table(given, samples, "INFO").columns)
    frame = read_columns(samples, given, names, missing="none").astype(object)
    return whole_numbers(frame.set_axis(pd.Index(samples.ids or range(samples.count))), given)


def kind_of(cross: Cross, named: str | None) -> CrossType:
    kind, k = cross_type(named, "--cross-type") if named else cross.kind, len(cross.founders)
    if kind is None:
        examples = "riself, risib or dh for inbred lines" if k == 2 else "do, hs, magic19 or genail"
        raise InputError(
            f"{cross.url} does not say how it was bred. Give --cross-type: {examples}."
        )
    if k != (kind.n_founders or int(np.clip(k, 2, MOST_FOUNDERS))):
        raise InputError(
            f"{cross.url} has {k} founders ({some(cross.founders)}), and the cross type "
            f"{kind.name} has {kind.n_founders or f'2 to {MOST_FOUNDERS}'}. Check both. The types "
            "genril and genail take any number."
        )
    return kind


def breeding_of(cross: Cross, kind: CrossType, info: Ints | None, male: Flags) -> Breeding:
    """A direction that is not given is 0. The caller may infer it from the calls."""
    k, n = len(cross.founders), len(male)
    if info is None and kind.info in _NEEDED:
        raise InputError(
            f"{cross.url} lacks cross_info, which for {kind.description} is {_NEEDED[kind.info]}. "
            "Add it to the control file, or give --cross-info: a table, or one number for all."
        )
    if info is None or kind.info == "none":
        return Breeding(kind, k, np.zeros((n, 1), np.int64), male)
    if kind.info == "direction":
        info, is_sound, expected = info[:, :1], np.isin(info[:, 0], (0, 1)), "a direction, 0 or 1"
    elif kind.info == "funnel":
        is_sound = np.array([sorted(row) == list(range(1, k + 1)) for row in info.tolist()])
        expected = f"the founders 1 to {k}, each once, in the order of its funnel"
    else:
        info, is_sound, expected = _generations(kind, k, info)
    if not is_sound.all():
        raise InputError(
            f"{cross.url}: the cross_info of {np.count_nonzero(~is_sound):,} samples, such as "
            f"{some(info[np.argmin(is_sound)], 8)}, does not suit the cross type {kind.name}. Give "
            f"each {expected}, or correct the type."
        )
    return Breeding(kind, k, info, male)


def _generations(kind: CrossType, k: int, info: Ints) -> tuple[Ints, Flags, str]:
    least = 2 if kind.name in ("ail", "dh6") else 1
    is_sound = (info[:, 0] >= least) & (info[:, 0] <= _MOST_GENERATIONS)
    expected, rest = f"a generation from {least} to {_MOST_GENERATIONS:,}", info[:, 1:]
    if kind.name == "ail":
        rest = rest if rest.size else np.full((len(info), 1), 2)
        is_sound &= np.isin(rest, (0, 1, 2)).all(axis=1) & (rest.shape[1] == 1)
        expected += ", and then any direction, 0, 1 or 2"
    elif not kind.n_founders:
        rest = rest if rest.size else np.ones((len(info), k), np.int64)
        is_sound &= (rest >= 0).all(axis=1) & rest.any(axis=1) & (rest.shape[1] == k)
        expected += f", and then any shares of the {k} founders"
    else:
        is_sound &= not rest.size
    return np.column_stack([info[:, 0], rest]), is_sound, expected
