"""The enumerator against CAVIAR and susieR, each on one core, and on a very large locus.

python -m benchmarks.enumeration      (takes CAVIAR and Rscript with susieR from PATH, if there)

GWFM_SUSIE may name the Rscript instead.
"""

import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from llvmlite.binding import get_host_cpu_features
from threadpoolctl import threadpool_limits

import gwfm
from benchmarks.timing import GWFM, Row, Timing, fastest, print_table, timed
from gwfm.arrays import Floats
from gwfm.config.finemap import FinemapSettings
from gwfm.finemapping.compile import compile_kernels
from gwfm.finemapping.ld import UnitVectors
from gwfm.finemapping.locus import finemap_locus

_SUSIE = """
arguments <- commandArgs(TRUE)
m <- as.integer(arguments[2])
values <- readBin(arguments[1], "double", m + m * m)
R <- matrix(values[-(1:m)], m)
invisible(loadNamespace("susieR"))
calls <- as.integer(arguments[4])
n <- as.integer(arguments[3])
fit <- function() for (call in 1:calls) susieR::susie_rss(values[1:m], R, n = n)
cpu <- function() sum(system.time(fit())[c("user.self", "sys.self")]) / calls
cat(min(replicate(as.integer(arguments[5]), cpu())))
"""
_SAMPLES = 1_000
_WITHOUT_AVX_512 = ("haswell", "znver2")
_AVX2_FEATURES = "+avx,+avx2,+fma,+bmi,+bmi2"


def simulate_locus(variants: int, samples: int, seed: int) -> tuple[Floats, Floats]:
    """Score statistics of three signals, and unit vectors in a chain of LD with no two alike."""
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((variants, samples), np.float32)
    for index, r in enumerate(rng.choice([0.5, -0.8, 0.9, 0.95, 0.99], variants - 1).tolist(), 1):
        rows[index] = r * rows[index - 1] + math.sqrt(1 - r * r) * rows[index]
    rows /= np.sqrt(np.vecdot(rows, rows))[:, None]
    causal = rng.choice(variants, 3, replace=False)
    trait = rng.normal(size=samples) + rng.uniform(6, 9, 3) @ rows[causal]
    trait *= math.sqrt(samples) / np.linalg.norm(trait)
    return rows @ trait.astype(np.float32), rows


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)


def exact_rows() -> Iterator[Row]:
    """Whole processes on 100 variants. CAVIAR stops at 4 causal, as 6 would take it hours."""
    z, rows = simulate_locus(100, _SAMPLES, seed=0)
    runs: dict[str, tuple[int, Timing]] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "ld", rows @ rows.T, fmt="%.7f")
        (folder / "z").write_text("".join(f"v{row} {value:.6f}\n" for row, value in enumerate(z)))
        files, out = ("-z", folder / "z", "-l", folder / "ld"), folder / "ours"
        ours = (*GWFM, "locus", *files, "-o", out, "-c", 6, "--exact")
        with one_core():
            if shutil.which("CAVIAR"):
                runs["CAVIAR"] = 4, timed(("CAVIAR", *files, "-o", folder / "theirs", "-c", 4))
            runs["gwfm, one core"] = 6, fastest(3, out, ours)
            for processor in _WITHOUT_AVX_512 if get_host_cpu_features().get("avx2") else ():
                target = f"NUMBA_CPU_NAME={processor}", f"NUMBA_CPU_FEATURES={_AVX2_FEATURES}"
                command = ("env", *target, f"NUMBA_CACHE_DIR={folder / processor}", *ours)
                # The first run compiles.
                runs[f"gwfm, one core, AVX2 for {processor}"] = 6, fastest(4, out, command)
        runs["gwfm, all cores"] = 6, fastest(3, out, ours)
    counts = {cap: sum(math.comb(100, k) for k in range(cap + 1)) for cap in (4, 6)}
    peer = runs.get("CAVIAR", (4, Timing(math.nan, math.nan, math.nan)))[1]
    for name, (cap, timing) in runs.items():
        yield {
            "exact, 100 variants": name,
            "most causal": cap,
            "seconds": timing.wall,
            "CPU s": timing.cpu,
            "configurations a second": counts[cap] / timing.wall,
            "times CAVIAR": counts[cap] / counts[4] * peer.wall / timing.wall,
            "by CPU s": counts[cap] / counts[4] * peer.cpu / timing.cpu,
        }


def finemap_rows() -> Iterator[Row]:
    """CPU time of each side's public call with its defaults, from Wald statistics and R in memory.

    For each locus it is the least of some repeats on both sides. The truth is exact at 120
    variants, else another seed.
    """
    for variants, n_loci, calls, repeats in ((120, 20, 5, 3), (5_000, 3, 1, 2)):
        ours, theirs, errors = [], [], []
        for seed in range(n_loci):
            # BLAS threads spin for a while after their work, so the simulation gets none either.
            with one_core():
                scores, rows = simulate_locus(variants, _SAMPLES, seed)
                z = scores * np.sqrt((_SAMPLES - 2) / (_SAMPLES - 1 - scores.astype(float) ** 2))
                units = rows / np.linalg.norm(rows.astype(float), axis=1, keepdims=True)
                ld = units @ units.T
                finemap = partial(gwfm.finemap, z, ld, samples=_SAMPLES)
                theirs.append(_susie_seconds(z, ld, calls, repeats))
                timer = timeit.Timer(finemap, timer=time.process_time)
                ours.append(min(timer.repeat(repeats, number=calls)) / calls)
            truth = finemap(exact=variants < 1_000, seed=2).variants["probability"]
            errors.append((finemap().variants["probability"] - truth).abs().max())
        yield {
            "gwfm.finemap, variants": variants,
            "gwfm CPU s": float(np.mean(ours)),
            "susieR CPU s": float(np.mean(theirs)),
            "times susieR": float(np.mean(theirs) / np.mean(ours)),
            "worst error": float(max(errors)),
        }


def _susie_seconds(z: Floats, ld: Floats, calls: int, repeats: int) -> float:
    if not (rscript := shutil.which(os.environ.get("GWFM_SUSIE", "Rscript"))):
        return math.nan
    with tempfile.TemporaryDirectory() as name:
        script, locus = Path(name) / "susie.R", Path(name) / "locus"
        np.append(z, ld).tofile(locus)
        script.write_text(_SUSIE)
        arguments = map(str, (script, locus, len(z), _SAMPLES, calls, repeats))
        return float(subprocess.check_output([rscript, *arguments], stderr=subprocess.DEVNULL))


def large_locus() -> None:
    z, rows = simulate_locus(20_000, 2_000, seed=0)
    finemap_locus(z, UnitVectors(rows), FinemapSettings(), df=2_000)


def large_rows() -> Iterator[Row]:
    """A whole process, which also simulates the genotypes and computes the LD that it needs."""
    script = "from benchmarks.enumeration import large_locus; large_locus()"
    with one_core():
        timing = timed((sys.executable, "-c", script))
    yield {"locus": "20,000 variants, 2,000 samples", "seconds": timing.wall, "GB": timing.peak_gb}


def rows() -> Iterator[Row]:
    compile_kernels()
    yield from exact_rows()
    yield from finemap_rows()
    yield from large_rows()


if __name__ == "__main__":
    print_table(rows())
