"""Stage 4 of `gwfm graph`: the genome-wide fit, written out as the run's results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gwfm.graphical.averaged.averaged_stages import is_crowded
from gwfm.graphical.averaged.edge_prior import causal_for
from gwfm.graphical.conclusion import Conclusion, conclude_averaged, conclude_paper
from gwfm.graphical.decomposable.paper_stages import PaperScoring
from gwfm.graphical.survivors import Survivors, join
from gwfm.pipeline.core.annotations import load_annotations
from gwfm.pipeline.core.work import Arrays, Item
from gwfm.pipeline.graph.pruning import Pruning
from gwfm.pipeline.graph.tables import FittedGraph, write_findings
from gwfm.pipeline.graph.work import GraphStudy, Work, load_study
from gwfm.store.folder import Folder

_MEDIAN_CHI_SQUARED = 0.4549
_FEWEST_FOR_INFLATION = 500


def conclude(
    work: Work, study_item: Item, genes_key: str, prunings: Sequence[Pruning], out: Folder
) -> dict[str, Any]:
    """Write the tables, the graph and the model, and return what run.json says about them."""
    study, settings, rng = load_study(study_item), work.settings, work.rng("genome")
    store = work.store
    ordered = sorted(prunings, key=lambda each: store.chromosomes[each.chromosome.name].start)
    loci = join([Survivors(**each.refined.read()) for each in ordered], rng)
    scans = [each.scan.read() for each in ordered]
    causal = None
    if settings.scoring == "paper":
        conclusion = conclude_paper(PaperScoring(study.people, settings.penalty), loci, rng)
    else:
        causal = settings.expected_causal or _calibrate(work, study, scans)
        conclusion = conclude_averaged(
            study.people,
            study.targets,
            loci,
            study.gene[loci.rows],
            study.population,
            study.prior(settings, causal),
            settings.penalty,
            rng,
        )
    variants = store.variants(0, store.n_variants).take(loci.rows).to_pandas()
    genes = load_annotations(work.own, genes_key).genes
    write_findings(out, FittedGraph(study, loci, variants, genes, conclusion, settings.scoring))
    counts = {
        "variants after stage 2": sum(int(scan["n_kept"]) for scan in scans),
        "variants after stage 3": len(loci.rows),
        "people in the fitted model": conclusion.n_people,
    }
    outcomes = _describe_outcomes(study, conclusion, scans, settings.scoring == "paper")
    return {"counts": counts, "outcomes": outcomes, "expected_causal": causal}


def _calibrate(work: Work, study: GraphStudy, scans: Sequence[Arrays]) -> float:
    prior = study.prior(work.settings)
    kappa = np.concatenate([scan["kappa"] for scan in scans], axis=1)
    weight = prior.weight[np.concatenate([scan["genes"] for scan in scans])]
    return causal_for(work.settings.false_variants, kappa, weight, prior.n_variants)


def _describe_outcomes(
    study: GraphStudy, conclusion: Conclusion, scans: Sequence[Arrays], complete_cases: bool
) -> list[dict[str, Any]]:
    people, described = study.people, []
    for index, (outcome, edges) in enumerate(zip(people.outcomes, conclusion.edges, strict=True)):
        rows = people.rows_with(people.outcomes if complete_cases else [outcome])
        described.append(
            {
                "name": outcome.name,
                "kind": "binary" if outcome.binary else "continuous",
                "case": outcome.labels[1] if outcome.binary else None,
                "people": len(rows),
                "cases": int(outcome.values[rows].sum()) if outcome.binary else None,
                "inflation": None if complete_cases else _inflation(scans, index),
                "selected": int(edges.selected.sum()),
                "crowded": not complete_cases and is_crowded(edges),
            }
        )
    return described


def _inflation(scans: Sequence[Arrays], outcome: int) -> float | None:
    """Genomic control's lambda, over the common variants."""
    statistic = np.concatenate([scan["common_statistic"][outcome] for scan in scans])
    if len(statistic) < _FEWEST_FOR_INFLATION:
        return None
    return round(float(np.median(statistic)) / _MEDIAN_CHI_SQUARED, 3)
