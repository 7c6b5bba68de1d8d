"""Opening genotypes, whatever their format."""

import re
import shlex
from collections.abc import Sequence

from gwfm.errors import InputError, Problems
from gwfm.io.crosses.control import find_control
from gwfm.io.crosses.qtl import is_qtl_csv, read_qtl_csv
from gwfm.io.crosses.qtl2 import read_qtl2
from gwfm.io.genotypes.bgen import BgenSource
from gwfm.io.genotypes.bimbam import BimbamSource, looks_like_bimbam
from gwfm.io.genotypes.joined import JoinedSource
from gwfm.io.genotypes.locate import main_files, plink_files
from gwfm.io.genotypes.marker_matrix import open_marker_matrix
from gwfm.io.genotypes.marker_table import open_marker_table
from gwfm.io.genotypes.plink import PlinkSource
from gwfm.io.genotypes.plink_text import PEDIGREE, PedSource, RawSource
from gwfm.io.genotypes.stored import StoreSource
from gwfm.io.genotypes.vcf import VcfSource
from gwfm.io.genotypes.vcz import VczSource
from gwfm.io.remote import is_file
from gwfm.io.text.files import open_content
from gwfm.io.text.matrix import read_matrix_text
from gwfm.store.genotypes.manifest import is_store
from gwfm.store.genotypes.source import GenotypeSource

_TO_PGEN = "--make-pgen --out converted"
_OXFORD = f"ref-first --sample {{prefix}}.sample {_TO_PGEN}"
_CONVERSIONS = {
    ".gen": ("Oxford GEN", f"plink2 --gen {{file}} {_OXFORD}"),
    ".haps": ("Oxford HAPS", f"plink2 --haps {{file}} {_OXFORD}"),
    ".tped": ("transposed PLINK text", "plink --tfile {prefix} --make-bed --out converted"),
    ".tfam": ("transposed PLINK text", "plink --tfile {prefix} --make-bed --out converted"),
    ".lgen": ("long PLINK text", "plink --lfile {prefix} --make-bed --out converted"),
    ".traw": (
        "a PLINK dosage table",
        "plink2 --import-dosage {file} skip0=1 skip1=2 id-delim=_ chr-col-num=1 pos-col-num=4 "
        f"ref-first --fam {{prefix}}.fam {_TO_PGEN}",
    ),
    ".gds": ("GDS", "Rscript -e 'SeqArray::seqGDS2VCF(commandArgs(TRUE), \"out.vcf.gz\")' {file}"),
    ".sav": ("Savvy", "sav export {file} converted.vcf.gz"),
    ".trees": ("a tree sequence", "tskit vcf {file} > converted.vcf"),
    ".zip": ("a zip archive", "unzip {file}"),
    ".xz": ("compressed with xz", "unxz --keep {file}"),
    ".vcf.bz2": ("a VCF compressed with bzip2", "bzcat {file} | bgzip > converted.vcf.gz"),
    ".vcf.zst": ("a VCF compressed with zstd", "zstdcat {file} | bgzip > converted.vcf.gz"),
    ".bed.gz": ("a compressed .bed", "gunzip --keep {file}"),
}
_SNIFFED_BYTES = 1 << 12


def open_genotypes(urls: Sequence[str], positions: str | None = None) -> GenotypeSource:
    """Read and check the headers of genotype files. `positions` is for those with none."""
    problems = Problems()
    sources = []
    for url in main_files(urls, problems):
        with problems.collect():
            sources.append(_open(url, positions))
    problems.raise_if_any()
    source = sources[0] if len(sources) == 1 else JoinedSource(sources)
    if positions is not None and positions not in source.files:
        raise InputError(
            f"--positions is for a marker matrix or BIMBAM genotypes, and {source.files[0]} has "
            "positions of its own. Leave the option out."
        )
    return source


def _open(url: str, positions: str | None) -> GenotypeSource:
    # Each reader is imported here, so that a run pays only for the library that it uses.
    if is_store(url):
        return StoreSource(url)
    if not is_file(url):
        return VczSource(url)
    if files := plink_files(url):
        return PlinkSource(*files)
    if control := find_control(url):
        return read_qtl2(control, positions)
    _refuse_other_formats(url)
    with open_content(url) as content:
        start = content.read(_SNIFFED_BYTES)
    if not start.strip():
        raise InputError(f"{url} is empty. Check the step that wrote it.")
    if start[16:20] == b"bgen" or url.lower().endswith(".bgen"):
        return BgenSource(url)
    if start.startswith(b"BCF\2") or b"##fileformat=VCF" in start or b"#CHROM\tPOS" in start:
        return VcfSource(url)
    if re.search(r"(?i)\.ped(\.gz|\.zst|\.bz2)?$", url):
        return PedSource(url, positions)
    if b",," not in start and looks_like_bimbam(start):
        return BimbamSource(url, positions)
    if text := read_matrix_text(url):
        if is_qtl_csv(text):
            return read_qtl_csv(text, positions)
        if tuple(name.upper() for name in text.header[:6].to_pylist()) == PEDIGREE:
            return RawSource(text, positions)
        table = open_marker_table(text)
        # A map that is given takes the place of a matrix's own positions.
        if table and (positions is None or "alleles" in text.header[:2].to_pylist()):
            return table
        if matrix := open_marker_matrix(text, positions):
            return matrix
    raise InputError(
        f"{url} is not PLINK, VCF, BCF, VCF Zarr, BGEN, BIMBAM, HapMap, a cross or a table of "
        "markers. Check that it is the genotype file and is whole. A table needs columns named "
        "chromosome and position after its markers' names, or else a map with --positions."
    )


def _refuse_other_formats(url: str) -> None:
    for name in (url, url.removesuffix(".gz")):
        for suffix, (kind, command) in _CONVERSIONS.items():
            if name.lower().endswith(suffix):
                names = {"file": shlex.quote(url), "prefix": shlex.quote(name[: -len(suffix)])}
                raise InputError(
                    f"{url} is {kind}, which gwfm does not read. "
                    f"Convert it: {command.format(**names)}"
                )
