"""Recall, set size and calibration of the whole pipeline, and the known genes.

python -m benchmarks.calibration --out /tmp/calibration
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.calibration_experiments import Bench, Experiment, experiments
from benchmarks.calibration_figures import draw_calibration
from benchmarks.timing import DATA, print_table
from gwfm.pipeline.run.api import run
from gwfm.simulation.scoring import calibrate

REPORTING_SEED = 2
CALIBRATED = {("genotyped", "nearest"), ("hidden", "spread")}
KNOWN_GENES = {
    "mouse": {"HDL": "Apoa2", "ALP": "Alpl"},
    "Arabidopsis": {"avrRpm1": "AT3G07040", "avrPphB": "AT1G12220", "Na23": "AT4G10310"},
}
# Na23 is borderline across the genome, so it is also given the megabase around its top variant.
NA23_REGION = "4:5900000-6900000"


def measure(bench: Bench, chosen: list[Experiment]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each cell, and a row for each bin of gene probability."""
    cells, genes = {}, {}
    for experiment in chosen:
        score = bench.score(experiment)
        key = (experiment.panel, experiment.regime, experiment.assignment)
        cells[key] = score.summary
        if (key[1:] in CALIBRATED or experiment.regime == "weak") and len(score.genes):
            genes[key] = calibrate(score.genes)
    return _stacked(cells), _stacked(genes)


def known_genes(bench: Bench) -> pd.DataFrame:
    """Where default runs on the real traits put the genes that are known to be causal."""
    sex = {"covariates": bench.data / "mouse_hs/hs.covar.tsv", "covariate": "sex"}
    mouse = {"phenotypes": bench.data / "mouse_hs/hs.pheno.tsv", **sex}
    plant = {"phenotypes": bench.data / "arabidopsis/atwell.pheno.tsv"}
    runs = [
        ("mouse", KNOWN_GENES["mouse"], mouse),
        ("Arabidopsis", KNOWN_GENES["Arabidopsis"], plant),
        ("Arabidopsis", {"Na23": "AT4G10310"}, {**plant, "region": NA23_REGION}),
    ]
    found = []
    for number, (panel, known, options) in enumerate(runs):
        result = run(
            out=bench.out / f"known.{number}",
            trait=list(known),
            workers=bench.workers,
            associations=False,
            report=False,
            **bench.inputs(panel) | options,
        )
        wanted = pd.DataFrame(known.items(), columns=["trait", "gene"])
        sizes = result.loci[["locus", "n_genes", "set_size"]]
        found.append(wanted.merge(result.genes.merge(sizes), how="left"))
    columns = ["trait", "gene", "locus", "n_genes", "set_size", "rank", "probability", "in_set"]
    return pd.concat(found)[columns]


def _stacked(tables: dict[tuple[str, str, str], pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame()
    keys = ["panel", "regime", "assignment"]
    return pd.concat(tables, names=keys).reset_index(keys)


def bench_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, required=True, help="for the runs and the tables")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--figures", type=Path, default=Path("docs/figures"))
    parser.add_argument("--seed", type=int, default=REPORTING_SEED, help="tune on any other")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of traits")
    parser.add_argument("--workers", type=int)
    return parser


def bench_from(arguments: argparse.Namespace) -> Bench:
    arguments.out.mkdir(parents=True, exist_ok=True)
    return Bench(arguments.data, arguments.out, arguments.seed, arguments.scale, arguments.workers)


def show(bench: Bench, name: str, table: pd.DataFrame) -> None:
    table.to_csv(bench.out / f"{name}.tsv", sep="\t", index=False)
    print(f"\n{name}")
    print_table(table.round(3).to_dict("records"))


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--only", default="", help="text in the experiment's name, such as F2")
    arguments = parser.parse_args()
    bench = bench_from(arguments)
    cells, bins = measure(bench, [each for each in experiments() if arguments.only in each.name])
    show(bench, "cells", cells)
    show(bench, "probabilities", bins)
    if not arguments.only:
        show(bench, "known-genes", known_genes(bench))
        draw_calibration(bins, arguments.figures / "calibration.png")


if __name__ == "__main__":
    main()
