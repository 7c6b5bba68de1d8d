import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwfm
from tests.tables import assert_same_tables


@pytest.fixture
def part(files, tmp_path):
    return lambda name, **settings: (
        gwfm.run(**files, out=tmp_path / name, report=False, **settings).out
    )


def test_runs_split_by_trait_and_region_merge_into_the_whole(cli, part, finished, tmp_path):
    regions = [locus.removeprefix("complex:") for locus in finished.loci["locus"][:2]]
    parts = [part(f"r{i}", trait="complex", region=region) for i, region in enumerate(regions)]
    cli(
        "merge", parts[1], parts[0], part("rest", trait=["simple", "flat"]), "--out", tmp_path / "m"
    )
    merged = gwfm.RunResult(str(tmp_path / "m"))
    assert list(merged.loci["locus"]) == list(finished.loci["locus"])
    assert_same_tables(merged, finished)
    assert len(pd.read_parquet(tmp_path / "m/associations")) == finished.traits["n_tested"].sum()
    locus = merged.loci["locus"][0]
    assert_allclose(
        gwfm.export(merged.out, locus).ld, gwfm.export(finished.out, locus).ld, atol=1e-4
    )


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"rho": 0.9}, r"different rho \(0.95 and 0.9\)"),
        ({"min_maf": 0.2}, "different kinship matrices"),
        ({"region": "3:12000000-13000000"}, "would count twice"),
        ({"covariate": "complex"}, "covariates for simple"),
    ],
)
def test_conflicting_runs_are_refused(part, finished, tmp_path, settings, expected):
    with pytest.raises(gwfm.InputError, match=expected):
        gwfm.merge([finished.out, part("other", trait="simple", **settings)], tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_merging_a_run_into_itself_rebuilds_its_tables(finished, tmp_path):
    folder = shutil.copytree(finished.out, tmp_path / "run")
    (folder / "genes.tsv").unlink()
    assert_same_tables(gwfm.merge(folder, folder, report=False), finished, tolerance=0)


def test_export_gives_the_scores_that_the_enumerator_used(cli, finished, tmp_path):
    locus = finished.loci["locus"][0]
    cli("export", finished.out, "--locus", locus, "--out", tmp_path / "x")
    used = finished.variants[finished.variants["locus"] == locus]
    z = pd.read_csv(tmp_path / "x.z", sep=" ", names=["variant", "z"])
    assert list(z["variant"]) == list(used["variant"])
    assert_allclose(z["z"], used["z"], rtol=1e-5, atol=1e-6)
    lead = list(z["variant"]).index(finished.loci["lead_variant"][0])
    assert_allclose(np.loadtxt(tmp_path / "x.ld")[lead] ** 2, used["lead_r2"], atol=1e-5)
    cli("locus", "-z", tmp_path / "x.z", "-l", tmp_path / "x.ld", "-o", tmp_path / "again")
    again = pd.read_csv(tmp_path / "again_post", sep="\t")
    assert again.iloc[:, 2].idxmax() in np.flatnonzero(used["in_set"])


def test_susier_finds_an_exported_locus_consistent(program, finished, tmp_path):
    exported = gwfm.export(finished.out, finished.loci["locus"][0], tmp_path / "x")
    script = (
        'z <- read.table("x.z")[, 2]; R <- as.matrix(read.table("x.ld")); '
        f"cat(susieR::estimate_s_rss(z, R, n = {exported.df + 1}))"
    )
    command = [program("Rscript"), "-e", script]
    assert float(subprocess.check_output(command, cwd=tmp_path, text=True)) < 0.01


def test_export_names_the_loci_and_spares_other_files(finished, tmp_path):
    with pytest.raises(gwfm.InputError, match=r"no locus chr9.*complex:1:"):
        gwfm.export(finished.out, "chr9")
    (tmp_path / "x.ld").write_text("mine")
    with pytest.raises(gwfm.InputError, match=r"would overwrite x\.ld"):
        gwfm.export(finished.out, finished.loci["locus"][0], tmp_path / "x")
    assert [path.read_text() for path in Path(tmp_path).iterdir()] == ["mine"]


def test_a_later_release_still_opens_the_folder(finished, part, tmp_path, monkeypatch):
    for module in ("core.work", "run.api"):
        monkeypatch.setattr(f"gwfm.pipeline.{module}.__version__", "99.0")
    exported = gwfm.export(finished.out, finished.loci["locus"][0])
    assert len(exported.ld) == finished.loci["n_variants"][0]
    assert_same_tables(gwfm.merge(finished.out, tmp_path / "m", report=False), finished, 0)
    with pytest.raises(gwfm.InputError, match=r"different version \(.* and 99.0\)\. "):
        gwfm.merge([finished.out, part("new", trait="flat")], tmp_path / "both")
