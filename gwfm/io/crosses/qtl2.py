"""A cross in R/qtl2's files."""

import logging
import string
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError, some
from gwfm.haplotypes.chains import CALL_B, CALL_H, NO_CALL, NOT_A
from gwfm.haplotypes.cross_types import CrossType, cross_type
from gwfm.io.crosses.cells import UNLISTED, Cells, as_sheet, require_distinct
from gwfm.io.crosses.control import Control
from gwfm.io.crosses.cross import Cross, CrossSource, as_alleles, no_markers, parents_alleles
from gwfm.io.genotypes import records
from gwfm.io.text.numbers import Notation, parse_numbers
from gwfm.io.text.table import Sheet

log = logging.getLogger(__name__)

_USUAL_CODES = {"A": "1", "H": "2", "B": "3", "D": "4", "C": "5"}
_MOST_UNLISTED = 0.2
# A physical map is in Mb, but one that goes beyond this can only be in bases.
_MOST_MEGABASES = 20_000


def read_qtl2(url: str, positions: str | None) -> CrossSource:
    control = Control.read(url)
    named = control.words("crosstype")
    kind = cross_type(named[0], url) if named else None
    ids, names, calls = _genotypes(control, "geno", kind)
    markers = _markers(control)
    founders = control.words("alleles")
    if control.words("founder_geno"):
        rows, known, theirs = _genotypes(control, "founder_geno", None)
        founders = founders if len(founders) == len(rows) else rows
        markers = markers[markers["name"].isin(known)]
        alleles = as_alleles(theirs[pd.Index(known).get_indexer(pd.Index(markers["name"]))])
    elif kind is not None and not kind.has_parents_codes:
        raise InputError(f"{url} lacks `founder_geno`, which {kind.description} need. Add it.")
    else:
        founders = founders if len(founders) == 2 else list(string.ascii_uppercase[:2])
        alleles = parents_alleles(len(markers))
    columns = pd.Index(names).get_indexer(pd.Index(markers["name"]))
    if not (columns >= 0).any():
        raise no_markers(url)
    if lost := len(names) - np.count_nonzero(columns >= 0):
        log.warning("%s: left out %d markers that a map or the founders lack", url, lost)
    covariates = _frame(control, "covar")
    cross = Cross(
        url=control.files[0],
        kind=kind,
        founders=founders,
        markers=markers[columns >= 0].reset_index(drop=True),
        alleles=alleles[columns >= 0],
        x_chromosomes=control.words("x_chr"),
        info=_cross_info(control, covariates, ids),
        traits=_sheet(control, "pheno", _frame(control, "pheno")),
        covariates=_sheet(control, "covar", covariates),
    )
    samples = replace(records.checked_samples(url, ids), sexes=_sexes(control, covariates, ids))
    return CrossSource(cross, calls[columns[columns >= 0]], samples, control.files, positions)


def _genotypes(
    control: Control, key: str, kind: CrossType | None
) -> tuple[list[str], list[str], Ints]:
    """The individuals, the markers, and their calls as (markers, individuals)."""
    tables, meanings = control.tables(key), _meanings(control, kind)
    for table in tables:
        require_distinct(table.rows, "individuals", table.url)
    ids = pd.Index([name for table in tables for name in table.rows]).unique()
    names = [name for table in tables for name in table.columns]
    require_distinct(names, "markers", f"{control.url} (in `{key}`)")
    calls, first = np.full((len(names), len(ids)), NO_CALL, np.int8), 0
    for table in tables:
        own = _without_unlisted(table, table.decoded(meanings), meanings)
        calls[first : first + len(table.columns), ids.get_indexer(pd.Index(table.rows))] = own.T
        first += len(table.columns)
    return list(ids), names, calls


def _meanings(control: Control, kind: CrossType | None) -> dict[str, int]:
    codes = control.section("genotypes") or _USUAL_CODES
    if not all(code in _USUAL_CODES.values() for code in codes.values()):
        raise InputError(
            f"{control.url}: `genotypes` must give each code a number from 1 to {NOT_A}."
        )
    meanings = {word: int(code) for word, code in codes.items()}
    if kind and kind.is_inbred and kind.has_parents_codes and CALL_B not in meanings.values():
        meanings = {word: CALL_B if code == CALL_H else code for word, code in meanings.items()}
    return dict.fromkeys(control.missing, NO_CALL) | meanings


def _without_unlisted(table: Cells, calls: Ints, meanings: Mapping[str, int]) -> Ints:
    if not (count := np.count_nonzero(is_unlisted := calls == UNLISTED)):
        return calls
    words = some(table.words[code] for code in np.unique(table.codes[is_unlisted]))
    if count > _MOST_UNLISTED * np.count_nonzero(calls):
        listed = some(word for word, call in meanings.items() if call)
        raise InputError(
            f"{table.url}: {count:,} calls are {words}, and the control file lists only {listed}. "
            "Add them to its `genotypes` or its `na.strings`, and check the cross type."
        )
    log.warning(
        "%s: %d calls of %s are not in `genotypes`, so are missing", table.url, count, words
    )
    return np.maximum(calls, NO_CALL)


