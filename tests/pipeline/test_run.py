import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwfm
from tests.panels import SPACING, Panel, flags
from tests.reference import mixed_model as naive
from tests.tables import assert_same_tables

PROMISED_COLUMNS = {
    "genes": "trait locus gene gene_id chrom start end n_variants probability rank in_set",
    "loci": "trait locus chrom start end lead_variant lead_p n_variants n_genes expected_signals "
    "set_size set_probability method notes",
    "variants": "trait locus variant chrom position z probability signal in_set",
}
PAPER = Path(__file__).parents[2] / "configs" / "paper.toml"


def associations(result, trait):
    table = pd.read_parquet(Path(result.out) / "associations")
    return table[table["trait"] == trait].set_index("variant")


def chosen(result, trait):
    genes = result.genes
    return set(genes["gene"][genes["in_set"] & (genes["trait"] == trait)])


def region_around(panel, row, markers=15):
    chrom, position = panel.variants.loc[row, ["chrom", "position"]]
    return f"{chrom}:{position - markers * SPACING}-{position + markers * SPACING}"


def test_sets_hold_the_planted_genes(panel, finished):
    assert chosen(finished, "complex") >= {f"G{panel.first}", f"G{panel.second}", f"G{panel.third}"}
    assert f"G{panel.third}" in chosen(finished, "simple")
    assert list(finished.loci["trait"]) == ["complex", "complex", "simple"]
    assert_allclose(finished.loci["expected_signals"], [2, 1, 1], atol=0.3)
    assert (finished.loci["set_probability"] >= 0.95).all()
    sizes = finished.genes.groupby("locus", sort=False)["in_set"].sum()
    assert list(sizes) == list(finished.loci["set_size"])


@pytest.mark.parametrize("trait", ["complex", "simple", "flat"])
def test_scan_matches_a_dense_model_of_the_traits_own_samples(panel, finished, trait):
    present = panel.traits[trait].notna().to_numpy()
    k = naive.kinship(panel.dosages)[np.ix_(present, present)]
    y, intercept = panel.traits[trait].to_numpy()[present], np.ones((present.sum(), 1))
    h = naive.reml(k, y, intercept)
    table = associations(finished, trait).iloc[::100]
    rows = [int(name[1:]) for name in table.index]
    expected = [naive.wald(k, h, y, intercept, x[present]) for x in naive.fill(panel.dosages)[rows]]
    assert_allclose(table[["beta", "se", "p"]], expected, rtol=2e-3, atol=1e-5)
    assert_allclose(
        table["frequency"], np.nanmean(panel.dosages[rows][:, present], axis=1) / 2, 1e-6
    )


def test_loco_scans_with_the_other_chromosomes_kinship(panel, files, tmp_path):
    result = gwfm.run(**files, out=tmp_path, trait="complex", loco=True, report=False)
    k = naive.kinship(panel.dosages[500:])
    y, intercept = panel.traits["complex"].to_numpy(), np.ones((400, 1))
    x = naive.fill(panel.dosages)[panel.first]
    expected = naive.wald(k, naive.reml(k, y, intercept), y, intercept, x)
    found = associations(result, "complex").loc[f"v{panel.first}", ["beta", "se"]]
    assert_allclose(found.astype(float), expected[:2], rtol=1e-3)
    assert chosen(result, "complex") >= {f"G{panel.first}", f"G{panel.third}"}


def test_every_variant_is_either_tested_or_excluded_with_a_reason(finished):
    excluded = pd.read_parquet(Path(finished.out) / "excluded").query("trait == 'flat'")
    counts = finished.traits.set_index("trait").loc["flat"]
    assert len(associations(finished, "flat")) == counts["n_tested"] == 1500 - len(excluded)
    assert (excluded["reason"] == "low_frequency").sum() == counts["n_low_frequency"] > 0
    assert "after the filter few_carriers" in (Path(finished.out) / "run.log").read_text()


@pytest.mark.parametrize("change", [{"workers": 1}, {"workers": 3, "chunk_variants": 37}])
def test_workers_and_chunks_do_not_change_a_digit(files, finished, tmp_path, change):
    gwfm.run(**files, out=tmp_path, report=False, **change)
    for table in ("genes.tsv", "loci.tsv", "variants.tsv"):
        assert (tmp_path / table).read_bytes() == (Path(finished.out) / table).read_bytes()


def test_a_run_with_no_locus_writes_headers(cli, files, tmp_path):
    printed = cli("run", *flags(files), "--trait", "flat", "--out", tmp_path).stdout
    assert "No locus" in printed
    for table, columns in PROMISED_COLUMNS.items():
        (header,) = (tmp_path / f"{table}.tsv").read_text().splitlines()
        assert header.split("\t")[: len(columns.split())] == columns.split()
    assert json.loads((tmp_path / "run.json").read_text())["state"] == "complete"


