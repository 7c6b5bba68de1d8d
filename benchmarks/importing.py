"""Import speed against each format's reader library, and import memory at scale.

python -m benchmarks.importing [--samples N] [--variants N] [--memory]

It needs plink2, bcftools and bio2zarr.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import bed_reader
import cyvcf2
import numpy as np
import pandas as pd
import pgenlib
import pyarrow.csv
import zarr

from benchmarks.scale import write_panel
from benchmarks.timing import Row
from gwfm.pipeline.core.importing import import_genotypes

_BLOCK = 2000
_REPEATS = 3
_ONE_THREAD = pyarrow.csv.ReadOptions(use_threads=False)
_TABS = pyarrow.csv.ParseOptions(delimiter="\t")
# getrusage would report the parent's peak, which a new process inherits.
_MEASURED_IMPORT = """
import pathlib, re, sys, time
from gwfm import import_genotypes
import_genotypes(*sys.argv[1:])
status = pathlib.Path("/proc/self/status").read_text()
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", status)[1])
"""


def write_formats(folder: Path, n_samples: int, n_variants: int) -> None:
    write_panel(folder, n_samples, n_variants)
    for command in (
        "plink2 --bfile panel --make-pgen --export vcf bgz --out panel",
        "bcftools view -Ob -o panel.bcf panel.vcf.gz",
        f"{sys.executable} -m bio2zarr plink2zarr convert panel panel.vcz",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    bed = bed_reader.open_bed(folder / "panel.bed")
    with (folder / "panel.txt").open("w") as handle:
        for name, values in zip(bed.sid, bed.read(dtype="int8").T, strict=True):
            handle.write(f"{name},A,C,{','.join((values + ord('0')).tobytes().decode())}\n")


def read_bed(path: Path) -> None:
    bed = bed_reader.open_bed(path)
    _ = bed.iid
    for start in range(0, len(bed.bp_position), _BLOCK):
        bed.read(np.s_[:, start : start + _BLOCK], dtype="int8", num_threads=1)


def read_pgen(path: Path) -> None:
    pyarrow.csv.read_csv(path.with_suffix(".psam"), _ONE_THREAD, _TABS)
    variants = pgenlib.PvarReader(os.fsencode(path.with_suffix(".pvar")))
    with pgenlib.PgenReader(os.fsencode(path), pvar=variants) as reader:
        calls = np.empty((_BLOCK, reader.get_raw_sample_ct()), np.int8)
        for start in range(0, reader.get_variant_ct(), _BLOCK):
            stop = min(start + _BLOCK, reader.get_variant_ct())
            reader.read_range(start, stop, calls)
            for row in range(start, stop):
                variants.get_variant_id(row), variants.get_variant_pos(row)
                variants.get_variant_chrom(row)
                variants.get_allele_code(row, 0), variants.get_allele_code(row, 1)


def read_vcf(path: Path) -> None:
    records = cyvcf2.VCF(str(path), gts012=True)
    _ = records.samples
    for record in records:
        _ = record.ID, record.CHROM, record.POS, record.REF, record.ALT, record.gt_types


def read_vcz(path: Path) -> None:
    group = zarr.open_group(path, mode="r")
    for name in (
        "sample_id",
        "contig_id",
        "call_genotype",
        "variant_id",
        "variant_contig",
        "variant_position",
        "variant_allele",
    ):
        array = group[name]
        for start in range(0, array.shape[0], _BLOCK):
            array[start : start + _BLOCK]


def read_bimbam(path: Path) -> None:
    options = pyarrow.csv.ReadOptions(autogenerate_column_names=True, use_threads=False)
    for _ in pyarrow.csv.open_csv(path, options):
        pass


READERS = {
    "bed": ("panel.bed", "bed-reader", read_bed),
    "pgen": ("panel.pgen", "pgenlib", read_pgen),
    "VCF": ("panel.vcf.gz", "cyvcf2", read_vcf),
    "BCF": ("panel.bcf", "cyvcf2", read_vcf),
    "VCF Zarr": ("panel.vcz", "zarr", read_vcz),
    "BIMBAM": ("panel.txt", "pyarrow.csv", read_bimbam),
}


def best_seconds(actions: Sequence[Callable[[], object]], store: Path) -> list[list[float]]:
    """The least CPU and wall seconds of each action. They take turns, to meet the same noise."""
    times = np.empty((_REPEATS, len(actions), 2))
    for turn in times:
        for action, taken in zip(actions, turn, strict=True):
            cpu, wall = time.process_time(), time.perf_counter()
            action()
            taken[:] = time.process_time() - cpu, time.perf_counter() - wall
            shutil.rmtree(store, ignore_errors=True)
    return times.min(axis=0).tolist()


def speed_rows(n_samples: int = 2000, n_variants: int = 20_000) -> list[Row]:
    """A whole import, against the library only reading the same calls, variants and samples."""
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder, store = Path(scratch), Path(scratch) / "store"
        write_formats(folder, n_samples, n_variants)
        for kind, (name, library, read) in READERS.items():
            positions = folder / "panel.bim" if kind == "BIMBAM" else None
            load = partial(import_genotypes, folder / name, store, positions=positions)
            ours, theirs = best_seconds([load, partial(read, folder / name)], store)
            rows.append(
                {
                    "format": kind,
                    "library": library,
                    "library_cpu_s": theirs[0],
                    "import_cpu_s": ours[0],
                    "cpu_ratio": ours[0] / theirs[0],
                    "wall_ratio": ours[1] / theirs[1],
                }
            )
    return rows


def memory_rows() -> list[Row]:
    """Importing a .bed in a process of its own, at two shapes and a tenth of each."""
    rows: list[Row] = []
    for n_samples, n_variants in (
        (2000, 200_000),
        (2000, 2_000_000),
        (15_000, 10_000),
        (15_000, 100_000),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            write_panel(Path(scratch), n_samples, n_variants)
            command = [
                sys.executable,
                "-c",
                _MEASURED_IMPORT,
                f"{scratch}/panel.bed",
                f"{scratch}/store",
            ]
            cpu, peak = map(float, subprocess.check_output(command, text=True).split())
        rows.append(
            {"samples": n_samples, "variants": n_variants, "cpu_s": cpu, "peak_mb": peak / 1024}
        )
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", action="store_true", help="needs 2 GB of temporary space")
    parser.add_argument("--samples", type=int, default=2000, help="a multiple of 4")
    parser.add_argument("--variants", type=int, default=20_000, help="a multiple of 4,000")
    given = parser.parse_args()
    table = memory_rows() if given.memory else speed_rows(given.samples, given.variants)
    print(pd.DataFrame(table).round(3).to_string(index=False))
