"""Every command beside the same call through the API, on small inputs and on large ones.

python -m benchmarks.commands [--size small|large] [GROUP...]
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gwfm
from benchmarks.expression_data import write_expression
from benchmarks.graph_replica import COVARIATES, OUTCOMES
from benchmarks.timing import DATA, GWFM, Row, fastest, print_table, timed
from benchmarks.whole_run import MICE, PLANTS
from gwfm.finemapping.compile import compile_kernels
from gwfm.graphical.compile import compile_kernels as compile_graph_kernels
from gwfm.io.genotypes.bed import write_bed

_SEED = 3141
_FUNCTIONS = {"import": "import_genotypes", "locus": "finemap"}
_PANEL = 500


@dataclass(frozen=True)
class Case:
    """`keywords` are the flags too. `fresh` is removed before each of the two calls."""

    name: str
    command: str
    arguments: Sequence[object] = ()
    keywords: dict[str, Any] = field(default_factory=dict)
    fresh: Path | None = None

    def words(self) -> list[object]:
        flags = [
            f"--{name.replace('_', '-')}={value}"
            for name, values in self.keywords.items()
            for value in (values if isinstance(values, list) else [values])
        ]
        return [*GWFM, self.command, *self.arguments, *flags]

    def call(self) -> None:
        getattr(gwfm, _FUNCTIONS.get(self.command, self.command))(*self.arguments, **self.keywords)


def _writing(name: str, command: str, out: Path, *arguments: object, **keywords: Any) -> Case:
    return Case(name, command, arguments, {**keywords, "out": out}, out)


def _largest_locus(run: Path) -> Any:
    loci = gwfm.RunResult(str(run)).loci
    return loci.loc[loci["n_variants"].idxmax()]


def panel_cases(folder: Path, is_large: bool) -> Iterator[Case]:
    """HDL of the mice, or all 107 traits of Arabidopsis."""
    (bed, phenotypes, genes), run = PLANTS if is_large else MICE, folder / "run"
    study = {"genotypes": bed, "genes": genes}
    inputs = {**study, "phenotypes": phenotypes, "trait": [] if is_large else ["HDL"]}
    yield _writing("import", "import", folder / "store.zarr", bed)
    yield _writing("run", "run", run, **inputs)
    yield Case("run, resumed when finished", "run", (), {**inputs, "out": run})
    yield Case("status", "status", [run])
    yield _writing("merge", "merge", folder / "merged", run)
    yield Case("report, with every figure", "report", [run])
    locus = {"locus": _largest_locus(run)["locus"], "out": folder / "x"}
    yield Case("export, the largest locus", "export", [run], locus)
    files = {"z": folder / "x.z", "ld": folder / "x.ld", "out": folder / "y"}
    yield Case("locus, that export", "locus", (), files)
    yield _writing("simulate, 100 traits", "simulate", folder / "traits", **study, traits=100)


def human_cases(folder: Path, is_large: bool) -> Iterator[Case]:
    """A simulated population, whose traits also serve as a GWAS and as expression."""
    samples, variants, traits = (2_500, 60_000, 60) if is_large else (1_000, 4_000, 4)
    study, size = folder / "study", {"samples": samples, "variants": variants, "traits": traits}
    effects = {"heritability": 0, "min_ncp": 8, "max_ncp": 12, "seed": _SEED}
    yield _writing("simulate a population", "simulate", study, **size, **effects)
    genes = {"genes": study / "genes.bed"}
    inputs = {"genotypes": study / "genotypes.bed", **genes}
    gwfm.run(**inputs, phenotypes=study / "phenotypes.tsv", out=folder / "run", report=False)
    yield Case("score", "score", [folder / "run"], {"truth": study / "truth.tsv"})
    statistics, panel = _write_statistics(study)
    found = folder / "statistics"
    yield _writing(
        "run --statistics", "run", found, statistics=statistics, reference=panel, **genes
    )
    locus = _largest_locus(found)
    region = {"region": f"{locus['chrom']}:{locus['start']}-{locus['end']}", "out": folder / "y"}
    given = {"z": statistics, "reference": panel, **genes, **region}
    yield Case("locus --reference", "locus", (), given)
    truth = pd.read_csv(study / "truth.tsv", sep="\t").drop_duplicates("trait")
    values = pd.read_csv(study / "phenotypes.tsv", sep="\t", index_col=0)[truth["trait"]].T
    places = truth["chrom"].to_numpy(), truth["position"].to_numpy()
    expression = write_expression(folder / "expression.bed", *places, values)
    yield _writing("run on expression", "run", folder / "cis", **inputs, phenotypes=expression)
    yield _writing("colocalize", "colocalize", folder / "both", folder / "run", folder / "cis")


def _write_statistics(study: Path) -> tuple[Path, Path]:
    """A scan of the sum of a few traits, and a panel of people whom it leaves out."""
    store = gwfm.import_genotypes(study / "genotypes.bed", study / "genotypes.zarr")
    variants = store.variants(0, store.n_variants).to_pandas()
    dosages = store.dosages(0, store.n_variants)
    write_bed(study / "panel", [dosages[:, :_PANEL]], variants, store.samples.ids[:_PANEL])
    values = pd.read_csv(study / "phenotypes.tsv", sep="\t", index_col=0).iloc[_PANEL:, :2]
    trait = values.sum(axis=1).to_numpy(np.float32)
    centred = dosages[:, _PANEL:] - dosages[:, _PANEL:].mean(axis=1, keepdims=True)
    z = centred @ trait / (np.maximum(np.linalg.norm(centred, axis=1), 1e-9) * trait.std())
    variants.assign(z=z, n=len(trait)).to_csv(study / "gwas.tsv", sep="\t", index=False)
    return study / "gwas.tsv", study / "panel.bed"


def cross_cases(folder: Path, is_large: bool) -> Iterator[Case]:
    """An F2 of 284 mice at 66 markers, or simulated Diversity Outbred mice."""
    inputs = {"genotypes": DATA / "crosses/iron.zip"}
    if is_large:
        size, mice = {"samples": 500, "variants": 20_000, "seed": _SEED}, folder / "mice"
        yield _writing("simulate a cross", "simulate", mice, design="do", **size)
        inputs = {"config": mice / "run.toml"}
    yield _writing("run on a cross", "run", folder / "run", **inputs)


def graph_cases(folder: Path, is_large: bool) -> Iterator[Case]:
    size = {} if is_large else {"samples": 200, "variants": 2_000}
    gwfm.simulate(design="gaw17", seed=_SEED, out=folder / "replica", **size)
    files = ("genotypes.bed", "phenotypes.tsv", "genes.bed")
    inputs = {name.partition(".")[0]: folder / "replica" / name for name in files}
    roles = {"outcome": list(OUTCOMES), "covariate": list(COVARIATES), "population": "population"}
    compile_graph_kernels()
    yield _writing("graph", "graph", folder / "graph", **inputs, **roles)
    yield Case("query", "query", [folder / "graph", OUTCOMES[0]])


GROUPS: dict[str, Callable[[Path, bool], Iterator[Case]]] = {
    "panel": panel_cases,
    "human": human_cases,
    "cross": cross_cases,
    "graph": graph_cases,
}


def command_rows(size: str, groups: Sequence[str] = ()) -> Iterator[Row]:
    """A whole process for the command; for the API, a call in a process that is already up."""
    for group in groups or GROUPS:
        with tempfile.TemporaryDirectory() as scratch:
            for case in GROUPS[group](Path(scratch), size == "large"):
                command = timed(case.words())
                if case.fresh:
                    shutil.rmtree(case.fresh)
                started, cpu = time.perf_counter(), sum(os.times()[:4])
                case.call()
                yield {
                    size: case.name,
                    "command s": command.wall,
                    "API s": time.perf_counter() - started,
                    "command CPU s": command.cpu,
                    "API CPU s": sum(os.times()[:4]) - cpu,
                }


def start_up_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(scratch) / "cache"
        yield {"start-up": "gwfm --help", "seconds": fastest(5, cache, [*GWFM, "--help"]).wall}
        for package in ("finemapping", "graphical"):
            script = f"from gwfm.{package}.compile import compile_kernels; compile_kernels()"
            first = ["env", f"NUMBA_CACHE_DIR={cache}", sys.executable, "-c", script]
            yield {"start-up": f"first compilation, {package}", "seconds": timed(first).wall}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}")
    parser.add_argument("--size", choices=("small", "large"), default="small")
    options = parser.parse_args()
    compile_kernels()
    print_table(command_rows(options.size, options.groups))
