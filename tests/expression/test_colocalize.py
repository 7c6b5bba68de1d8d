import json
from copy import deepcopy
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import gwfm
from gwfm.finemapping import fitted
from gwfm.finemapping.colocalization import rank_again, shared_probability, signal_weights
from gwfm.store.runs.signal_pairs import STRETCH, StoredSignals, compare
from tests.crosses.bred import bred
from tests.expression.conftest import QUICK


@pytest.mark.parametrize("seed", range(5))
def test_the_probability_is_colocs(seed):
    """Every configuration of at most one causal variant a trait, with Wakefield's factors."""
    rng, (p1, p2, p12) = np.random.default_rng(seed), (1e-4, 2e-4, 1e-5)
    z = rng.normal(size=(2, 30)) + 4.5 * (np.arange(30) < 3)
    factors = np.sqrt(1 - 0.9) * np.exp(0.9 * z**2 / 2)
    weights = [1, p1 * factors[0].sum(), p2 * factors[1].sum(), 0, 0]
    for i, j in product(range(30), repeat=2):
        weights[4 if i == j else 3] += (p12 if i == j else p1 * p2) * factors[0, i] * factors[1, j]
    first, second = factors / factors.sum(axis=1, keepdims=True)
    exist = np.prod([odds / (1 + odds) for odds in weights[1:3]])
    found = shared_probability(first @ second, exist, p12 / (p1 * p2))
    assert found == pytest.approx(weights[4] / sum(weights))


def test_ranking_matches_a_sum_over_assignments():
    rng = np.random.default_rng(0)
    shares, support = rng.dirichlet(np.full(6, 0.5), 2), rng.uniform(0.5, 9, (2, 6))
    ranking = rank_again(np.ones(2), shares, support, None, 0.9)
    joint = np.outer(*(shares * support))
    joint /= joint.sum()
    assert ranking.probability == pytest.approx(joint.sum(0) + joint.sum(1) - np.diag(joint))
    held = [joint[np.ix_(*[ranking.order[:size]] * 2)].sum() for size in range(1, 7)]
    assert ranking.curve == pytest.approx(held)
    assert ranking.set_size == 1 + np.searchsorted(held, 0.9)
    listed = rank_again(np.ones(2), shares, support, np.arange(6) > 3, 0.9)
    assert set(listed.order[: listed.set_size]) <= {4, 5} and listed.curve[-1] == pytest.approx(1)


def test_signals_share_out_every_variants_probability():
    probability = np.array([0.9, 0.05, 0.02, 0.6, 0.3, 0.2])
    weights = signal_weights(probability, np.array([1, 1, 0, 2, 2, 0]), 0.95)
    assert weights.sum(axis=0) == pytest.approx(probability)
    assert weights.sum(axis=1)[:2] == pytest.approx([1, 0.9 / 0.95])


def test_alleles_match_in_either_order_and_on_either_strand():
    def locus(*alleles):
        variants = {"position": [1, 2, 3], "probability": [0.9, 0.05, 0.05], "signal": [1, 1, 0]}
        variants |= {"effect_allele": alleles[::2], "other_allele": alleles[1::2]}
        stored = {"locus": {"start": 1, "end": 3}, "variants": variants | {"neg_log10_p": [9] * 3}}
        return StoredSignals.of(stored, 0.95, "alleles")

    same = compare(locus(*"AGACAG"), locus(*"GATGAC"), 1000)
    assert same.counts == (3, 3, 2) and same.probability.item() > 0.95
    assert np.isnan(compare(locus(*"AGAGAG"), locus(*"ACACAG"), 1000).probability.item())


