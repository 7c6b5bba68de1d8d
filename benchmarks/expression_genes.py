"""Gene probabilities on real expression, where a cis signal's gene is the gene measured.

python -m benchmarks.expression_genes --out /tmp/expression [--fit] [--sets]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import gwfm
from benchmarks.calibration_experiments import Bench, Experiment
from benchmarks.expression_data import first_covariates, geuvadis
from benchmarks.timing import DATA, Row, print_table
from gwfm.finemapping import fitted
from gwfm.finemapping.colocalization import signal_weights
from gwfm.finemapping.genes.assignment import locate, spread
from gwfm.finemapping.genes.territories import find_territories
from gwfm.pipeline.core.annotations import load_annotations
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import Results

CONSTANTS: tuple[str, ...] = ("ODDS_AT_A_PROMOTER", "PROMOTER_REACH", "PROMOTER_DECAY")
CONSTANTS += ("UPSTREAM_STRETCH", "ODDS_AT_A_TAIL", "MARKER_IS_THE_CAUSE")
COVARIATES = 23
_LEAST_WEIGHED = 2e-3
_GENOME_WIDE = 5e-8


def own_genes(result: gwfm.RunResult) -> pd.DataFrame:
    """The loci of annotated genes. Those of the chromosome's first half are for fitting."""
    traits = result.traits[result.traits["gene_annotated"]]
    traits = traits.assign(is_fitted=traits["gene_start"] < traits["gene_start"].median())
    return result.loci.merge(traits[["trait", "gene_id", "is_fitted"]])


def scores(result: gwfm.RunResult) -> Iterator[Row]:
    loci = own_genes(result)
    for name, part in (
        ("fitted", loci[loci.is_fitted]),
        ("held out", loci[~loci.is_fitted]),
        ("all", loci),
        ("genome-wide significant", loci[loci.lead_p < _GENOME_WIDE]),
    ):
        genes = result.genes.merge(part[["locus", "gene_id"]], on="locus", suffixes=("", "_own"))
        is_own = genes["gene_id"] == genes["gene_id_own"]
        sure = is_own[genes["probability"] > 0.9]
        yield {
            "half": name,
            "loci": len(part),
            "in its set": genes["in_set"][is_own].sum() / len(part),
            "median size": float(part["set_size"].median()),
            "first": (genes["rank"][is_own] == 1).sum() / len(part),
            "above 0.9": f"{sure.sum()} right of {len(sure)}",
        }


def fit(result: gwfm.RunResult) -> Row:
    """Maximise the mean log of the measured gene's share of each signal."""
    folder = RunFolder(result.out)
    annotations = load_annotations(
        folder.work / "annotations", Results(folder).index().identity["genes"]
    )
    genes, loci = annotations.gene_columns, own_genes(result)
    transcripts = annotations.transcripts_on(loci["chrom"][0])
    cases: list[tuple[Any, ...]] = []
    for name, gene in loci.loc[loci["is_fitted"], ["locus", "gene_id"]].to_numpy():
        exported = gwfm.export(result.out, name)
        values, vectors = np.linalg.eigh(exported.ld)
        rows = (vectors * np.sqrt(values.clip(0)))[:, values > 1e-6]
        positions = exported.variants["position"].to_numpy()
        located, tagging = locate(positions, rows, exported.variants["z"].to_numpy(float))
        stored = result.variants[result.variants["locus"] == name]
        weights = signal_weights(
            stored["probability"].to_numpy(), stored["signal"].to_numpy(), 0.95
        )
        kept = np.maximum(weights.sum(axis=0), located.posteriors.max(axis=0)) > _LEAST_WEIGHED
        located = replace(
            located, signal=located.signal[kept], posteriors=located.posteriors[:, kept]
        )
        territories = find_territories(genes["start"], genes["end"], int(positions[-1]))
        cases.append((gene, weights[:, kept], positions[kept], territories, located, tagging))

    def loss(logs: Any) -> float:
        vars(fitted).update(zip(CONSTANTS, np.exp(logs), strict=True))
        total = 0.0
        for gene, weights, *locus in cases:
            rows, shares = spread(*locus, transcripts)  # type: ignore[call-arg]
            own = shares[:, genes["gene_id"][rows] == gene].sum(axis=1)
            counts = weights.sum(axis=1) + 1e-12
            total -= counts @ np.log(weights @ own / counts + 1e-3) / counts.sum()
        return total / len(cases)

    start = np.log([getattr(fitted, name) for name in CONSTANTS])
    best = minimize(
        loss,
        start,
        method="L-BFGS-B",
        bounds=[(-5, 0 if name == "MARKER_IS_THE_CAUSE" else 4) for name in CONSTANTS],
        options={"eps": 1e-2, "maxiter": 15},
    )
    return {**dict(zip(CONSTANTS, np.exp(best.x).tolist(), strict=True)), "loss": float(best.fun)}


def growth_of_sets(out: Path) -> Iterator[Row]:
    """The same simulated traits, whose gene is the nearest, without the rules and with them."""
    experiments = [
        Experiment("human sequence", "genotyped", "spread", (1, 2), 125),
        Experiment("human sequence", "hidden", "spread", (1, 2), 125, {"hide": True}),
    ]
    for rules, reach in (("without", 1e-6), ("with", fitted.RESOLVING_REACH)):
        fitted.RESOLVING_REACH = reach
        (folder := out / f"{rules}-rules").mkdir(exist_ok=True)
        for experiment in experiments:
            summary = Bench(DATA, folder, seed=5, scale=1, workers=1).score(experiment).summary
            for row in summary[["causal", "recall", "set_size"]].to_dict("records"):
                yield {"experiment": experiment.name, "rules": rules} | row  # type: ignore[misc]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--fit", action="store_true", help="fit the constants again")
    parser.add_argument("--sets", action="store_true", help="measure how simulated sets grow")
    arguments = parser.parse_args()
    files = geuvadis(arguments.out)
    result = gwfm.run(
        **files,
        covariate=first_covariates(files, COVARIATES),
        transform="rank-normal",
        kinship="none",
        out=arguments.out / "genes",
        workers=1,
        associations=False,
        report=False,
    )
    print_table(scores(result))
    if arguments.sets:
        print_table(growth_of_sets(arguments.out))
    if arguments.fit:
        print_table([fit(result)])


if __name__ == "__main__":
    main()
