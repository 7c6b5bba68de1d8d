"""The promise of the sets, through the whole pipeline.

Each bound leaves about two standard errors for the few traits that a test can afford.
"""

import numpy as np
import pytest

from gwfm.pipeline.run.api import run
from gwfm.pipeline.simulate.api import simulate
from gwfm.pipeline.simulate.score import score

pytestmark = pytest.mark.slow

PANEL = {"samples": 400, "variants": 6000, "causal": (1, 2), "traits": 70}


def analyse(simulation, assignment):
    # One folder serves both assignments, so that the second reuses the scan and the search.
    out = f"{simulation.out}/results"
    run(
        simulation.config,
        out=out,
        assignment=assignment,
        workers=1,
        associations=False,
        report=False,
    )
    return score(out, f"{simulation.out}/truth.tsv")


@pytest.fixture(scope="module")
def genotyped(tmp_path_factory):
    simulation = simulate(out=tmp_path_factory.mktemp("genotyped"), **PANEL)
    return {assignment: analyse(simulation, assignment) for assignment in ("nearest", "spread")}


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    cross = {**PANEL, "design": "f2", "variants": 1000}
    simulation = simulate(out=tmp_path_factory.mktemp("hidden"), hide=True, **cross)
    return {assignment: analyse(simulation, assignment) for assignment in ("nearest", "spread")}


def share_of_locus_chosen(scored):
    return scored.genes["in_set"].mean()


@pytest.mark.parametrize("assignment", ["nearest", "spread"])
def test_sets_hold_genotyped_causal_genes_and_few_others(genotyped, assignment):
    scored = genotyped[assignment]
    assert scored.causal["locus"].notna().mean() > 0.85
    assert scored.traits["covered"].mean() > 0.9
    assert share_of_locus_chosen(scored) < 0.35


def test_only_spread_holds_the_genes_of_hidden_variants(hidden):
    assert hidden["spread"].traits["covered"].mean() > 0.9
    assert share_of_locus_chosen(hidden["spread"]) < 0.35
    assert hidden["nearest"].traits["covered"].mean() < 0.5


def test_gene_probabilities_mean_what_they_say(genotyped, hidden):
    for scored in (genotyped["nearest"], hidden["spread"]):
        bins = scored.calibration
        assert (np.abs(bins["causal"] - bins["probability"]) < 0.05 + 2 * bins["se"]).all()
        assert scored.genes["probability"].sum() == pytest.approx(
            scored.genes["causal"].sum(), rel=0.2
        )


def test_skewed_traits_without_a_causal_variant_seldom_get_a_locus(tmp_path):
    null = {**PANEL, "causal": 0, "distribution": "lognormal"}
    summary = analyse(simulate(out=tmp_path, **null), "nearest").summary
    assert summary["other_locus"].item() < 0.1
