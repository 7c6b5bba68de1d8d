import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gwfm
from tests.cluster.results import assert_identical_tables
from tests.conftest import skip_outside_ci
from tests.panels import flags

GEUVADIS = Path("/usr/share/doc/qtltools/examples/examples.tar.xz")


def associations(result):
    return pd.read_parquet(f"{result.out}/associations")


def test_the_planted_eqtls_are_found_and_fine_mapped(expression_study, cis_run):
    traits, planted = cis_run.traits, set(expression_study.names[::3])
    found = set(traits["trait"][traits["q_value"] <= 0.05])
    assert planted <= found == set(cis_run.loci["trait"]) and len(found) <= len(planted) + 2
    assert traits["gene"].tolist() == [f"G{row}" for row in expression_study.rows]
    assert traits["n_samples"].tolist() == [300] * 6 + [291] + [300] * 23
    chosen = cis_run.variants[cis_run.variants["in_set"]]
    assert {f"v{row}" for row in expression_study.causes[::3]} <= set(chosen["variant"])


def test_a_dry_run_says_that_the_run_is_in_cis(expression_study, tmp_path):
    plan = gwfm.plan(**expression_study.inputs, cis_window=250_000, out=tmp_path / "out")
    assert "in cis, within 250,000 bases" in str(plan)


def test_statistics_are_those_of_a_genome_scan_within_the_window(
    expression_study, cis_run, tmp_path
):
    study = expression_study
    study.values.T.rename_axis("IID").to_csv(tmp_path / "traits.tsv", sep="\t", na_rep="NA")
    inputs = study.inputs | {"phenotypes": tmp_path / "traits.tsv", "trait": study.names[5:7]}
    whole, cis = associations(gwfm.run(**inputs, out=tmp_path / "whole")), associations(cis_run)
    centres = dict(zip(study.names, study.bed()["end"], strict=True))
    assert (cis["position"] - cis["trait"].astype(str).map(centres)).abs().max() == 1_000_000
    both = cis.merge(whole, on=["trait", "variant"])
    assert len(both) == cis["trait"].isin(study.names[5:7]).sum() > 60
    for column in ("z", "beta", "se"):
        assert both[f"{column}_x"].to_numpy() == pytest.approx(both[f"{column}_y"], abs=2e-3)


def test_tensorqtls_layout_and_covariates_by_sample_change_nothing(
    expression_study, cis_run, tmp_path
):
    study = expression_study
    study.covariates.T.rename_axis("IID").to_csv(tmp_path / "covariates.tsv", sep="\t")
    bed = study.write("plain.bed", study.bed(strand=False))
    inputs = study.inputs | {"phenotypes": bed, "covariates": tmp_path / "covariates.tsv"}
    pd.testing.assert_frame_equal(gwfm.run(**inputs, out=tmp_path / "out").traits, cis_run.traits)


def test_columns_of_one_sample_are_replicates(expression_study, tmp_path):
    study, noise = expression_study, np.random.default_rng(0).normal(size=(2, 100))
    bed = study.bed()[:2]
    bed = pd.concat([bed, bed[study.panel.ids[:100]] + noise], axis=1)
    inputs = study.inputs | {"phenotypes": study.write("replicates.bed", bed)}
    cis = gwfm.run(**inputs, out=tmp_path / "cis")
    bed.iloc[:, 6:].T.rename_axis("IID").to_csv(tmp_path / "traits.tsv", sep="\t")
    whole = gwfm.run(**inputs | {"phenotypes": tmp_path / "traits.tsv"}, out=tmp_path / "whole")
    assert cis.traits[["n_records", "n_genotypes"]].to_numpy().tolist() == [[400, 300]] * 2
    both = associations(cis).merge(associations(whole), on=["trait", "variant"])
    assert len(both) > 60 and both["z_x"].to_numpy() == pytest.approx(both["z_y"], abs=2e-3)