def test_overlapping_regions_become_one_locus(files, tmp_path):
    bed = tmp_path / "loci.bed"
    bed.write_text("chr1\t9000000\t10500000\nchr1\t10000000\t11500000\nchr2\t0\t1000000\n")
    result = gwfm.run(**files, out=tmp_path / "out", trait="complex", loci=bed, report=False)
    assert list(result.loci["locus"]) == ["complex:1:9000001-11500000", "complex:2:1-1000000"]
    assert result.loci["no_signal_probability"].round().tolist() == [0, 1]


def test_the_papers_settings_use_nearest_genes(panel, files, tmp_path):
    region = region_around(panel, panel.third, 8)
    result = gwfm.run(PAPER, **files, out=tmp_path, trait="simple", region=region, report=False)
    by_variant = result.variants.set_index("variant")["probability"]
    by_gene = result.genes.set_index(result.genes["gene"].str.replace("G", "v"))["probability"]
    assert_allclose(by_gene[by_variant.index], by_variant, atol=5e-3)


def test_priors_gene_map_and_candidates_reach_the_posterior(panel, files, tmp_path):
    row = panel.third
    common = {**files, "trait": "simple", "region": region_around(panel, row), "report": False}
    (tmp_path / "priors").write_text(f"variant\tprior\nv{row + 9}\t0.999\n")
    (tmp_path / "map").write_text(f"variant\tgene\nv{row}\tg3\nv{row + 9}\tNovel\n")
    (tmp_path / "candidates").write_text(f"g{row + 6}\ng{row + 7}\n")
    given = {"priors": tmp_path / "priors", "gene_map": tmp_path / "map"}
    mapped = gwfm.run(**common, out=tmp_path / "out", **given)
    assert set(mapped.genes["gene"]) == {"G3", "Novel"}
    assert (mapped.genes["probability"] > 0.9).all()
    listed = gwfm.run(**common, out=tmp_path / "out", candidate_genes=tmp_path / "candidates")
    assert chosen(listed, "simple") <= {f"G{row + 6}", f"G{row + 7}"}
    assert listed.loci["outside_probability"].item() > 0.9


def test_shuffled_files_give_the_same_tables_and_unplaced_hits_are_named(tmp_path):
    panel = Panel(12, n_samples=250, n_variants=600)
    causal, lost = panel.common(100), panel.common(450)
    panel.add_trait("y", {causal: 0.8, lost: 0.8})
    panel.variants.loc[lost, "position"] = -9
    ordered = gwfm.run(**panel.write(tmp_path / "a"), out=tmp_path / "a/out", report=False)
    order = panel.rng.permutation(600)
    panel.dosages, panel.variants = panel.dosages[order], panel.variants.iloc[order]
    panel.traits = panel.traits[::-1]
    shuffled = gwfm.run(**panel.write(tmp_path / "b"), out=tmp_path / "b/out", report=False)
    assert_same_tables(ordered, shuffled)
    assert f"v{lost}" in shuffled.traits["notes"].item()
    assert associations(shuffled, "y").loc[f"v{lost}", "p"] < 1e-6


def test_a_chromosome_without_genes_is_still_fine_mapped(panel, files, tmp_path):
    genes = tmp_path / "genes.bed"
    panel.genes[:1000].to_csv(genes, sep="\t", index=False, header=False)
    result = gwfm.run(**{**files, "genes": genes}, out=tmp_path / "out", trait="simple")
    assert result.loci[["n_genes", "set_size"]].to_numpy().tolist() == [[0, 0]]
    assert result.variants["probability"].sum() == pytest.approx(1, abs=0.3)


def test_a_supplied_kinship_matrix_of_any_scale_gives_the_same_tables(
    panel, files, finished, tmp_path
):
    np.savetxt(tmp_path / "k.sXX.txt", 0.3 * naive.kinship(panel.dosages), delimiter="\t")
    supplied = gwfm.run(**files, out=tmp_path / "out", kinship=tmp_path / "k.sXX.txt", report=False)
    assert_same_tables(supplied, finished, tolerance=5e-3)


def test_rank_normal_traits_ignore_the_traits_scale(panel, files, tmp_path):
    traits = panel.traits.assign(skewed=np.exp(2 * panel.traits["simple"]))
    traits.to_csv(tmp_path / "traits.csv", index=False)
    given = {**files, "phenotypes": tmp_path / "traits.csv", "trait": ["simple", "skewed"]}
    result = gwfm.run(**given, out=tmp_path / "out", transform="rank-normal", report=False)
    assert_allclose(*(associations(result, trait)["z"] for trait in given["trait"]), atol=1e-5)


def test_an_extreme_value_is_named_and_makes_no_locus(panel, files, tmp_path):
    traits = panel.traits.assign(flat=panel.traits["flat"].mask(panel.traits.index == 5, 4321))
    traits.to_csv(tmp_path / "typo.csv", index=False)
    given = {**files, "phenotypes": tmp_path / "typo.csv", "trait": "flat", "report": False}
    result = gwfm.run(**given, out=tmp_path / "out")
    assert result.loci.empty
    assert "one extreme value" in result.traits["notes"].item()
    assert "4321" not in result.traits["notes"].item()
