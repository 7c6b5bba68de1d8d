"""A locus in the files that CAVIAR, susieR and FINEMAP read."""

import re
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gwfm.arrays import Floats
from gwfm.errors import InputError, some
from gwfm.io.text.tsv import tsv_bytes
from gwfm.store.folder import Folder

_SUFFIXES = (".export.json", ".z", ".ld", ".tsv", ".finemap.z", ".finemap.master")
_FORMAT = {"format": "gwfm-export", "format_version": 1}
_CELLS_AT_ONCE = 1 << 17
_CELL = np.dtype([("sign", "S1"), ("whole", "S2"), ("high", "S4"), ("low", "S4"), ("end", "S1")])


def write_exported(
    prefix: str, variants: pd.DataFrame, wald: Floats, ld: Floats, df: int
) -> list[str]:
    """Write the files, and return their paths. Only an earlier export is overwritten."""
    parent, _, stem = prefix.rpartition("/")
    folder = Folder(parent or "/")
    names = [stem + suffix for suffix in _SUFFIXES]
    marker, z, ld_name, table, finemap_z, master = names
    taken = [name for name in names if folder.exists(name)]
    if taken and marker not in taken:
        raise InputError(
            f"--out {prefix} would overwrite {some(taken)}, which `gwfm export` did not write. "
            "Choose another prefix."
        )
    # Other tools count one degree of freedom for the intercept, and none for further covariates.
    n_samples = df + 1
    folder.write_json(marker, {**_FORMAT, "n_samples": n_samples, "df": df}, indent=2)
    ids = [re.sub(r"\s", "_", variant) for variant in variants["variant"]]
    folder.write_bytes(z, _spaced(pd.DataFrame({"id": ids, "z": variants["z"]}), header=False))
    with folder.writer(ld_name) as handle:
        for rows in np.array_split(ld, -(-ld.size // _CELLS_AT_ONCE)):
            handle.write(_correlation_lines(rows))
    folder.write_bytes(table, tsv_bytes(variants.assign(wald_z=wald)))
    folder.write_bytes(finemap_z, _spaced(_finemap_columns(variants, ids, wald, n_samples)))
    outputs = ";".join(f"{stem}.finemap.{kind}" for kind in ("snp", "config", "cred", "log"))
    text = f"z;ld;snp;config;cred;log;n_samples\n{finemap_z};{ld_name};{outputs};{n_samples}\n"
    folder.write_bytes(master, text.encode())
    return [folder.locate(name) for name in names]


def _correlation_lines(rows: Floats) -> bytes:
    """Eight decimals. The digits are looked up, which is far quicker than formatting."""
    digits = _four_digits()
    whole, decimals = np.divmod(np.rint(np.abs(rows) * 1e8).astype(np.uint32), 10**8)
    high, low = np.divmod(decimals, 10**4)
    cells = np.empty(rows.shape, _CELL)
    cells["sign"] = (np.signbit(rows) * np.uint8(ord("-"))).view("S1")
    cells["whole"] = np.array([b"0.", b"1."])[whole]
    cells["high"], cells["low"], cells["end"] = digits[high], digits[low], b" "
    cells["end"][:, -1] = b"\n"
    return cells.tobytes().translate(None, b"\0")


@cache
def _four_digits() -> NDArray[np.bytes_]:
    return np.array([b"%04d" % number for number in range(10**4)])


def _finemap_columns(
    variants: pd.DataFrame, ids: list[str], wald: Floats, n_samples: int
) -> pd.DataFrame:
    """FINEMAP wants an effect and its error: these are in standard deviations of the trait."""
    frequency = variants["frequency"].to_numpy(np.float64)
    se = 1 / np.sqrt(2 * frequency * (1 - frequency) * (n_samples - 2 + wald**2))
    return pd.DataFrame(
        {
            "rsid": ids,
            "chromosome": variants["chrom"],
            "position": variants["position"],
            "allele1": variants["effect_allele"],
            "allele2": variants["other_allele"],
            "maf": np.minimum(frequency, 1 - frequency),
            "beta": wald * se,
            "se": se,
        }
    )


def _spaced(frame: pd.DataFrame, header: bool = True) -> bytes:
    return frame.to_csv(sep=" ", index=False, header=header, float_format="%.9g").encode()
