"""A cross in R/qtl's csv layouts: markers in columns or in rows, with or without its traits."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from gwfm.arrays import Ints
from gwfm.errors import InputError, some
from gwfm.haplotypes.chains import CALL_A, CALL_B, CALL_H, NO_CALL, NOT_A, NOT_B
from gwfm.haplotypes.cross_types import CROSS_TYPES, CrossType
from gwfm.io.annotation.chromosomes import chromosome_key
from gwfm.io.crosses.cells import Cells, as_sheet, require_distinct
from gwfm.io.crosses.cross import Cross, CrossSource, parents_alleles
from gwfm.io.crosses.qtl2 import map_positions, sex_codes, whole_numbers
from gwfm.io.genotypes import records
from gwfm.io.text.layout import name_key
from gwfm.io.text.matrix import MatrixText

_MISSING = ["", "-", "NA", "N", "U", ".", "--", "?"]
_CODE_SETS = (
    {"A": CALL_A, "H": CALL_H, "B": CALL_B, "D": NOT_B, "C": NOT_A},
    {"0": CALL_A, "1": CALL_H, "2": CALL_B},
    {"1": CALL_A, "2": CALL_H, "3": CALL_B, "4": NOT_B, "5": NOT_A},
)
# A genotype this rare among the calls is taken for errors.
_STRAY_SHARE = 0.02


def is_qtl_csv(text: MatrixText) -> bool:
    """A first trait or id, which has no chromosome, and then markers, which have."""
    header = text.header.to_pylist()
    if len(header) < 4 or not header[0]:
        return False
    if not header[1]:
        return bool(header[-1]) and all(header[3:4])
    below = next(text.leading_fields(1))
    return not text.plain(below.column(0))[0].as_py() and len(below) > 1


def read_qtl_csv(text: MatrixText, positions: str | None) -> CrossSource:
    table = _with_markers_in_rows(text)
    words = np.array(table.words, object)
    is_marker = words[table.codes[:, 0]] != ""
    if not is_marker.any() or words[table.codes[0, 1]] != "":
        raise InputError(
            f"{text.url} looks like a cross of R/qtl's, but lacks its map. Below each marker's "
            "name, give its chromosome and then its position in centimorgans."
        )
    names = np.array(table.rows, object)
    own = pd.DataFrame(words[table.codes[~is_marker, 2:]].T, columns=names[~is_marker])
    special = {
        name_key(name): name for name in map(str, own) if name_key(name) in ("id", "sex", "pgm")
    }
    ids = own.pop(special["id"]).tolist() if "id" in special else list(map(str, own.index + 1))
    samples, own = records.checked_samples(text.url, ids), own.set_axis(ids)
    markers = replace(table, rows=names[is_marker].tolist(), codes=table.codes[is_marker])
    require_distinct(markers.rows, "markers", text.url)
    chromosomes = words[markers.codes[:, 0]]
    x_chromosomes = [chrom for chrom in dict.fromkeys(chromosomes) if chromosome_key(chrom) == "X"]
    calls, founders = _calls(replace(markers, codes=markers.codes[:, 2:]))
    kind, is_mirrored = _infer_type(calls[~np.isin(chromosomes, x_chromosomes)])
    if is_mirrored:
        calls, founders = np.array([0, 3, 2, 1, 5, 4], np.int8)[calls], founders[::-1]
    info = None
    if "pgm" in special:
        directions = own.pop(special["pgm"]).to_frame()
        # Males' is often left out, as their X does not depend on it.
        info = (
            None
            if directions.isin(_MISSING).any(axis=None)
            else whole_numbers(directions, text.url)
        )
    if "sex" in special:
        sexes = sex_codes(own[special["sex"]].tolist(), text.url, _MISSING)
        samples = replace(samples, sexes=sexes)
    places = {"name": markers.rows, "chrom": chromosomes, "cM": map_positions(markers, 1, _MISSING)}
    traits = as_sheet(own, text.url, _MISSING[:3]) if len(own.columns) else None
    alleles = parents_alleles(len(calls))
    cross = Cross(
        text.url, kind, founders, pd.DataFrame(places), alleles, x_chromosomes, info, traits, traits
    )
    return CrossSource(cross, calls, samples, [text.url], positions)


def _with_markers_in_rows(text: MatrixText) -> Cells:
    """With its header and first column as cells too, since either can hold a trait or the ids."""
    inner = Cells.of(text)
    header = text.header.to_pylist()
    edge = np.arange(len(header) + len(inner.rows)) + len(inner.words)
    codes = np.empty((1 + len(inner.rows), len(header)), np.int32)
    codes[0], codes[1:, 0], codes[1:, 1:] = edge[: len(header)], edge[len(header) :], inner.codes
    words = [*inner.words, *header, *inner.rows]
    codes = codes.T if header[1] else codes
    return Cells(text.url, [words[code] for code in codes[:, 0]], [], codes[:, 1:], words)


def _calls(markers: Cells) -> tuple[Ints, list[str]]:
    """The calls and the parents' letters. R/qtl is told the codes; here they are recognised."""
    seen = {markers.words[code].upper() for code in np.unique(markers.codes)} - set(_MISSING)
    letters = sorted({letter for word in seen for letter in re.sub(r"^NOT |[Y/]", "", word)})
    code_sets = [(codes, ["A", "B"]) for codes in _CODE_SETS]
    if len(parents := [letter for letter in letters if letter != "H"]) == 2:
        a, b = parents
        codes = dict.fromkeys([a, a + a, f"{a}Y", f"{a}/{a}"], CALL_A)
        codes |= dict.fromkeys([b, b + b, f"{b}Y", f"{b}/{b}"], CALL_B)
        codes |= dict.fromkeys(["H", a + b, b + a, f"{a}/{b}", f"{b}/{a}"], CALL_H)
        # B and D are the parents of the BXD lines, where D is no dominant call.
        code_sets.insert(0, (codes | {f"NOT {b}{b}": NOT_B, f"NOT {a}{a}": NOT_A}, parents))
    if seen == {"1", "2"}:
        code_sets.reverse()
    for codes, founders in code_sets:
        if seen <= codes.keys():
            return markers.decoded(dict.fromkeys(_MISSING, NO_CALL) | codes), founders
    raise InputError(
        f"{markers.url} has the calls {some(sorted(seen), 8)}. Write them as A, H and B, with D "
        "for not B, C for not A, and - for missing."
    )


def _infer_type(calls: Ints) -> tuple[CrossType | None, bool]:
    """None for inbred lines, whose calls do not tell their breeding; and if B is recurrent."""
    counts = np.bincount(calls.ravel(), minlength=NOT_A + 1)
    has = counts > _STRAY_SHARE * counts[CALL_A:].sum()
    if has[NOT_B:].any() or (has[CALL_A] and has[CALL_B] and counts[CALL_H] > counts[CALL_A] / 2):
        return CROSS_TYPES["f2"], False
    if has[CALL_A] != has[CALL_B] and has[CALL_H]:
        return CROSS_TYPES["bc"], bool(has[CALL_B])
    return None, False
