import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gwfm
from gwfm.pipeline.run import gene_posterior
from tests.tables import assert_same_tables


@pytest.fixture
def folder(finished, tmp_path):
    return Path(shutil.copytree(finished.out, tmp_path / "run"))


def stages_of(**settings):
    """The run, and the tasks that each of its stages had."""
    stages = {}
    result = gwfm.run(progress=lambda stage, _, total: stages.update({stage: total}), **settings)
    stages.pop("Import")
    return result, stages


def test_a_finished_run_does_nothing_even_if_moved(files, finished, folder):
    result, stages = stages_of(**files, out=folder)
    assert stages == {}
    assert_same_tables(result, finished, tolerance=0)


def test_a_changed_setting_redoes_only_what_depends_on_it(files, folder):
    result, stages = stages_of(**files, out=folder, rho=0.5, report=False)
    assert list(stages) == ["Fine-mapping", "Merge"]
    assert result.loci["set_probability"].min() < 0.95
    assert "rho changed from 0.95 to 0.5" in (folder / "run.log").read_text()
    assert not (folder / "report.html").exists()


def test_a_changed_trait_is_redone_and_its_old_scan_goes(panel, files, folder, tmp_path):
    changed = panel.traits.assign(simple=-panel.traits["simple"])
    changed.to_csv(tmp_path / "new.tsv", sep="\t", index=False)
    query = f"trait == 'simple' and variant == 'v{panel.third}'"
    before = pd.read_parquet(folder / "associations").query(query)["beta"].item()
    _, stages = stages_of(**{**files, "phenotypes": tmp_path / "new.tsv"}, out=folder, report=False)
    assert (stages["REML"], stages["Fine-mapping"]) == (1, 1)
    assert "Kinship" not in stages
    after = pd.read_parquet(folder / "associations").query(query)["beta"].item()
    assert after == pytest.approx(-before)


def test_adding_a_trait_keeps_the_work(files, finished, tmp_path):
    gwfm.run(**files, out=tmp_path, trait="simple", report=False)
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "associations").iterdir()}
    result, stages = stages_of(**files, out=tmp_path, report=False)
    assert stages["Fine-mapping"] == 2
    assert all(path.stat().st_mtime_ns == written for path, written in kept.items())
    assert_same_tables(result, finished)


def test_bad_input_leaves_earlier_results_alone(files, folder):
    before = {name: (folder / name).read_bytes() for name in ("genes.tsv", "run.json")}
    with pytest.raises(gwfm.InputError):
        gwfm.run(**files, out=folder, region="1:1-100")
    assert {name: (folder / name).read_bytes() for name in before} == before


def test_a_failing_locus_spares_the_rest_and_never_passes_for_complete(
    files, finished, tmp_path, monkeypatch
):
    working = gene_posterior.locus_result

    def failing(locus, *arguments):
        if locus.trait.name == "simple":
            raise FloatingPointError("overflow")
        return working(locus, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(gene_posterior, "locus_result", failing)
        with pytest.raises(gwfm.GwfmError, match=r"1 of 3 loci.*simple:3.*overflow"):
            gwfm.run(**files, out=tmp_path / "run")
    record = json.loads((tmp_path / "run" / "run.json").read_text())
    assert (record["state"], len(record["failed_loci"])) == ("incomplete", 1)
    with pytest.raises(gwfm.GwfmError, match="1 of 3 loci"):
        gwfm.merge(tmp_path / "run", tmp_path / "merged")
    for folder in (tmp_path / "run", tmp_path / "merged"):
        assert not (folder / "genes.tsv").exists()
        loci = pd.read_csv(folder / "loci.incomplete.tsv", sep="\t")
        assert list(loci["method"] == "failed") == [False, False, True]
    result, stages = stages_of(**files, out=tmp_path / "run")
    assert stages["Fine-mapping"] == 1
    assert not list((tmp_path / "run").glob("*.incomplete.tsv"))
    assert_same_tables(result, finished)


def test_a_scan_that_was_cut_short_resumes_to_the_same_digits(files, finished, tmp_path):
    out = tmp_path / "out"
    shutil.copytree(finished.out, out)
    scans = sorted((out / "work/scans").iterdir())
    for scan in scans:
        before = dict(np.load(scan))
        scan.unlink()
        gwfm.run(**files, out=out)
        np.testing.assert_equal(dict(np.load(scan)), before)
    assert len(scans) > 2
