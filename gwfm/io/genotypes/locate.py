"""From what a user typed to the genotype files that it means."""

import glob
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from gwfm.errors import InputError, Problems, some
from gwfm.io.remote import is_file
from gwfm.store.folder import Folder, filesystem, is_remote
from gwfm.store.genotypes.sorting import natural_key

_VARIANT_FILES = {".bed": (".bim",), ".pgen": (".pvar", ".bim")}
_SAMPLE_FILES = {".bed": (".fam",), ".pgen": (".psam", ".fam")}
_MAIN_FILES = {
    ".bim": (".bed", ".pgen"),
    ".fam": (".bed", ".pgen"),
    ".bim.zst": (".bed", ".pgen"),
    ".map": (".ped", ".raw"),
    ".sample": (".bgen",),
    ".bgi": ("",),
    ".pvar": (".pgen",),
    ".pvar.zst": (".pgen",),
    ".psam": (".pgen",),
    ".tbi": ("",),
    ".csi": ("",),
}
_AFTER_A_PREFIX = (".bed", ".pgen", ".vcf.gz", ".vcf", ".bcf", ".vcz", ".bgen")
_TEXT_AFTER_A_PREFIX = (".ped", ".raw")
_BY_PRODUCTS = re.compile(r"\.(log|nosex|hh|md5|gzi)$")


def main_files(typed: Sequence[str], problems: Problems) -> list[str]:
    """The file or folder with the calls, for each path, prefix, companion file or pattern."""
    if not typed:
        problems.add("No genotype file was given. Name one with --genotypes.")
    found: list[str] = []
    for text in typed:
        with problems.collect():
            found += map(_main_file, _expand(text))
    return list(dict.fromkeys(found))


def plink_files(url: str) -> tuple[str, str, str] | None:
    """The calls, variants and samples of a .bed or .pgen; None for any other file."""
    for suffix in _VARIANT_FILES:
        if url.lower().endswith(suffix):
            variants = _companion(url, suffix, _VARIANT_FILES[suffix])
            return url, variants, _companion(url, suffix, _SAMPLE_FILES[suffix])
    return None


def map_beside(url: str) -> str:
    """The .map or .bim of a .ped or .raw."""
    suffix = re.search(r"(\.[^./]*)?(\.gz|\.zst|\.bz2)?$", url)
    assert suffix is not None
    return _companion(url, suffix[0], (".map", ".bim"))


def _expand(text: str) -> list[str]:
    if not glob.has_magic(text) or Folder(text).exists():
        return [text]
    system, path = filesystem(text)
    protocol = f"{text.split('://')[0]}://" if is_remote(text) else ""
    matches = [protocol + match for match in system.glob(path) if not _BY_PRODUCTS.search(match)]
    if not matches:
        raise InputError(f"No file matches the pattern {text}. Check the path.")
    return sorted(matches, key=natural_key)


def _main_file(url: str) -> str:
    for suffix, mains in _MAIN_FILES.items():
        if url.lower().endswith(suffix) and is_file(url):
            return _companion(url, suffix, mains)
    exists = Folder(url).exists()
    if exists and (is_file(url) or is_zarr(url)):
        return url
    candidates = [url + suffix for suffix in _AFTER_A_PREFIX if Folder(url + suffix).exists()]
    candidates = candidates or [url + end for end in _TEXT_AFTER_A_PREFIX if is_file(url + end)]
    if len(candidates) > 1:
        raise InputError(f"{url} could mean {some(candidates)}. Name one of them.")
    if candidates:
        return candidates[0]
    if exists and not is_remote(url) and not Path(url).is_dir():
        raise InputError(
            f"{url} is a pipe or device, and an import needs to seek. Save it to a file."
        )
    if exists:
        raise InputError(
            f"{url} is a folder, but neither a gwfm store nor a finished VCF Zarr store. "
            f"Name the genotype files in it, as in '{Folder(url).locate('*.bed')}'."
        )
    raise InputError(f"{url} does not exist. Check the path of the genotypes.")


def is_zarr(url: str) -> bool:
    return Folder(url).exists("zarr.json") or Folder(url).exists(".zgroup")


def _companion(url: str, suffix: str, wanted: Sequence[str]) -> str:
    prefix = url[: len(url) - len(suffix)]
    for packing, ending in product(("", ".zst", ".gz"), (*wanted, *map(str.upper, wanted))):
        if is_file(prefix + ending + packing) and not (packing and ending in _VARIANT_FILES):
            return prefix + ending + packing
    hint = " (A BED file of genes goes to --genes.)" if suffix == ".bed" else ""
    hint += " Or give the map with --positions." if ".map" in wanted else ""
    raise InputError(
        f"{url} needs {prefix}{wanted[0]}, which does not exist. "
        f"Keep the files together, under one prefix.{hint}"
    )
