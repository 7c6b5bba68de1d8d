"""Crosses: the whole job and the HMM beside R/qtl2, and the largest runs."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

import gwfm
from benchmarks.rqtl2 import job_seconds
from benchmarks.timing import DATA, GWFM, Row, fastest, timed
from gwfm.haplotypes.hmm import posteriors
from gwfm.pipeline.crosses.founders import chromosomes_of
from gwfm.pipeline.crosses.probabilities import CrossFiles, scratch_cross

RECLA, GENES = DATA / "crosses/recla.zip", DATA / "mouse_hs/genes.GRCm38.bed.gz"
PERMUTATIONS, TIMED_PERMUTATIONS = 1000, 10


def hmm_seconds(path: Path) -> float:
    """What calc_genoprob gives: every pair of founders at every marker, from calls in memory."""
    files = CrossFiles(genotypes=(str(path),))
    with scratch_cross(files) as (cross, breeding, store, _):
        chromosomes = [own.markers(store, breeding) for own in chromosomes_of(cross, store)]
    infer = partial(posteriors, breeding, error=files.genotype_error)
    seconds = []
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        for _ in range(3):
            started = time.perf_counter()
            list(pool.map(lambda own: list(infer(own, np.arange(len(own.calls)))), chromosomes))
            seconds.append(time.perf_counter() - started)
    return min(seconds)


def peer_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "out"
        theirs = job_seconds(RECLA, TIMED_PERMUTATIONS, Path(name))
        command = [*GWFM, "run", "--genotypes", RECLA, "--genes", GENES, "--out", out]
        ours = fastest(3, out, command).wall
        started = time.perf_counter()
        gwfm.run(genotypes=RECLA, genes=GENES, out=Path(name) / "api")
        through_api = time.perf_counter() - started
    theirs["permutations"] *= PERMUTATIONS / TIMED_PERMUTATIONS
    for job, mine, peer in (
        ("26 traits, command", ours, theirs.sum()),
        ("26 traits, API", through_api, theirs.sum()),
        ("HMM", hmm_seconds(RECLA), theirs["hmm"]),
    ):
        yield {"Recla": job, "gwfm s": mine, "R/qtl2 s": peer, "its time / ours": peer / mine}
    yield {f"R/qtl2's {step}": seconds for step, seconds in theirs.items()}


def large_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        size = ("--samples", 1000, "--variants", 100_000)
        timed([*GWFM, "simulate", "--design", "do", *size, "--out", folder / "do"])
        cases = {
            "1,000 DO mice, 100,000 markers, 10 traits": ("--config", folder / "do/run.toml"),
            "BXD, 5,806 traits": ("--genotypes", DATA / "crosses/bxd.zip", "--genes", GENES),
        }
        for number, (case, inputs) in enumerate(cases.items()):
            out = folder / str(number)
            timing = timed([*GWFM, "run", *inputs, "--out", out])
            loci = len(pd.read_csv(out / "loci.tsv", sep="\t"))
            yield {"case": case, "seconds": timing.wall, "peak GB": timing.peak_gb, "loci": loci}