def test_loci_weighed_at_different_positions_meet_in_stretches():
    """Two normal curves, whose product has a known integral."""
    window, centres, width = 10_000_000, (4_800_000, 5_100_000), 300_000

    def locus(centre, step):
        position = np.arange(step, window, step)
        density = norm.pdf(position, centre, width) * step
        variants = dict.fromkeys(["effect_allele", "other_allele"], ["A+B"] * len(position))
        variants |= {"position": position, "probability": density, "neg_log10_p": density}
        variants["signal"] = np.ones(len(position), int)
        stored = {"locus": {"start": 1, "end": window}, "variants": variants}
        return StoredSignals.of(stored, 0.95, "stretch")

    found = compare(locus(centres[0], 37_000), locus(centres[1], 61_000), window // STRETCH)
    odds = fitted.ODDS_OF_SHARING * window * norm.pdf(*centres, width * 2**0.5)
    assert found.probability.item() == pytest.approx(odds / (1 + odds), abs=0.005)


@pytest.fixture(scope="module")
def joined(expression_study, trait_run, cis_run, cli):
    out = expression_study.folder / "joined"
    assert "colocalises best" in cli("colocalize", trait_run.out, cis_run.out, "--out", out).stdout
    return gwfm.RunResult(str(out))


def test_the_gene_whose_expression_shares_the_signal_gains(expression_study, trait_run, joined):
    gene = f"G{expression_study.rows[3]}"
    best = joined.colocalization.sort_values("probability").iloc[-1]
    assert (best["trait"], best["gene"]) == ("HDL", gene) and best["probability"] > 0.75
    assert best["expression_trait"] == expression_study.names[3]
    before, after = (r.genes.query("trait == 'HDL'").set_index("gene") for r in (trait_run, joined))
    assert after["probability"][gene] > 3 * before["probability"][gene] and after["in_set"][gene]
    unmeasured = f"G{expression_study.causes[3]}"
    assert after["in_set"][unmeasured] and after["probability"][unmeasured] > 0.05
    assert after["in_set"].sum() == joined.loci.query("trait == 'HDL'")["set_size"].sum()


def test_a_gene_with_no_eqtl_is_not_written_off(trait_run, joined):
    before, after = (
        r.genes.query("trait == 'LDL'").reset_index(drop=True) for r in (trait_run, joined)
    )
    both = before.merge(after, on="gene")
    both = both[~both["gene"].isin(joined.colocalization["gene"]) & both["in_set_x"]]
    assert len(both) and both["in_set_y"].all()
    assert both["probability_y"].to_numpy() == pytest.approx(both["probability_x"], abs=0.03)


def test_the_report_shows_both_signals_and_can_be_made_again(expression_study, joined):
    page = Path(joined.out, "report.html").read_text()
    assert 'id="expression"' in page and expression_study.names[3] in page
    assert any(name.startswith("expression-HDL") for name in gwfm.figures(joined.out, trait="HDL"))


def test_wrong_folders_are_refused(trait_run, cis_run, joined, tmp_path):
    for run, expression, out, message in (
        (cis_run, trait_run, tmp_path, "is not a cis run"),
        (joined, cis_run, tmp_path, "already colocalised"),
        (trait_run, cis_run, cis_run.out, "is one of the two runs"),
    ):
        with pytest.raises(gwfm.InputError, match=message):
            gwfm.colocalize(run.out, expression.out, out)


def test_another_annotation_is_matched_by_its_spans(expression_study, cis_run, joined, tmp_path):
    genes = expression_study.panel.genes.iloc[:, :4].assign(name=lambda own: "H" + own["name"])
    genes.to_csv(tmp_path / "genes.bed", sep="\t", index=False, header=False)
    files = expression_study.files | {"genes": tmp_path / "genes.bed"}
    run = gwfm.run(**files, **QUICK, out=tmp_path / "run")
    found = gwfm.colocalize(run.out, cis_run.out, tmp_path / "joined", report=False)
    assert found.colocalization["gene"].equals("H" + joined.colocalization["gene"])
    assert found.genes["gene"].equals("H" + joined.genes["gene"])
    assert found.genes["probability"].to_numpy() == pytest.approx(
        joined.genes["probability"], abs=0.02
    )


@pytest.mark.parametrize(
    ("row", "sentence"),
    [(3, "The expression of probe shares a trait's signal"), (1, "The cis run has no loci")],
)
def test_ranks_that_cannot_move_are_explained(expression_study, trait_run, tmp_path, row, sentence):
    bed = expression_study.write("probe.bed", expression_study.bed().iloc[[row]].assign(id="probe"))
    cis = gwfm.run(**expression_study.inputs | {"phenotypes": bed}, out=tmp_path / "cis")
    found = gwfm.colocalize(trait_run.out, cis.out, tmp_path / "joined", report=False)
    assert found.genes.equals(trait_run.genes)
    assert sentence in json.loads(Path(found.out, "run.json").read_text())["choices"][-1]


def test_another_build_stops_with_the_counts(expression_study, cis_run, tmp_path):
    panel = deepcopy(expression_study.panel)
    panel.variants["position"] += 17
    files = panel.write(tmp_path) | {"genes": expression_study.files["genes"]}
    run = gwfm.run(**files, out=tmp_path / "run", workers=1, report=False)
    with pytest.raises(gwfm.InputError, match=r"too few variants in common.* 0 variants match"):
        gwfm.colocalize(run.out, cis_run.out, tmp_path / "joined")
    assert not (tmp_path / "joined/genes.tsv").exists()


def test_summary_statistics_colocalise_as_their_genotypes_do(expression_study, cis_run, tmp_path):
    study, quick = expression_study, {"workers": 1, "report": False}
    direct = gwfm.run(**study.files, **quick, trait="HDL", out=tmp_path / "direct")
    tests = pd.read_parquet(f"{direct.out}/associations").drop(columns=["trait", "z"])
    tests.assign(n=len(study.panel.ids)).to_csv(tmp_path / "HDL.tsv", sep="\t", index=False)
    given = {"statistics": tmp_path / "HDL.tsv", "reference": study.files["genotypes"]}
    summary = gwfm.run(**given, **quick, genes=study.files["genes"], out=tmp_path / "summary")
    expected = gwfm.colocalize(direct.out, cis_run.out, tmp_path / "expected", report=False)
    found = gwfm.colocalize(summary.out, cis_run.out, tmp_path / "found")
    gene = f"G{study.rows[3]}"
    ours, theirs = (
        run.colocalization.groupby("gene")["probability"].max() for run in (found, expected)
    )
    assert ours.idxmax() == gene and ours[gene] == pytest.approx(theirs[gene], abs=0.05)
    before, after = (r.genes.set_index("gene")["probability"][gene] for r in (summary, found))
    assert after > 3 * before
    assert 'id="expression"' in Path(found.out, "report.html").read_text()


def test_a_cross_colocalises_by_position(tmp_path):
    """The trait's QTL regulates one gene. Another gene has a QTL of its own, 12 Mb away."""
    made, rng = bred("do", 240, 120, chromosomes=list("12345")), np.random.default_rng(2)
    places = made.cross.markers["position"].to_numpy()[:120]
    shared, apart = 60, int(np.searchsorted(places, places[60] + 12_000_000))

    def measured(marker, raising):
        return np.isin(made.founders[:, marker], raising).sum(axis=0) + rng.standard_normal(240)

    starts = np.arange(200_000, 125_000_000, 500_000)
    names = np.array([f"g{number}" for number in range(len(starts))])
    genes = pd.DataFrame({"#chr": 1, "start": starts, "end": starts + 100_000, "id": names})
    genes.to_csv(tmp_path / "genes.bed", sep="\t", index=False, header=False)
    own = int(np.abs(starts - places[shared]).argmin())
    values = [measured(shared, [1, 4, 5]), measured(apart, [0, 2, 4])]
    expression = genes.iloc[[own, own + 1]].join(pd.DataFrame(values, [own, own + 1], made.ids))
    expression.to_csv(tmp_path / "expression.bed", sep="\t", index=False)
    traits = pd.DataFrame({"id": made.ids, "y": measured(shared, [1, 4, 5])})
    traits.to_csv(tmp_path / "traits.csv", index=False)
    given = {"genotypes": made.write(tmp_path / "cross.zip"), "genes": tmp_path / "genes.bed"}
    given |= {"workers": 1, "report": False}
    run = gwfm.run(**given, phenotypes=tmp_path / "traits.csv", out=tmp_path / "run")
    cis = gwfm.run(
        **given, phenotypes=tmp_path / "expression.bed", cis_window=20_000_000, out=tmp_path / "cis"
    )
    joined = gwfm.colocalize(run.out, cis.out, tmp_path / "joined")
    sharing = joined.colocalization.groupby("gene")["probability"].max()
    assert sharing[names[own]] > 2 * fitted.ODDS_OF_SHARING > 10 * sharing[names[own + 1]]
    before, after = (result.genes.set_index("gene") for result in (run, joined))
    assert after["rank"][names[own]] == 1
    assert after["probability"][names[own]] > 1.5 * before["probability"][names[own]]
    assert after["probability"].sum() == pytest.approx(before["probability"].sum(), abs=0.15)
    assert joined.founder_effects.equals(run.founder_effects)
    assert "compared by where they lie" in Path(joined.out, "report.html").read_text()
    gwfm.run(**given, phenotypes=tmp_path / "expression.bed", out=cis.out)
    gwfm.colocalize(run.out, cis.out, joined.out, report=False)
    assert "with --cis-window 5000000" in Path(joined.out, "run.json").read_text()
