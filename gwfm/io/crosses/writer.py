"""Writing a cross as a zip of R/qtl2's files."""

import csv
import io
import json
import zipfile
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from gwfm.arrays import Ints
from gwfm.haplotypes.cross_types import Breeding
from gwfm.io.crosses.cross import Cross

_CALLS, _ALLELES = np.frombuffer(b"-AHBDC", np.uint8), np.frombuffer(b"-AB", np.uint8)


def write_qtl2(
    handle: IO[bytes], cross: Cross, breeding: Breeding, calls: Ints, ids: Sequence[str]
) -> None:
    """`calls` is (markers, samples)."""
    markers, kind = cross.markers, breeding.kind
    names, places = markers["name"].tolist(), markers.set_index("name").rename_axis("marker")
    tables = {
        "geno": _coded_table(names, ids, _CALLS[calls]),
        "gmap": places[["chrom", "cM"]].to_csv().encode(),
        "pmap": places[["chrom"]].assign(Mb=places["position"] / 1e6).to_csv().encode(),
    }
    if not kind.has_parents_codes:
        tables["founder_geno"] = _coded_table(names, cross.founders, _ALLELES[cross.alleles])
    codes = {"A": 1, "H": 2, "B": 3, "D": 4, "C": 5}
    control: dict[str, Any] = {
        "crosstype": kind.name + ("" if kind.n_founders else str(breeding.n_founders)),
        **{key: f"{key}.csv" for key in tables},
        **{f"{key}_transposed": True for key in tables if key.endswith("geno")},
        "alleles": cross.founders,
        "genotypes": {"A": 1, "B": 2} if kind.is_inbred and kind.has_parents_codes else codes,
        "na.strings": ["-", "NA"],
    }
    by_sample = pd.Index(ids, name="id")
    if kind.info != "none":
        control["cross_info"] = {"file": "cross_info.csv"}
        tables["cross_info"] = (
            pd.DataFrame(breeding.info, by_sample).add_prefix("i").to_csv().encode()
        )
    if cross.x_chromosomes:
        control |= {"x_chr": cross.x_chromosomes[0], "sex": {"file": "sex.csv"}}
        tables["sex"] = pd.DataFrame({"sex": breeding.male * 1}, by_sample).to_csv().encode()
    files = {f"{key}.csv": content for key, content in tables.items()}
    with zipfile.ZipFile(handle, "w") as archive:
        for name, content in {
            "cross.json": json.dumps(control, indent=2).encode(),
            **files,
        }.items():
            # An entry made so has a fixed date, and the same cross the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def _coded_table(rows: Sequence[str], columns: Sequence[str], letters: Ints) -> bytes:
    cells = np.full((len(rows), 2 * len(columns)), ord(","), np.uint8)
    cells[:, 1::2] = letters
    lines = [_line(["marker", *columns])]
    lines += [_line([name]) + own.tobytes() for name, own in zip(rows, cells, strict=True)]
    return b"\n".join(lines) + b"\n"


def _line(cells: list[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(cells)
    return text.getvalue().encode()
