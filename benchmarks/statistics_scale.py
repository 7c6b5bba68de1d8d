"""Time and memory of a run on ten million statistics, beside PLINK's LD and susie_rss.

python -m benchmarks.statistics_scale --out /tmp/scale [--rscript PATH]

The genome repeats the coalescent stretches of `benchmarks.statistics`, each time with the panel's
people in another order, so that the copies are unlinked. Stretches with no signal have null z.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy.special import ndtr

from benchmarks.statistics_loci import LENGTH, PANEL, PEOPLE, stretch, traits

_CHROMOSOMES, _STRETCHES = 22, 15
_ALLELES = np.array([["A", "G"], ["C", "T"], ["G", "A"], ["T", "G"], ["C", "A"], ["A", "T"]])
_BED_CODES = np.array([3, 2, 0], np.uint8)
_SUSIE = """
library(susieR)
z <- scan("locus.z"); R <- matrix(readBin("locus.ld.bin", "numeric", length(z)^2, 4), length(z))
kept <- is.finite(R[, which.max(colSums(is.finite(R)))])
fit <- susie_rss(z[kept], R[kept, kept], as.numeric(commandArgs(TRUE)[1]), check_prior = FALSE)
"""


def make_genome(out: Path, n_variants: int, n_loci: int) -> None:
    rng = np.random.default_rng(0)
    regions = [stretch(seed, out) for seed in range(1, _STRETCHES + 1)]
    copies = round(n_variants / np.mean([len(r.positions) for r in regions]) / _CHROMOSOMES)
    with_signal = set(np.linspace(3, copies * _CHROMOSOMES - 4, n_loci).astype(int).tolist())
    signals = [traits(region, 21, seed) for seed, region in enumerate(regions)]
    units = [r.study[:, :1000] - r.study[:, :1000].mean(axis=1, keepdims=True) for r in regions]
    nulls = [u / np.linalg.norm(u, axis=1)[:, None] @ rng.normal(size=(1000, 200)) for u in units]
    frequencies = [region.study.mean(axis=1) / 2 for region in regions]
    genes = []
    for chrom in range(1, _CHROMOSOMES + 1):
        columns = []
        with (out / f"chr{chrom}.bed").open("wb") as bed:
            bed.write(b"\x6c\x1b\x01")
            for copy in range(copies):
                region = regions[own := rng.integers(_STRETCHES)]
                z = nulls[own][:, rng.integers(200)]
                if (chrom - 1) * copies + copy in with_signal:
                    z = signals[own][rng.integers(21)].z
                codes = _BED_CODES[region.same[:, rng.permutation(PANEL)]]
                bed.write(sum(codes[:, n::4] << 2 * n for n in range(4)).tobytes())
                columns.append((region.positions + copy * LENGTH, frequencies[own], z))
                genes += [(chrom, *ends) for ends in region.genes[::3] + copy * LENGTH]
        _write_tables(out, chrom, *map(np.concatenate, zip(*columns, strict=True)), rng)
    lines = (f"{chrom}\t{start}\t{end}\tG{n}\n" for n, (chrom, start, end) in enumerate(genes))
    (out / "genes.bed").write_text("".join(lines))


def _write_tables(
    out: Path,
    chrom: int,
    positions: np.ndarray,
    frequency: np.ndarray,
    z: np.ndarray,
    rng: np.random.Generator,
) -> None:
    size = len(z)
    ids = pa.compute.binary_join_element_wise(f"rs{chrom}", pa.array(positions).cast("string"), "_")
    first, second = _ALLELES[rng.integers(len(_ALLELES), size=size)].T
    chroms, se = np.full(size, chrom), 1 / np.sqrt(2 * PEOPLE * frequency * (1 - frequency))
    plain = {"delimiter": "\t", "quoting_style": "none"}
    bim = pa.table([chroms, ids, np.zeros(size, int), positions, first, second], names=[*"abcdef"])
    csv.write_csv(bim, out / f"chr{chrom}.bim", csv.WriteOptions(include_header=False, **plain))
    (out / f"chr{chrom}.fam").write_text("".join(f"p{n} p{n} 0 0 0 -9\n" for n in range(PANEL)))
    numbers = [frequency.round(4), (z * se).round(6), se.round(6), np.float32(2 * ndtr(-abs(z)))]
    columns = [chroms, positions, ids, first, second, *numbers, np.full(size, PEOPLE)]
    names = ["chrom", "pos", "rsid", "ea", "oa", "eaf", "beta", "se", "p", "n"]
    with (out / "gwas.tsv").open("ab" if chrom > 1 else "wb") as handle:
        handle.write(("\t".join(names) + "\n").encode() * (chrom == 1))
        csv.write_csv(
            pa.table(columns, names=names), handle, csv.WriteOptions(include_header=False, **plain)
        )


def measured(command: str, folder: Path) -> np.ndarray:
    """Seconds on the clock, CPU seconds, and the GB of the largest process."""
    started = time.perf_counter()
    process = subprocess.Popen(command.split(), cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    cpu = usage.ru_utime + usage.ru_stime
    return np.array([time.perf_counter() - started, cpu, usage.ru_maxrss / 1e6])


def time_peer(out: Path, loci: pd.DataFrame, rscript: str) -> np.ndarray:
    """PLINK reads one chromosome's files. Cutting and aligning the statistics is not charged."""
    (out / "susie.R").write_text(_SUSIE)
    given = csv.ConvertOptions(include_columns=["chrom", "pos", "beta", "se"])
    gwas = csv.read_csv(out / "gwas.tsv", None, csv.ParseOptions(delimiter="\t"), given).to_pandas()
    total = np.zeros(2)
    for locus in loci.itertuples():
        own = gwas[(gwas["chrom"] == locus.chrom) & gwas["pos"].between(locus.start, locus.end)]
        np.savetxt(out / "locus.z", own["beta"] / own["se"])
        window = f"--chr {locus.chrom} --from-bp {locus.start} --to-bp {locus.end}"
        ld = "--keep-allele-order --r square bin4 --threads 1 --memory 2000 --out locus"
        total += measured(f"plink1.9 --bfile chr{locus.chrom} {window} {ld}", out)[:2]
        total += measured(f"{rscript} susie.R {PEOPLE}", out)[:2]
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--variants", type=int, default=10_000_000)
    parser.add_argument("--loci", type=int, default=300)
    parser.add_argument("--peer-loci", type=int, default=20, help="A sample, which is scaled up.")
    parser.add_argument("--steps", nargs="+", default=["genome", "gwfm", "peer"])
    parser.add_argument("--rscript", default="Rscript")
    options = parser.parse_args()
    (out := options.out).mkdir(parents=True, exist_ok=True)
    if "genome" in options.steps:
        make_genome(out, options.variants, options.loci)
    if "gwfm" in options.steps:
        panel = " ".join(f"--reference chr{chrom}.bed" for chrom in range(1, _CHROMOSOMES + 1))
        run = f"run --statistics gwas.tsv {panel} --genes genes.bed --out run --workers 1"
        figures = measured(f"{sys.executable} -m gwfm {run}", out)
        print("gwfm: {:.0f} s, {:.0f} CPU s, {:.2f} GB".format(*figures))
    if "peer" in options.steps:
        loci = pd.read_csv(out / "run/loci.tsv", sep="\t")
        sample = loci.sample(min(options.peer_loci, len(loci)), random_state=0)
        seconds = time_peer(out, sample, options.rscript) * len(loci) / len(sample)
        print(f"{len(loci)} loci, of {loci['n_variants'].mean():.0f} variants on average")
        print("PLINK and susie_rss: {:.0f} s, {:.0f} CPU s".format(*seconds))


if __name__ == "__main__":
    main()
