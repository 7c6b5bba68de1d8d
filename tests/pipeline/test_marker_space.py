"""Whole runs in marker space."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwfm
from gwfm.lmm import spaces
from gwfm.pipeline.run import components, workspace
from tests.panels import Panel, polygenic, standardised


@pytest.fixture(scope="module")
def panel():
    panel = Panel(5, n_samples=1200, n_variants=600, missing=0.01)
    first, second, third = map(panel.common, (80, 95, 500))
    panel.add_trait("whole", {first: 0.5, second: -0.5, third: 0.5})
    panel.add_trait("few_missing", {third: 0.5}, missing=10)
    liability = polygenic(panel.rng, panel.dosages) + 0.9 * standardised(panel.dosages[first])
    panel.traits["cases"] = (liability > np.quantile(liability, 0.96)).astype(int)
    panel.traits["precision"] = panel.rng.uniform(0.5, 4, 1200)
    return panel


@pytest.fixture(scope="module")
def files(panel, tmp_path_factory):
    return panel.write(tmp_path_factory.mktemp("panel")) | {"report": False}


def log_of(folder):
    return (folder / "run.log").read_text()


def associations(folder):
    return pd.read_parquet(folder / "associations").set_index(["trait", "variant"]).sort_index()


@pytest.mark.parametrize(
    "settings",
    [
        {"trait": ["whole", "few_missing", "cases"]},
        {"trait": "few_missing", "weights": "precision"},
        {"trait": "whole", "loco": True},
    ],
    ids=["traits", "weights", "loco"],
)
def test_both_spaces_give_one_result(files, tmp_path, monkeypatch, settings):
    monkeypatch.setattr(spaces, "_ALWAYS_IN_SAMPLE_SPACE", 0)
    markers = gwfm.run(**files, **settings, out=tmp_path / "markers")
    monkeypatch.setattr(spaces, "_ALWAYS_IN_SAMPLE_SPACE", 3000)
    samples = gwfm.run(**files, **settings, out=tmp_path / "samples")
    assert "Kinship in marker space" in log_of(tmp_path / "markers")
    assert "Kinship in sample space" in log_of(tmp_path / "samples")
    assert_allclose(markers.traits["heritability"], samples.traits["heritability"], atol=1e-3)
    z, expected = (associations(tmp_path / name)["z"] for name in ("markers", "samples"))
    assert z.index.equals(expected.index)
    assert_allclose(z, expected, atol=0.002)
    sets = [
        set(result.genes.query("in_set")[["locus", "gene"]].itertuples(index=False))
        for result in (markers, samples)
    ]
    assert sets[0] == sets[1] != set()


def test_a_summary_finds_the_genes_resumes_and_exports(panel, files, tmp_path, monkeypatch):
    monkeypatch.setattr(components, "CACHED_BYTES", 0)
    settings = {**files, "trait": "whole", "kinship_rank": 128, "report": True, "out": tmp_path}
    result = gwfm.run(**settings)
    genes = result.genes.copy()
    assert "summarised by 128 components" in log_of(tmp_path)
    assert "128 local principal components" in (tmp_path / "report.html").read_text()
    assert {f"G{panel.common(row)}" for row in (80, 95, 500)} <= set(genes.query("in_set")["gene"])

    locus = result.loci["locus"].iloc[0]
    exported = gwfm.export(tmp_path, locus).variants.set_index("variant")["z"]
    listed = result.variants.query("locus == @locus").set_index("variant")["z"]
    assert_allclose(exported[listed.index], listed, rtol=0.05, atol=0.01)

    next((tmp_path / "work/kinship").glob("components1-0-*")).write_bytes(b"damaged")
    for done in (tmp_path / "work/loci").iterdir():
        done.unlink()
    pd.testing.assert_frame_equal(gwfm.run(**settings).genes, genes)


def test_what_a_summary_leaves_out_invents_no_loci(tmp_path):
    """Each variant adds 1.5 to a chi-square, and the components hold about half of that."""
    panel = Panel(6, n_samples=2600, n_variants=600)
    for number in range(40):
        panel.add_trait(f"null{number}")
    result = gwfm.run(**panel.write(tmp_path), kinship_rank=64, report=False, out=tmp_path / "out")
    assert result.loci["trait"].nunique() <= 5
    assert 0.7 < result.traits["inflation"].mean() < 1.05


def test_many_samples_a_marker_widen_the_tests_and_not_the_heritability(tmp_path, monkeypatch):
    panel = Panel(7, n_samples=3600, n_variants=150)
    panel.add_trait("trait", {panel.common(70): 0.9})
    settings = panel.write(tmp_path) | {"report": False}
    plain = gwfm.run(**settings, out=tmp_path / "plain")
    monkeypatch.setattr(workspace, "LARGE_STUDY", 3000)
    wide = gwfm.run(**settings, out=tmp_path / "wide")
    assert_allclose(wide.traits["heritability"], plain.traits["heritability"], atol=1e-3)
    before, after = (associations(tmp_path / name)["z"] ** 2 for name in ("plain", "wide"))
    # Nearly all of a score's variance is genetic, and 24 samples a marker give a margin of 0.3.
    assert 1.2 < before.sum() / after.sum() < 1.33
    assert f"G{panel.common(70)}" in set(wide.genes.query("in_set")["gene"])
    exported = gwfm.export(tmp_path / "wide", wide.loci["locus"].iloc[0]).variants
    listed = wide.variants.set_index("variant")["z"]
    assert_allclose(exported.set_index("variant")["z"][listed.index], listed, rtol=0.05, atol=0.01)


def test_a_kinship_file_is_refused_past_the_limit_of_sample_space(files, tmp_path, monkeypatch):
    monkeypatch.setattr("gwfm.pipeline.run.plan.MOST_IN_SAMPLE_SPACE", 1000)
    np.savetxt(tmp_path / "kinship.txt", np.eye(1200), fmt="%d")
    with pytest.raises(gwfm.InputError, match="limit for a kinship file is 1,000"):
        gwfm.run(**files, kinship=tmp_path / "kinship.txt", out=tmp_path / "out")


def test_traits_of_few_samples_stay_in_sample_space(files, tmp_path):
    table = pd.read_csv(files["phenotypes"], sep="\t")[["id", "whole"]]
    for part in range(4):
        table[f"few{part}"] = table["whole"].where(table.index % 8 == part)
    table.to_csv(tmp_path / "traits.tsv", sep="\t", index=False)
    settings = files | {"phenotypes": tmp_path / "traits.tsv", "kinship_rank": 128}
    both = gwfm.run(**settings, out=tmp_path / "both")
    assert "in marker space" in log_of(tmp_path / "both")
    assert "in sample space, for up to 150 samples" in log_of(tmp_path / "both")
    assert both.traits["n_samples"].tolist() == [1200, 150, 150, 150, 150]
    matrices = (tmp_path / "both/work/kinship").glob("matrix*")
    assert [len(np.load(matrix)["lower"]) for matrix in matrices] == [300, 300]
