import json
import re

import pytest

import gwfm
from gwfm.config.keywords import RunKeywords
from tests.panels import flags


def test_all_problems_are_listed_at_once_and_nothing_is_written(cli, files, tmp_path):
    given = {**files, "genes": tmp_path / "absent.bed", "trait": "height", "region": "9:1-2"}
    message = cli("run", *flags(given), "--out", tmp_path / "out", fails=True).stderr
    assert "3 problems" in message
    assert all(word in message for word in ("absent.bed", "height", "--region"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"rho": 95}, "--rho = 95"),
        ({"assignment": "closest"}, "'spread' or 'nearest'"),
        ({"max_casual": 3}, "Did you mean 'max_causal'"),
        ({"region": "1:1-9", "loci": "x.bed"}, "only one"),
        ({"workers": 0}, "--workers = 0"),
        ({"region": "1:1-100"}, "no variant lies in 1:1-100"),
    ],
)
def test_bad_settings_are_named(files, tmp_path, settings, expected):
    with pytest.raises(gwfm.InputError, match=expected):
        gwfm.run(**files, out=tmp_path, **settings)


def test_flags_override_the_config_file(files, tmp_path):
    config = tmp_path / "run.toml"
    config.write_text('trait = "flat"\nrho = 0.5\n[run]\nmax-causal = 2\n[cluster]\nworkers = 1\n')
    gwfm.run(config, **files, out=tmp_path / "out", rho=0.8, report=False)
    used = json.loads((tmp_path / "out" / "run.json").read_text())["settings"]
    assert (used["trait"], used["rho"], used["max_causal"]) == (["flat"], 0.8, 2)
    assert used["cluster"]["workers"] == 1


@pytest.mark.parametrize("name", ["genes.tsv", "run.json", "work", "report.html"])
def test_files_that_are_not_ours_are_never_overwritten(files, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(gwfm.InputError, match=name):
        gwfm.run(**files, out=tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_a_list_with_other_variant_ids_is_refused(files, tmp_path):
    (tmp_path / "priors.tsv").write_text("rs1\t0.1\n")
    with pytest.raises(gwfm.InputError, match=r"priors.tsv: none of its variants \(rs1\).*v0"):
        gwfm.run(**files, out=tmp_path / "out", priors=tmp_path / "priors.tsv")


def test_dry_run_prints_the_plan_and_writes_nothing(cli, files, tmp_path):
    printed = cli("run", *flags(files), "--out", tmp_path / "out", "--dry-run").stdout
    assert "1,500" in printed
    assert "250 to 400 samples" in printed
    assert "in sample space" in printed
    assert re.search(r"^scan +[\d.]+ [MG]B +\d+ MB +\d+ s$", printed, re.MULTILINE)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("limit", "value", "expected"),
    [("inputs.MAX_SAMPLES", 300, "the limit is 300"), ("plan.available_memory", lambda: 300, "GB")],
)
def test_a_run_past_a_limit_is_refused_at_once(
    files, tmp_path, monkeypatch, limit, value, expected
):
    monkeypatch.setattr(f"gwfm.pipeline.run.{limit}", value)
    with pytest.raises(gwfm.InputError, match=expected):
        gwfm.run(**files, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_from_a_later_release_is_refused(files, tmp_path):
    (tmp_path / "run.json").write_text('{"format": "gwfm-run", "format_version": 99}')
    with pytest.raises(gwfm.InputError, match="Upgrade gwfm"):
        gwfm.run(**files, out=tmp_path)


def test_the_typed_keywords_are_the_settings():
    assert RunKeywords.__optional_keys__ == {
        *gwfm.RunSettings.model_fields,
        "workers",
        "scheduler",
        "dashboard",
    }


def test_a_settings_object_serves_as_the_config(files, tmp_path):
    settings = gwfm.RunSettings(**files, out=tmp_path, trait="simple")
    assert list(gwfm.plan(settings).samples_by_trait) == ["simple"]
    assert list(gwfm.plan(settings, trait="flat").samples_by_trait) == ["flat"]
