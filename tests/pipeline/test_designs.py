"""Replicates, weights, sex, crosses, regions and odd traits, through the whole pipeline."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gwfm
from gwfm.io.genotypes.bed import write_bed
from tests.panels import Panel, flags, polygenic, standardised
from tests.tables import assert_same_tables


def run(panel, folder, **settings):
    return gwfm.run(**panel.write(folder) | {"out": folder / "out", "report": False} | settings)


def scan(result, trait):
    table = pd.read_parquet(Path(result.out) / "associations")
    return table[table["trait"] == trait].set_index("variant")


def choices(result):
    return " ".join(json.loads((Path(result.out) / "run.json").read_text())["choices"])


@pytest.fixture
def lines():
    panel = Panel(21, n_samples=150, n_variants=900)
    panel.causal = panel.common(400)
    panel.add_trait("y", {panel.causal: 0.8})
    return panel


def test_a_value_copied_to_identical_samples_gives_what_the_lines_give(lines, tmp_path):
    once = run(lines, tmp_path / "once")
    lines.dosages = np.tile(lines.dosages, 3)
    lines.ids = [f"s{number}" for number in range(450)]
    lines.traits = pd.DataFrame({"id": lines.ids, "y": np.tile(lines.traits["y"], 3)})
    thrice = run(lines, tmp_path / "thrice")
    assert_same_tables(once, thrice)
    assert thrice.traits[["n_samples", "n_genotypes"]].to_numpy().tolist() == [[450, 150]]
    assert "450 records of 150 genotypes" in choices(thrice)


def test_a_trial_at_several_sites_runs_with_a_row_for_each_record(cli, lines, tmp_path):
    rng = lines.rng
    records = pd.concat([lines.traits.assign(site=site) for site in range(5)], ignore_index=True)
    records["y"] += 20 * records["site"] + rng.standard_normal(750)
    lines.traits = records.sample(frac=0.7, random_state=rng)
    given = flags(lines.write(tmp_path))
    cli("run", *given, "--environment", "Site", "--out", tmp_path / "out")
    result = gwfm.RunResult(str(tmp_path / "out"))
    assert result.traits[["trait", "n_records", "n_covariates"]].to_numpy().tolist() == [
        ["y", 525, 4]
    ]
    assert result.loci["lead_variant"].tolist() == [f"v{lines.causal}"]
    assert "adjusting for Site" in (tmp_path / "out/report.html").read_text()


def test_a_qtl_of_some_sites_is_found_once_and_those_sites_are_named(lines, tmp_path):
    rng, effect = lines.rng, standardised(lines.dosages[lines.causal])
    common, stress = rng.standard_normal((2, 150))
    sites = {"hot1": 1, "hot2": 1, "cool1": -0.7, "cool2": -0.7, "cool3": -0.7}
    lines.traits = pd.concat(
        pd.DataFrame({"id": lines.ids, "site": site}).assign(
            y=0.6 * common + heat * (0.6 * stress + effect) + 0.5 * rng.standard_normal(150)
        )
        for site, heat in sites.items()
    )
    result = run(lines, tmp_path, environment="site", report=True)
    (locus,) = result.loci.itertuples()
    assert (locus.lead_variant, locus.environments) == (f"v{lines.causal}", "hot1, hot2")
    assert len(result.traits) == 1
    assert scan(result, "y").loc[f"v{lines.causal}", "p"] > 1e-3
    assert gwfm.export(result.out, locus.locus).variants["z"].abs().max() > 6
    assert "Depends on the site" in (tmp_path / "out/report.html").read_text()
    assert_same_tables(gwfm.merge(result.out, tmp_path / "merged"), result, tolerance=0)


def test_equal_rows_among_replicates_are_kept(lines, tmp_path):
    status = (lines.rng.random((150, 4)) < 0.2 + 0.3 * lines.dosages[lines.causal, :, None]) * 1
    lines.traits = pd.DataFrame({"id": lines.ids, "y": status.mean(axis=1)})
    means = run(lines, tmp_path / "means")
    lines.traits = pd.DataFrame({"id": np.repeat(lines.ids, 4), "y": status.ravel()})
    assert_allclose(scan(run(lines, tmp_path / "rows"), "y")["z"], scan(means, "y")["z"], atol=2e-3)


def test_weights_without_kinship_are_weighted_least_squares(lines, tmp_path):
    weights = lines.rng.integers(1, 20, 150).astype(float)
    weights[:3] = 0, np.nan, 0
    lines.traits["n"] = weights
    result = run(lines, tmp_path, weights="n", kinship="None")
    x, y = lines.dosages[lines.causal, 3:].astype(float), lines.traits["y"][3:]
    (slope, _), covariance = np.polyfit(x, y, 1, w=np.sqrt(weights[3:]), cov=True)
    found = scan(result, "y").loc[f"v{lines.causal}", ["beta", "se"]].astype(float)
    assert_allclose(found, [slope, np.sqrt(covariance[0, 0])], rtol=1e-4)
    assert result.traits[["trait", "n_samples", "kinship"]].to_numpy().tolist() == [
        ["y", 147, "none"]
    ]
    assert not (tmp_path / "out/work/kinship").exists()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"weights": "w"}, r"line 3: '-1' in w is a negative weight"),
        ({"weights": "label"}, "hold text"),
        ({"environment": "farm"}, "no column named farm"),
        ({"kinship": "none", "loco": True}, "only one"),
    ],
)
def test_unusable_design_columns_are_named(lines, tmp_path, settings, expected):
    lines.traits["w"], lines.traits["label"] = np.where(np.arange(150) == 1, -1, 1), "a"
    with pytest.raises(gwfm.InputError, match=expected):
        run(lines, tmp_path, trait="y", **settings)


def test_covariates_with_a_row_for_each_sample_serve_all_its_records(lines, tmp_path):
    ages = pd.DataFrame({"id": lines.ids, "age": lines.rng.uniform(1, 9, 150)})
    records = pd.concat([lines.traits.assign(y=lines.traits["y"] + ages["age"])] * 2)
    records["y"] += lines.rng.standard_normal(300)
    lines.traits = records.merge(ages)
    beside = run(lines, tmp_path / "beside", covariate="age")
    lines.traits = records
    ages.to_csv(tmp_path / "ages.csv", index=False)
    assert_same_tables(beside, run(lines, tmp_path / "apart", covariates=tmp_path / "ages.csv"))
    pd.concat([ages, ages[:9].assign(age=0)]).to_csv(tmp_path / "ages.csv", index=False)
    with pytest.raises(gwfm.InputError, match="cannot be paired"):
        run(lines, tmp_path / "apart", covariates=tmp_path / "ages.csv")


@pytest.mark.parametrize("source", ["fam", "store", "column", "calls"])
def test_a_sex_difference_makes_no_locus_on_x_and_a_true_one_has_its_effect(source, tmp_path):
    panel, male = Panel(22), np.arange(400) % 2 == 0
    panel.variants["chrom"] = panel.genes["chrom"] = panel.variants["chrom"].replace("3", "X")
    single = panel.rng.random((500, 200)) < panel.dosages[1000:, male] / 2
    panel.dosages[1000:, male] = 2 * single
    causal = panel.common(1200)
    noise = 0.5 * panel.rng.standard_normal((2, 400))
    panel.traits["flat"] = 3 * male + noise[0]
    panel.traits["y"] = 3 * male + panel.dosages[causal] + noise[1]
    panel.dosages[1000:, male] = single
    if source == "column":
        panel.traits["Sex"] = np.where(male, "M", "f")
    files = panel.write(tmp_path)
    if source in ("fam", "store"):
        rows = zip(panel.ids, 2 - male, strict=True)
        (tmp_path / "panel.fam").write_text("".join(f"{i} {i} 0 0 {s} -9\n" for i, s in rows))
    if source == "store":
        files["genotypes"] = gwfm.import_genotypes(files["genotypes"], tmp_path / "store").url
    result = gwfm.run(**files, out=tmp_path / "out", report=False)
    assert result.loci[["trait", "lead_variant"]].to_numpy().tolist() == [["y", f"v{causal}"]]
    assert scan(result, "y").loc[f"v{causal}", "beta"] == pytest.approx(1, abs=0.1)
    assert ("By the calls" in choices(result)) == (source == "calls")


@pytest.fixture(scope="module")
def f2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("f2")
    sizes = {"samples": 150, "variants": 190, "traits": 12, "min_ncp": 4, "max_ncp": 6}
    return gwfm.simulate(out=folder, design="f2", heritability=0, seed=3, **sizes)


def test_a_cross_leaves_each_chromosome_out_and_disowns_no_locus(cli, f2, tmp_path):
    printed = cli("run", "--config", f2.config, "--out", tmp_path / "out").stdout
    result = gwfm.RunResult(str(tmp_path / "out"))
    absorbed = gwfm.run(f2.config, out=tmp_path / "whole", loco=False, report=False)
    assert "as in a cross" in printed
    assert (set(result.traits["kinship"]), set(absorbed.traits["kinship"])) == (
        {"loco"},
        {"genome"},
    )
    assert result.loci["trait"].nunique() > absorbed.loci["trait"].nunique()
    assert max(each.loci["no_signal_probability"].max() for each in (result, absorbed)) < 0.25
    for locus in result.loci.itertuples():
        exported = gwfm.export(result.out, locus.locus)
        z = result.variants["z"][result.variants["locus"] == locus.locus]
        assert_allclose(exported.variants["z"], z, atol=1e-4)
        assert 2 * stats.norm.sf(z.abs().max()) < 2 * result.traits["threshold"].max()


def test_one_region_of_unrelated_people_gets_no_kinship(data, tmp_path):
    folder = data / "human_1kg"
    inputs = {
        "genotypes": folder / "chr20_1-4Mb.EUR.phased.vcf.gz",
        "genes": folder / "genes.GRCh37.bed.gz",
    }
    study = gwfm.simulate(out=tmp_path, traits=3, heritability=0, **inputs)
    chosen = gwfm.run(study.config, out=tmp_path / "chosen", report=False)
    assert "taken as unrelated" in choices(chosen)
    assert chosen.loci["trait"].nunique() == 3
    asked = gwfm.run(study.config, out=tmp_path / "asked", kinship="none", report=False)
    assert_same_tables(chosen, asked, tolerance=0)


def test_one_chromosome_of_relatives_keeps_its_kinship_and_its_signal(tmp_path):
    panel = Panel(23)
    causal = panel.common(250)
    panel.add_trait("y", {causal: 0.6})
    for number in range(10):
        panel.add_trait(f"flat{number}")
    files = panel.write(tmp_path)
    write_bed(tmp_path / "panel", panel.dosages[:500], panel.variants[:500], panel.ids)
    result = gwfm.run(**files, out=tmp_path / "out", report=False)
    assert set(result.traits["kinship"]) == {"region"}
    assert f"G{causal}" in set(result.genes.query("in_set and trait == 'y'")["gene"])
    assert result.loci["trait"].nunique() <= 3


def test_scale_changes_nothing_and_an_unusable_trait_spares_the_rest(cli, lines, tmp_path):
    y = lines.traits["y"]
    factors = {"tiny": 1e-300, "large": 1e40, "vast": 1e300}
    lines.traits = lines.traits.assign(
        **{name: y * factor for name, factor in factors.items()},
        typo=y.mask(y.index == 0, 1e300),
        age=lines.rng.random(150),
        months=lambda table: 12 * table["age"],
    )
    given = flags(lines.write(tmp_path))
    ran = cli("run", *given, "--covariate", "age", "--out", tmp_path / "out")
    assert "months is not analysed. The trait months is determined by the covariate" in ran.stderr
    assert "Not analysed" in ran.stdout
    assert "RuntimeWarning" not in ran.stderr
    result = gwfm.RunResult(str(tmp_path / "out"))
    assert result.loci["trait"].tolist() == ["y", *factors]
    assert result.loci["set_size"].nunique() == 1
    for name, factor in factors.items():
        assert_allclose(scan(result, name)["beta"] / factor, scan(result, "y")["beta"], atol=1e-5)
    assert "<b>months</b> is not analysed" in (tmp_path / "out/report.html").read_text()
    cli("run", *given, "--covariate", "age", "--trait", "months", "--out", tmp_path, fails=True)


def test_without_genes_a_run_still_gives_loci_and_variant_sets(cli, lines, tmp_path):
    files = lines.write(tmp_path)
    del files["genes"]
    assert f"lead v{lines.causal}" in cli("run", *flags(files), "--out", tmp_path / "out").stdout
    result = gwfm.RunResult(str(tmp_path / "out"))
    assert result.genes.empty
    assert result.variants.set_index("variant").loc[f"v{lines.causal}", "in_set"]
    assert "Give --genes" in (tmp_path / "out/report.html").read_text()


def test_a_peak_that_is_no_locus_is_named_with_its_reason(cli, tmp_path):
    panel = Panel(24)
    causal, shadow, rare, skewed = panel.common(100), 700, 900, 1300
    panel.dosages[shadow] = np.where(np.arange(400) % 3, panel.dosages[causal], 1)
    panel.dosages[rare] = 2 * (np.arange(400) < 6)
    panel.dosages[skewed] = np.arange(400) >= 390
    panel.add_trait("y", {causal: 1.0, rare: 0.5})
    panel.traits["odd"] = polygenic(panel.rng, panel.dosages) + 60 * (np.arange(400) == 399)
    files = panel.write(tmp_path)
    printed = cli("run", *flags(files), "--out", tmp_path / "out").stdout
    result = gwfm.RunResult(str(tmp_path / "out"))
    reasons = result.near_misses.set_index(["trait", "variant"])["reason"]
    assert result.loci["lead_variant"].tolist() == [f"v{causal}"]
    assert "other signals" in reasons["y", f"v{shadow}"]
    assert "too few samples" in reasons["y", f"v{rare}"]
    assert "a few samples" in reasons["odd", f"v{skewed}"]
    assert reasons["y", f"v{shadow}"] in printed
    assert f"v{rare}" in (tmp_path / "out/report.html").read_text()
    merged = gwfm.merge(result.out, tmp_path / "merged", report=False)
    pd.testing.assert_frame_equal(merged.near_misses, result.near_misses)
    elsewhere = gwfm.run(**files, out=tmp_path / "out", trait="y", region="3:1-900000")
    assert (
        "outside the regions" in elsewhere.near_misses.set_index("variant")["reason"][f"v{causal}"]
    )


def test_a_recessive_locus_is_fine_mapped_as_one_signal(tmp_path):
    panel = Panel(25)
    causal = panel.common(700)
    panel.traits["y"] = 3 * standardised(panel.dosages[causal] == 0) + panel.rng.normal(size=400)
    result = run(panel, tmp_path)
    (locus,) = result.loci.query("chrom == '2'").itertuples()
    assert (locus.mode, locus.lead_variant) == ("recessive", f"v{causal}")
    assert locus.expected_signals < 1.1
    assert f"G{causal}" in set(result.genes.query("in_set")["gene"])


def test_a_short_region_does_not_absorb_its_own_signal(data, tmp_path):
    store = gwfm.import_genotypes(
        data / "human_1kg/chr20_1-4Mb.EUR.phased.vcf.gz", tmp_path / "all"
    )
    dosages, rng = store.dosages(9000, 11_600), np.random.default_rng(1)
    write_bed(
        tmp_path / "part", dosages, store.variants(9000, 11_600).to_pandas(), store.samples.ids
    )
    causal = rng.choice(np.flatnonzero(np.abs(dosages.mean(axis=1) - 1) < 0.8), 30, replace=False)
    traits = {f"t{row}": 0.3 * standardised(dosages[row]) + rng.normal(size=300) for row in causal}
    pd.DataFrame({"id": store.samples.ids, **traits}).to_csv(tmp_path / "y.csv", index=False)
    given = {"genotypes": tmp_path / "part.bed", "phenotypes": tmp_path / "y.csv", "max_causal": 1}
    chosen = gwfm.run(**given, out=tmp_path / "chosen", report=False)
    without = gwfm.run(**given, out=tmp_path / "none", kinship="none", report=False)
    assert set(chosen.traits["kinship"]) == {"region"}
    assert len(chosen.loci) >= len(without.loci) - 1 > 20