def test_junctions_find_their_gene_and_unplaced_traits_are_named(expression_study, tmp_path, cli):
    bed = expression_study.bed()[1:3].assign(id=lambda own: "chr1:5:9:clu_1:" + own["id"])
    bed["#chr"] = ["chr1", "GL000192.1"]
    inputs = expression_study.files | {"phenotypes": expression_study.write("junctions.bed", bed)}
    shown = cli("run", *flags(inputs), "--workers", "1", "--no-report", "--out", tmp_path).stdout
    assert f"left out: {bed['id'].iloc[1]} (on GL000192.1)" in " ".join(shown.split())
    assert gwfm.RunResult(str(tmp_path)).traits["gene"].tolist() == [f"G{expression_study.rows[1]}"]


def test_the_measured_gene_gives_no_hint(expression_study, cis_run, tmp_path):
    renamed = expression_study.bed().assign(id=lambda table: "probe" + table["id"])
    inputs = expression_study.inputs | {"phenotypes": expression_study.write("probes.bed", renamed)}
    columns = ["gene", "probability", "in_set"]
    genes = gwfm.run(**inputs, out=tmp_path).genes
    pd.testing.assert_frame_equal(genes[columns], cis_run.genes[columns])


def test_a_repeat_does_only_what_is_lost(expression_study, cis_run, tmp_path):
    out = shutil.copytree(cis_run.out, tmp_path / "copy")
    next((out / "work/searches").iterdir()).unlink()
    for expected in ({"Cis scan"}, set()):
        stages = set()
        again = gwfm.run(
            **expression_study.inputs, out=out, progress=lambda n, *_, s=stages: s.add(n)
        )
        assert stages - {"Import", "Merge"} == expected
        pd.testing.assert_frame_equal(again.traits, cis_run.traits)
    narrow = gwfm.run(**expression_study.inputs, out=out, cis_window=200_000)
    assert narrow.traits["n_variants"].max() == 9
    assert len(associations(narrow)) == narrow.traits["n_tested"].sum()


def test_worker_processes_give_the_same_results(expression_study, cis_run, tmp_path):
    cluster = {"workers": 2, "processes": True}
    inputs = {name: value for name, value in expression_study.inputs.items() if name != "workers"}
    spread = gwfm.run(**inputs, out=tmp_path / "cis", cluster=cluster)
    assert_identical_tables(spread.out, cis_run.out)
    assert associations(spread).equals(associations(cis_run))


def test_merged_runs_have_the_q_values_of_all_their_traits(expression_study, cis_run, tmp_path):
    names = [name.partition(".")[0] for name in expression_study.names]
    parts = [
        gwfm.run(**expression_study.inputs, trait=own, out=tmp_path / own[0]).out
        for own in (names[:10], names[10:])
    ]
    merged = gwfm.merge(parts, tmp_path / "merged")
    assert merged.traits["q_value"].to_numpy() == pytest.approx(cis_run.traits["q_value"], rel=0.01)
    assert "false discovery rate of 0.05" in (tmp_path / "merged/report.html").read_text()


def test_a_locus_can_be_exported(cis_run):
    locus = cis_run.loci["locus"][0]
    stored = cis_run.variants[cis_run.variants["locus"] == locus]
    exported = gwfm.export(cis_run.out, locus).variants
    assert exported["z"].to_numpy() == pytest.approx(stored["z"], abs=1e-3)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda bed: bed.assign(s3="high"), {}, "line 2: 'high' in s3 is not a number"),
        (lambda bed: bed.assign(s3=np.inf), {}, "line 2: 'inf' in s3 is not a number"),
        (lambda bed: bed.assign(id="same"), {}, "the trait same twice"),
        (lambda bed: bed.assign(end=0), {}, "past the end"),
        (lambda bed: bed.iloc[:, :6], {}, "but no samples"),
        (lambda bed: bed.iloc[:0], {}, "no rows of data"),
        (lambda bed: bed.assign(start=10**9, end=10**9 + 1), {}, "Check the genome build"),
        (lambda bed: bed, {"region": "1:1-900000"}, "Leave out --region"),
        (lambda bed: bed, {"trait": "absent"}, "no trait named absent"),
    ],
)
def test_bad_input_is_explained(expression_study, tmp_path, change, settings, message):
    bed = expression_study.write("bad.bed", change(expression_study.bed()))
    with pytest.raises(gwfm.InputError, match=message) as error:
        gwfm.run(**expression_study.inputs | {"phenotypes": bed}, **settings, out=tmp_path)
    assert "bad.bed" in str(error.value)


