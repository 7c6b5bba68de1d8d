import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gwfm

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hdl(data):
    mice = data / "mouse_hs"
    return {
        "genotypes": mice / "hs.bed",
        "phenotypes": mice / "hs.pheno.tsv",
        "covariates": mice / "hs.covar.tsv",
        "covariate": "sex",
        "trait": "HDL",
        "genes": mice / "genes.GRCm38.bed.gz",
    }


@pytest.fixture(scope="module")
def hdl_run(hdl, tmp_path_factory):
    return gwfm.run(**hdl, out=tmp_path_factory.mktemp("hdl"))


def test_apoa2_is_in_the_set_for_hdl(hdl_run):
    apoa2 = hdl_run.genes.set_index("gene").loc["Apoa2"]
    assert apoa2["in_set"]
    assert hdl_run.loci.set_index("locus").loc[apoa2["locus"], "set_size"] <= 130


def test_apoa2_is_in_the_set_for_the_papers_region(hdl, hdl_run, tmp_path):
    folder = shutil.copytree(hdl_run.out, tmp_path / "run")
    result = gwfm.run(**hdl, out=folder, region="1:120000000-196000000")
    assert result.genes.set_index("gene").loc["Apoa2", "in_set"]


def run_gemma(program, hdl, trait, tmp_path):
    ids = pd.read_csv(hdl["genotypes"].with_suffix(".fam"), sep="\t", header=None)[1]
    traits, covariates = (
        pd.read_csv(hdl[name], sep="\t", index_col=0).loc[ids]
        for name in ("phenotypes", "covariates")
    )
    traits[trait].to_csv(tmp_path / "y", index=False, header=False, na_rep="NA")
    np.savetxt(tmp_path / "w", np.column_stack([np.ones(len(ids)), covariates["sex"] == "M"]))
    gemma = [program("gemma"), "-bfile", hdl["genotypes"].with_suffix(""), "-p", "y", "-c", "w"]
    for step in (["-gk", "2"], ["-lmm", "1", "-k", "output/result.sXX.txt"]):
        subprocess.run([*gemma, *step], cwd=tmp_path, check=True, capture_output=True)
    return pd.read_csv(tmp_path / "output/result.assoc.txt", sep="\t", dtype={"chr": str})


def test_every_peak_of_gemmas_is_a_locus_or_a_near_miss(program, hdl, tmp_path):
    theirs = run_gemma(program, hdl, "Albino", tmp_path)
    ours = gwfm.run(**hdl | {"trait": "Albino"}, out=tmp_path / "out", report=False)
    theirs = theirs.reset_index(names="row")
    near = theirs["row"][theirs["rs"].isin(ours.near_misses["variant"])].to_numpy()
    (locus,) = ours.loci.itertuples()
    hits = theirs[theirs["p_wald"] < 0.05 / len(theirs)]
    outside = hits[(hits["chr"] != locus.chrom) | ~hits["ps"].between(locus.start, locus.end)]
    assert len(outside) > 5
    assert np.abs(outside["row"].to_numpy()[:, None] - near).min(axis=1).max() <= 25


def test_scan_agrees_with_gemma(program, hdl, hdl_run, tmp_path):
    theirs = run_gemma(program, hdl, "HDL", tmp_path)
    ours = pd.read_parquet(Path(hdl_run.out) / "associations")
    both = ours.merge(theirs, left_on="variant", right_on="rs", suffixes=("", "_gemma"))
    gemma_z = both["beta_gemma"] / both["se_gemma"]
    assert len(both) > 10_000
    assert (both["effect_allele"] == both["allele1"]).all()
    assert np.corrcoef(both["z"], gemma_z)[0, 1] > 0.995
    assert np.polyfit(gemma_z, both["z"], 1)[0] == pytest.approx(1, abs=0.02)
    assert np.polyfit(both["beta_gemma"], both["beta"], 1)[0] == pytest.approx(1, abs=0.02)
