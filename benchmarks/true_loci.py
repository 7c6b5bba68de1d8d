"""Traits with one true locus, through `gwfm run`: is it found, and is any other reported?

python -m benchmarks.true_loci --out /tmp/loci [--gwfm PROGRAM] [PANEL ...]
"""

import argparse
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd

from benchmarks.locus_panels import Panel, load_panel
from benchmarks.timing import DATA, GWFM, Row, print_table, timed
from gwfm.io.text.tsv import read_tsv

PANELS = ("mouse", "Arabidopsis", "maize-hybrids", "maize-inbreds")
REPORTING_SEED = 2
# The share of variance, and whether the trait is 0/1. At a share of 1 the trait is the genotype.
STRENGTHS = ((0.05, False), (0.3, False), (0.9, False), (0.05, True), (0.5, True), (1.0, False))


@dataclass(frozen=True)
class Runner:
    """Runs `program` into `out`, where a finished run is not repeated."""

    out: Path
    program: Sequence[object]
    traits: int
    seed: int
    workers: int | None

    def rng(self, *names: object) -> np.random.Generator:
        return np.random.default_rng([self.seed, crc32(repr(names).encode())])

    def run(self, name: str, phenotypes: pd.DataFrame, *options: object) -> Path:
        folder = self.out / f"{name}.{self.seed}.{self.traits}"
        if not (folder / "genes.tsv").exists():
            table = self.out / f"{folder.name}.tsv"
            phenotypes.to_csv(table, sep="\t", index=False, float_format="%.5g", na_rep="NA")
            options += ("--workers", self.workers) if self.workers else ()
            options += ("--no-associations", "--no-report")
            timed([*self.program, "run", "--phenotypes", table, "--out", folder, *options])
            shutil.rmtree(folder / "work")
        return folder


Cells = Callable[[str, Panel, Runner, str], Iterator[Row]]


def table_of(folder: Path, name: str) -> pd.DataFrame:
    return read_tsv((folder / f"{name}.tsv").read_bytes())


def runner_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, required=True, help="for the runs and the tables")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--gwfm", help="another release's program, to compare with")
    parser.add_argument("--traits", type=int, default=300, help="in each cell")
    parser.add_argument("--seed", type=int, default=REPORTING_SEED, help="tune on any other")
    parser.add_argument("--workers", type=int)
    return parser


def runner_from(arguments: argparse.Namespace) -> Runner:
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    program = [arguments.gwfm] if arguments.gwfm else GWFM
    return Runner(out, program, arguments.traits, arguments.seed, arguments.workers)


def cells(name: str, panel: Panel, runner: Runner, only: str = "") -> Iterator[Row]:
    """In inbred lines every mode is the additive one."""
    causal = panel.common_variants(runner.traits, runner.rng(name))
    names = [f"t{row}" for row in causal]
    truth = panel.variants.loc[causal, ["chrom", "position"]].assign(
        trait=names, nearest=[panel.nearest_genes(row) for row in causal]
    )
    for variant, hidden in (("genotyped", None), ("hidden", causal)):
        inputs = panel.write(runner.out / f"{name}-{variant}", hidden)
        for mode in ("additive",) if panel.is_inbred else ("additive", "dominant", "recessive"):
            for share, binary in STRENGTHS:
                label = f"{name}-{variant}-{mode}-{share:g}{'-binary' * binary}"
                if only not in label:
                    continue
                rng = runner.rng(name, mode, share, binary)
                values = [panel.plant(row, mode, share, binary, rng) for row in causal]
                table = pd.DataFrame({"id": panel.ids, **dict(zip(names, values, strict=True))})
                kind = "Mendelian" if share == 1 else f"{share:.0%}{', 0/1' * binary}"
                cell = {"panel": name, "variant": variant, "mode": mode, "variance": kind}
                yield cell | _score(runner.run(label, table, *inputs), truth, mode)


def _score(folder: Path, truth: pd.DataFrame, mode: str) -> Row:
    """A locus is the true one only if it spans the causal variant."""
    loci = table_of(folder, "loci").merge(truth, on="trait", suffixes=("", "_causal"))
    is_true = (loci["chrom"] == loci["chrom_causal"]) & loci["position"].between(
        loci["start"], loci["end"]
    )
    found = loci[is_true]
    sets = table_of(folder, "genes").query("in_set").groupby("locus")["gene_id"].agg(set)
    held = [bool(x.nearest & sets.get(x.locus, set())) for x in found.itertuples()]
    return {
        "found": len(found) / len(truth),
        "any other": loci["trait"][~is_true].nunique() / len(truth),
        "recall": float(np.mean(held)) if held else float("nan"),
        "median set": float(found["set_size"].median()),
        "signals": float(found["expected_signals"].mean()),
        "right mode": float((found.get("mode", found["trait"]) == mode).mean()),
        "disowned": int((loci["no_signal_probability"] > 0.5).sum()),
    }


def print_cells(description: str | None, measure: Cells) -> None:
    """The command line of a benchmark that has cells for each panel."""
    parser = runner_parser(description)
    parser.add_argument("panels", nargs="*", default=PANELS)
    parser.add_argument("--only", default="", help="text in the names of the cells to run")
    arguments = parser.parse_args()
    runner = runner_from(arguments)
    for name in arguments.panels:
        print_table(measure(name, load_panel(name, arguments.data), runner, arguments.only))


if __name__ == "__main__":
    print_cells(__doc__, cells)
