"""The known genes, power, recall, set size and gene probabilities of docs/calibration.md.

python -m benchmarks.calibration --out /tmp/calibration

It prints Markdown, and needs Rscript with susieR. A run that is already in --out is not repeated,
so give a new folder after a change to gwfm.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.calibration_experiments import Bench, Experiment, experiments
from benchmarks.calibration_known import known_genes
from benchmarks.calibration_susie import susie_traits
from benchmarks.timing import DATA, Row, print_table

REPORTING_SEED = 2
PROBABILITY_EDGES = (0.01, 0.05, 0.2, 0.5, 0.8, 1)
PANEL_NAMES = {"mouse": "Mice", "Arabidopsis": "*Arabidopsis*", "human sequence": "Human"}


def set_rows(bench: Bench, chosen: list[Experiment], pooled: bool = False) -> Iterator[Row]:
    """A row for each experiment and, unless `pooled`, each number of causal genes."""
    cores = bench.workers or len(os.sched_getaffinity(0))
    for experiment in chosen:
        own = bench.score(experiment).traits
        peer = pd.concat(susie_traits(folder, cores) for folder in bench.folders(experiment))
        for counts in [experiment.causal] if pooled else [(k,) for k in experiment.causal]:
            traits = own[own["causal"].isin(counts)]
            number = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
            row: Row = {
                "Panel": PANEL_NAMES.get(experiment.panel, experiment.panel),
                "Causal variants": f"{number}, {experiment.regime}",
                "Traits": len(traits),
                "Power": f"{traits['in_locus'].sum() / traits['causal'].sum():.0%}",
                "Recall": f"{traits['covered'].mean():.0%}",
                "Median genes": f"{traits['set_size'].median():g}",
            }
            for reading, theirs in peer[peer["causal"].isin(counts)].groupby("reading", sort=False):
                recall, size = theirs["covered"].mean(), theirs["set_size"].median()
                row[f"susieR, {reading}"] = f"{recall:.0%} ({size:g})"
            yield row


def probability_rows(bench: Bench, chosen: list[Experiment]) -> Iterator[Row]:
    """In each range of probability: its mean, the share of genes that are causal, and how many."""
    for experiment in chosen:
        genes = bench.score(experiment).genes
        row: Row = {"Panel": PANEL_NAMES[experiment.panel], "Causal variants": experiment.regime}
        ranges = pd.cut(genes["probability"], PROBABILITY_EDGES)
        for edges, own in genes.groupby(ranges, observed=False):
            shares = f"{own['probability'].mean():.1%}, {own['causal'].mean():.1%}"
            cell = f"{shares} ({len(own):,})" if len(own) else ""
            row[f"{edges.left:.0%} to {edges.right:.0%}"] = cell
        yield row


def bench_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, required=True, help="for the runs")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--seed", type=int, default=REPORTING_SEED, help="tune on any other")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of traits")
    parser.add_argument("--workers", type=int)
    return parser


def bench_from(arguments: argparse.Namespace) -> Bench:
    arguments.out.mkdir(parents=True, exist_ok=True)
    return Bench(arguments.data, arguments.out, arguments.seed, arguments.scale, arguments.workers)


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--only", default="", help="text in the experiment's name, such as F2")
    arguments = parser.parse_args()
    bench = bench_from(arguments)
    chosen = [each for each in experiments() if arguments.only in each.name]
    default = [each for each in chosen if each.assignment == "spread"]
    main_cases = [each for each in default if len(each.causal) == 3]
    tables = {
        "Known genes": () if arguments.only else known_genes(bench),
        "Power, recall and set size": set_rows(bench, default),
        "Gene probabilities": probability_rows(bench, main_cases),
        "Nearest genes only": set_rows(bench, [each for each in chosen if each not in default]),
        "For the README": set_rows(bench, main_cases, pooled=True),
    }
    for heading, rows in tables.items():
        print(f"\n## {heading}")
        print_table(rows)


if __name__ == "__main__":
    main()
