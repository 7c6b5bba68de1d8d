"""How far the default enumerator is from the truth, on loci cut from real genotypes.

python -m benchmarks.sampling_error [--loci N] [--seed N]
"""

import argparse
import os
import time
from collections.abc import Iterator

import numpy as np
from bed_reader import open_bed

from benchmarks.timing import Row, print_table
from benchmarks.whole_run import MICE, PLANTS
from gwfm.arrays import Floats
from gwfm.config.finemap import FinemapSettings
from gwfm.finemapping.compile import compile_kernels
from gwfm.finemapping.ld import UnitVectors
from gwfm.finemapping.locus import finemap_locus

# Variants and the cap, chosen so that exact enumeration takes about a second.
SHAPES = ((70, 6), (120, 5), (300, 4))
REPORTING_SEED = 2027
_LEAST_MAF = 0.05
_VARIANTS_PER_GENE = 3


def real_locus(panel: open_bed, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Score statistics and unit vectors. Up to four signals, of any sign and any LD between them.

    The first signal is left out of half the loci, as one that was not genotyped.
    """
    first = rng.integers(panel.sid_count - 3 * size)
    dosages = panel.read(np.s_[:, first : first + 3 * size], dtype="float64").T
    means = np.nanmean(dosages, axis=1, keepdims=True)
    rows = np.nan_to_num(dosages - means)[np.abs(means[:, 0] - 1) < 1 - 2 * _LEAST_MAF][: size + 1]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    causal = rng.choice(len(rows), rng.integers(1, 5), replace=False)
    effects = rng.uniform(5, 12, len(causal)) * rng.choice([-1, 1], len(causal))
    trait = rng.normal(size=rows.shape[1]) + effects @ rows[causal]
    rows = np.delete(rows, causal[0] if rng.random() < 0.5 else len(rows) - 1, axis=0)
    return rows @ trait * np.sqrt(len(trait)) / np.linalg.norm(trait), rows


def rows(loci: int = 150, seed: int = REPORTING_SEED) -> Iterator[Row]:
    compile_kernels()
    rng = np.random.default_rng(seed)
    for name, (bed, _, _) in {"Mice": MICE, "Arabidopsis": PLANTS}.items():
        panel, errors, seconds, same_sets = open_bed(bed), [], [], 0
        for number in range(loci):
            size, cap = SHAPES[number % len(SHAPES)]
            z, vectors = real_locus(panel, size, rng)
            genes = np.arange(len(z)) // _VARIANTS_PER_GENE
            given = {"df": vectors.shape[1], "shares": np.eye(genes[-1] + 1)[genes]}
            ld, started = UnitVectors(vectors), time.thread_time()
            found = finemap_locus(z, ld, FinemapSettings(max_causal=cap), **given)
            seconds.append(time.thread_time() - started)
            exact = FinemapSettings(max_causal=cap, exact=True)
            truth = finemap_locus(z, ld, exact, threads=os.cpu_count() or 1, **given)
            fields = ("variant_probability", "gene_probability", "signal_count_probability")
            errors.append(max(np.abs(vars(found)[f] - vars(truth)[f]).max() for f in fields))
            same_sets += np.array_equal(found.gene_in_set, truth.gene_in_set)
        yield {
            "panel": name,
            "loci": loci,
            "median error": float(np.median(errors)),
            "worst error": float(max(errors)),
            "above 0.01": sum(error > 0.01 for error in errors),
            "same gene set": same_sets,
            "mean CPU s": float(np.mean(seconds)),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loci", type=int, default=150, help="of each panel")
    parser.add_argument("--seed", type=int, default=REPORTING_SEED, help="tune on any other")
    print_table(rows(**vars(parser.parse_args())))
