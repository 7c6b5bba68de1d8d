"""The enumerator against CAVIAR and susieR, each on one core, and on a very large locus.

python -m benchmarks.enumeration      (takes CAVIAR and Rscript with susieR from PATH, if there)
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
from threadpoolctl import threadpool_limits

from benchmarks.timing import GWFM, Row, print_table, timed
from gwfm.arrays import Floats
from gwfm.config.finemap import FinemapSettings
from gwfm.finemapping.compile import compile_kernels
from gwfm.finemapping.ld import Correlations, UnitVectors
from gwfm.finemapping.locus import finemap_locus

_SUSIE = """
arguments <- commandArgs(TRUE)
m <- as.integer(arguments[2])
values <- readBin(arguments[1], "double", m + m * m)
R <- matrix(values[-(1:m)], m)
fit <- function() susieR::susie_rss(values[1:m], R, n = as.integer(arguments[3]), L = 6)
invisible(loadNamespace("susieR"))
cat(min(replicate(as.integer(arguments[4]), system.time(fit())[["user.self"]])))
"""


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


def exact_rows(folder: Path) -> Iterator[Row]:
    """Whole processes on 100 variants. CAVIAR stops at 4 causal, as 6 would take it hours."""
    z, rows = simulate_locus(100, 1_000, seed=0)
    np.savetxt(folder / "ld", rows @ rows.T, fmt="%.7f")
    (folder / "z").write_text("".join(f"v{index} {value:.6f}\n" for index, value in enumerate(z)))
    files = ("-z", folder / "z", "-l", folder / "ld")
    ours = (*GWFM, "locus", *files, "-o", folder / "ours", "-c", 6, "--exact")
    runs = {}
    with one_core():
        if shutil.which("CAVIAR"):
            runs["CAVIAR"] = 4, timed(("CAVIAR", *files, "-o", folder / "theirs", "-c", 4)).wall
        runs["gwfm, one core"] = 6, min(timed(ours).wall for _ in range(3))
    runs["gwfm, all cores"] = 6, min(timed(ours).wall for _ in range(3))
    rates = {
        name: sum(math.comb(100, k) for k in range(cap + 1)) / seconds
        for name, (cap, seconds) in runs.items()
    }
    for name, (cap, seconds) in runs.items():
        yield {
            "exact, 100 variants": name,
            "most causal": cap,
            "seconds": seconds,
            "configurations a second": rates[name],
            "times CAVIAR": rates[name] / rates.get("CAVIAR", math.nan),
        }


def sampled_rows(folder: Path) -> Iterator[Row]:
    """CPU time from z and R in memory to probabilities and sets: for each locus, the least of some
    repeats on both sides. The truth is exact at 120 variants, else another seed.
    """
    defaults = FinemapSettings()
    for variants, n_loci, repeats in ((120, 20, 5), (5_000, 3, 1)):
        ours, theirs, errors = [], [], []
        for seed in range(n_loci):
            # BLAS threads spin for a while after their work, so the simulation gets none either.
            with one_core():
                z, rows = simulate_locus(variants, 1_000, seed)
                ld = Correlations((rows @ rows.T).astype(np.float64))
                finemap = partial(finemap_locus, z, ld, df=1_000)
                theirs.append(_susie_seconds(folder, z, ld.matrix, repeats))
                timer = timeit.Timer(partial(finemap, defaults), timer=time.process_time)
                ours.append(min(timer.repeat(repeats, number=1)))
            settings = FinemapSettings(exact=variants < 1_000, seed=2)
            truth = finemap(settings, threads=os.cpu_count() or 1).variant_probability
            errors.append(np.abs(finemap(defaults).variant_probability - truth).max())
        yield {
            "sampled, variants": variants,
            "gwfm CPU s": float(np.mean(ours)),
            "susieR CPU s": float(np.mean(theirs)),
            "times susieR": float(np.mean(theirs) / np.mean(ours)),
            "worst error": float(max(errors)),
        }


def _susie_seconds(folder: Path, z: Floats, ld: Floats, repeats: int) -> float:
    if not shutil.which("Rscript"):
        return math.nan
    np.append(z, ld).tofile(folder / "locus")
    (folder / "susie.R").write_text(_SUSIE)
    arguments = map(str, (folder / "susie.R", folder / "locus", len(z), 1_000, repeats))
    return float(subprocess.check_output(["Rscript", *arguments], stderr=subprocess.DEVNULL))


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
    with tempfile.TemporaryDirectory() as folder:
        yield from exact_rows(Path(folder))
        yield from sampled_rows(Path(folder))
    yield from large_rows()


if __name__ == "__main__":
    print_table(rows())
