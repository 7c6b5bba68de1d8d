"""Studies of tens and hundreds of thousands of samples.

python -m benchmarks.large calibration --out DIR   # false loci and recall at 50,000 samples
python -m benchmarks.large hidden --out DIR        # recall of variants that are not genotyped
python -m benchmarks.large summary --out DIR       # the summary beside the whole kinship
python -m benchmarks.large bolt --out DIR          # needs Debian's bolt-lmm
python -m benchmarks.large scale --out DIR
"""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

import gwfm
from benchmarks.large_panels import BREEDERS, Traits, write_study
from benchmarks.timing import GWFM, Row, Timing, print_table, timed
from gwfm.simulation.scoring import match_causal

_SAMPLES, _VARIANTS = 50_000, 20_000
_NULLS, _RARE_NULLS, _TRAITS_A_STRENGTH, _LOCI = 300, 100, 50, 3
# A variant that is not genotyped must be strong for a sparse array to find it.
_MODEST, _STRONG = 150.0, 1500.0
_UNTUNED_SEED = 7
_ONE_TRAIT = Traits([4], [False], [400.0])


def _study(out: Path, kind: str, n: int, m: int, traits: Traits, seed: int = 1) -> Path:
    folder = out / f"{kind}-{n}-{m}-{len(traits.loci)}"
    if not (folder / "truth.tsv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_study(folder, kind, n, m, traits, seed)
    return folder


def _run(folder: Path, *options: object) -> Timing:
    shutil.rmtree(folder / "out", ignore_errors=True)
    inputs = ["--genotypes", folder / "panel.bed", "--phenotypes", folder / "traits.tsv"]
    inputs += ["--genes", folder / "genes.bed", "--out", folder / "out"]
    return timed([*GWFM, "run", *inputs, *options])


def _accuracy(
    out: Path, kind: str, n: int, m: int, chi_squares: list[float], *options: object
) -> Iterator[Row]:
    nulls, with_loci = _NULLS + _RARE_NULLS, _TRAITS_A_STRENGTH * len(chi_squares)
    rare = [_NULLS <= number < nulls for number in range(nulls + with_loci)]
    strengths = [chi_squares[number % len(chi_squares)] for number in range(len(rare))]
    traits = Traits([0] * nulls + [_LOCI] * with_loci, rare, strengths)
    folder = _study(out, kind, n, m, traits, _UNTUNED_SEED)
    _run(folder, "--no-report", "--no-associations", *options)
    result = gwfm.RunResult(str(folder / "out"))
    truth = pd.read_csv(folder / "truth.tsv", sep="\t", dtype={"chrom": str})
    causal = match_causal(truth, result.loci, result.genes)
    causal["strength"] = [strengths[int(name[1:])] for name in causal["trait"]]
    sizes = result.genes.groupby("locus")["in_set"].sum()
    has_locus = np.isin([f"t{number}" for number in range(nulls)], result.loci["trait"])
    yield {
        "panel": kind,
        "nulls with a locus": has_locus[:_NULLS].mean(),
        "0/1 nulls with a locus": has_locus[_NULLS:].mean(),
        "heritability": result.traits["heritability"][:_NULLS].mean(),
    }
    found = causal.dropna(subset="locus")
    yield {
        "power": len(found) / len(causal),
        "recall": f"{found['in_set'].sum()} of {len(found)}",
        "median set": sizes[found["locus"]].median(),
    }
    for (strength, genotyped), own in causal.groupby(["strength", "genotyped"]):
        found = own.dropna(subset="locus")
        yield {
            "chi-square": strength,
            "genotyped": genotyped,
            "found": f"{len(found)} of {len(own)}",
            "in its set": int(found["in_set"].sum()),
            "median set": sizes[found["locus"]].median(),
        }


def calibration_rows(out: Path) -> Iterator[Row]:
    for kind in BREEDERS:
        yield from _accuracy(out, kind, _SAMPLES, _VARIANTS, [_MODEST])


def hidden_rows(out: Path) -> Iterator[Row]:
    return _accuracy(out, "herd", _SAMPLES, _VARIANTS, [_MODEST, _STRONG])


def summary_rows(out: Path) -> Iterator[Row]:
    """At a quarter of the samples, markers and components, where the whole kinship is cheap."""
    for kind in BREEDERS:
        for name, options in {"whole": (), "summary": ("--kinship-rank", 1024)}.items():
            for row in _accuracy(out, kind, _SAMPLES // 4, _VARIANTS // 4, [_MODEST], *options):
                yield {"kinship": name} | row


def _timing_row(name: str, n: int, m: int, timing: Timing) -> Row:
    return {
        "job": name,
        "samples": f"{n:,}",
        "variants": f"{m:,}",
        "wall s": timing.wall,
        "CPU s": timing.cpu,
        "peak GB": timing.peak_gb,
    }


def bolt_rows(out: Path) -> Iterator[Row]:
    folder = _study(out, "herd", _SAMPLES, _VARIANTS, _ONE_TRAIT)
    yield _timing_row("gwfm", _SAMPLES, _VARIANTS, _run(folder))
    yield _timing_row("gwfm, one worker", _SAMPLES, _VARIANTS, _run(folder, "--workers", 1))
    bolt = ["bolt", f"--bfile={folder}/panel", f"--phenoFile={folder}/traits.tsv", "--phenoCol=t0"]
    bolt += ["--lmmInfOnly", "--Nautosomes=25", f"--numThreads={CPU_COUNT}"]
    bolt += [f"--statsFile={folder}/bolt.tsv"]
    yield _timing_row("BOLT-LMM", _SAMPLES, _VARIANTS, timed(bolt))


def scale_rows(out: Path) -> Iterator[Row]:
    for n in (_SAMPLES, 4 * _SAMPLES):
        yield _timing_row("gwfm", n, 50_000, _run(_study(out, "herd", n, 50_000, _ONE_TRAIT)))
    folder = _study(out, "herd", _SAMPLES, 50_000, _ONE_TRAIT)
    yield _timing_row("gwfm, one worker", _SAMPLES, 50_000, _run(folder, "--workers", 1))


PARTS = {
    "calibration": calibration_rows,
    "hidden": hidden_rows,
    "summary": summary_rows,
    "bolt": bolt_rows,
    "scale": scale_rows,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    print_table(PARTS[arguments.part](arguments.out))