def test_a_window_needs_traits_with_positions(expression_study, tmp_path):
    with pytest.raises(gwfm.InputError, match="--cis-window is for traits that have positions"):
        gwfm.run(**expression_study.files, cis_window=5, out=tmp_path)


def test_a_cross_is_mapped_in_cis_by_its_founders(data, tmp_path):
    """Two real traits, placed at the QTL of one and far from it."""
    cross = data / "crosses/DOex.zip"
    whole = gwfm.run(
        genotypes=cross, trait="OF_immobile_pct", out=tmp_path / "whole", workers=1, report=False
    )
    shutil.unpack_archive(cross, tmp_path)
    table = pd.read_csv(next(tmp_path.rglob("*_pheno.csv")), comment="#", index_col=0, dtype=str)
    values = pd.DataFrame([table["OF_immobile_pct"]] * 2, ["near", "far"])
    ends = np.array([97_000_000, 20_000_000])
    places = pd.DataFrame(
        {"#chr": 2, "start": ends - 1, "end": ends, "id": values.index}, values.index
    )
    places.join(values).to_csv(tmp_path / "expression.bed", sep="\t", index=False, na_rep="NA")
    cis = gwfm.run(
        genotypes=cross, phenotypes=tmp_path / "expression.bed", out=tmp_path / "cis", workers=1
    )
    assert cis.loci["trait"].tolist() == ["near"] and len(cis.founder_effects) >= 8
    both = associations(cis).merge(associations(whole), on=["chrom", "position"])
    assert len(both) > 3 and both["lod_x"].to_numpy() == pytest.approx(both["lod_y"], abs=0.01)
    assert (tmp_path / "cis/report.html").exists()


@pytest.mark.slow
@pytest.mark.parametrize("has_covariates", [False, True])
def test_p_values_are_those_of_qtltools(program, tmp_path, has_covariates):
    """QTLtools takes covariates out of the trait alone, so gwfm is given those residuals."""
    if not GEUVADIS.exists():
        skip_outside_ci("qtltools-example is not installed")
    with tarfile.open(GEUVADIS) as archive:
        archive.extractall(tmp_path, filter="data")
    vcf, bed = tmp_path / "genotypes.chr22.vcf.gz", tmp_path / "genes.50percent.chr22.bed.gz"
    command = [program("QTLtools"), "cis", "--vcf", vcf, "--bed", bed, "--nominal", "1"]
    command += ["--region", "chr22:17000000-18000000", "--out", tmp_path / "nominal"]
    if has_covariates:
        covariates = ["--cov", tmp_path / "genes.covariates.pc50.txt.gz"]
        correct = [command[0], "correct", "--bed", bed, *covariates, "--out"]
        bed, command = tmp_path / "residuals.bed", command + covariates
        subprocess.run([*correct, bed], check=True, capture_output=True)
    subprocess.run(command, check=True, capture_output=True)
    theirs = pd.read_csv(tmp_path / "nominal", sep=" ", header=None)
    inputs = {
        "genotypes": vcf,
        "phenotypes": bed,
        "kinship": "none",
        "trait": list(theirs[0].unique()),
    }
    ours = gwfm.run(**inputs, out=tmp_path / "out", workers=1, report=False)
    both = associations(ours).merge(theirs, left_on=["trait", "variant"], right_on=[0, 7])
    assert len(both) == len(theirs) > 10_000
    assert np.abs(np.log10(both["p"] / both[11])).max() < 1e-3