def _markers(control: Control) -> pd.DataFrame:
    if not control.words("gmap"):
        raise InputError(f"{control.url} lacks `gmap`. Add a genetic map, in centimorgans.")
    markers = _map(control, "gmap").rename(columns={"place": "cM"})
    if control.words("pmap"):
        physical = _map(control, "pmap").set_index("name").reindex(markers["name"])
        places = physical["place"].where(
            physical["chrom"].to_numpy() == markers["chrom"].to_numpy()
        )
        markers["position"] = places.to_numpy() * (1 if places.max() > _MOST_MEGABASES else 1e6)
    return markers.dropna()


def _map(control: Control, key: str) -> pd.DataFrame:
    parts = []
    for table in control.tables(key):
        if len(table.columns) < 2:
            raise InputError(f"{table.url} needs three columns: marker, chromosome and position.")
        chrom = np.array(table.words, object)[table.codes[:, 0]]
        own = {
            "name": table.rows,
            "chrom": chrom,
            "place": map_positions(table, 1, control.missing),
        }
        parts.append(pd.DataFrame(own))
    markers = pd.concat(parts, ignore_index=True)
    require_distinct(markers["name"].tolist(), "markers", f"{control.url} (in `{key}`)")
    return markers[~markers["chrom"].isin(control.missing)].reset_index(drop=True)


def map_positions(table: Cells, column: int, missing: list[str]) -> Floats:
    """No map groups thousands, so a comma in a number is a decimal mark."""
    texts = [table.words[code].replace(",", ".") for code in table.codes[:, column].tolist()]
    cells = pa.array(texts, pa.large_string())
    parsed = parse_numbers(cells, Notation(pa.array(["0.5"], pa.large_string())), missing)
    if parsed.words.any():
        row = int(np.argmax(parsed.words))
        raise InputError(
            f"{table.url}: the position of {table.rows[row]} is {texts[row][:40]!r}, which is not "
            "a number. Correct it."
        )
    return parsed.values


def _frame(control: Control, key: str) -> pd.DataFrame | None:
    tables = control.tables(key)
    for table in tables if len(tables) > 1 or key == "covar" else ():
        require_distinct(table.rows, "individuals", table.url)
    return pd.concat([table.frame() for table in tables], axis=1) if tables else None


def _sheet(control: Control, key: str, frame: pd.DataFrame | None) -> Sheet | None:
    url = f"{control.files[0]} ({some(control.words(key), 2)})"
    return None if frame is None else as_sheet(frame, url, control.missing)


def _coded_columns(
    control: Control, key: str, covariates: pd.DataFrame | None, ids: list[str]
) -> pd.DataFrame | None:
    """`sex` or `cross_info` for each sample, from a file or the covariates, with codes replaced."""
    codes: dict[str, Any] = dict(control.section(key))
    file, names = codes.pop("file", None), codes.pop("covar", None)
    if file is not None:
        table = control.table(control.listed(file, key)[0])
        require_distinct(table.rows, "individuals", table.url)
        frame = table.frame()
    elif names is not None:
        names = control.listed(names, key)
        if covariates is None or not set(names) <= set(covariates):
            raise InputError(
                f"{control.url} takes `{key}` from the covariate {some(names)}, which `covar` "
                "lacks. Correct the name."
            )
        frame = covariates[names]
    else:
        return None
    folded = {word.casefold(): str(code) for word, code in codes.items()}
    texts = frame.reindex(ids).fillna("")
    return texts.map(lambda word: str(codes.get(word, folded.get(word.casefold(), word))))


def _sexes(control: Control, covariates: pd.DataFrame | None, ids: list[str]) -> list[int] | None:
    if (frame := _coded_columns(control, "sex", covariates, ids)) is None:
        return None
    return sex_codes(frame.iloc[:, 0].tolist(), control.url, control.missing)


def sex_codes(words: list[str], url: str, missing: list[str]) -> list[int]:
    """As PLINK's. R/qtl's 0 is a female, and its 1 a male."""
    codes = {"m": 1, "male": 1, "1": 1, "f": 2, "female": 2, "2": 2, "0": 2 * ("2" not in words)}
    codes |= dict.fromkeys(map(str.casefold, missing), 0)
    if odd := sorted({word for word in words if word.casefold() not in codes}):
        raise InputError(f"{url}: the sex {some(odd)} is neither female nor male. Correct it.")
    return [codes[word.casefold()] for word in words]


def _cross_info(control: Control, covariates: pd.DataFrame | None, ids: list[str]) -> Ints | None:
    frame = _coded_columns(control, "cross_info", covariates, ids)
    return None if frame is None else whole_numbers(frame, control.url)


def whole_numbers(frame: pd.DataFrame, url: str) -> Ints:
    """The samples' cross_info."""
    values = frame.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if (is_odd := ~np.isfinite(values) | (values != np.rint(values)) | (abs(values) > 1e6)).any():
        row, column = np.argwhere(is_odd)[0]
        raise InputError(
            f"{url}: the cross_info of {some(frame.index[is_odd.any(axis=1)])} is missing or no "
            f"whole number ({frame.iat[row, column]!r}). Give it for every genotyped sample."
        )
    return np.asarray(values, np.int64)
