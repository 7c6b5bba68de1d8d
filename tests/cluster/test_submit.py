import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

import gwfm
from gwfm.config.cluster import size_in_bytes
from gwfm.pipeline.jobs.cancel import cancel
from gwfm.pipeline.jobs.status import status
from gwfm.pipeline.jobs.submit import submit
from tests.cluster.programs import ROOT, wait_for, write_config
from tests.cluster.results import assert_identical_tables

AWKWARD = 'it\'s "$(touch ran)" `touch ran` $HOME; %j #\\\nEND OF SETTINGS\n#SBATCH é'
IN_A_BUCKET = {name: f"s3://bucket/{name}" for name in ("genotypes", "phenotypes", "genes", "out")}


@pytest.fixture
def out(tmp_path):
    """A run's folder. No job in it outlives the test."""
    yield tmp_path / "out"
    if (tmp_path / "out").exists():
        cancel(tmp_path / "out")


def ended(out):
    found = status(out)
    return None if found.alive else found


def test_a_job_runs_on_holds_its_folder_is_cancelled_and_resumes(
    study, expected, programs, cli, out, tmp_path
):
    # With no workers, the run stays in its first stage for as long as the test needs.
    scheduler = programs.scheduler()
    config = write_config(tmp_path / "run.toml", **study, out=out, scheduler=scheduler.address)
    assert f"gwfm status {out}" in cli("submit", config).stdout
    with pytest.raises(gwfm.InputError, match=r"already has a job|in use by another run"):
        submit(config)
    wait_for(lambda: "Import" in status(out).stages)
    shown = json.loads(cli("status", out, "--json").stdout)
    assert (shown["state"], shown["stages"]) == ("running", {"Import": [0, 1]})
    pid = int(shown["job"].split()[1])
    assert os.getsid(pid) == pid, "closing the terminal would end it"
    with pytest.raises(gwfm.InputError, match=f"in use by another run, process {pid}"):
        gwfm.run(**study, out=out)

    assert "cancelled" in cli("cancel", out).stdout
    assert "Traceback" not in "".join(log.read_text() for log in (out / "logs").iterdir())

    submit(write_config(config, **study, out=out))
    finished = wait_for(lambda: ended(out))
    assert (finished.state, finished.loci_done, finished.n_loci) == ("complete", 3, 3)
    assert_identical_tables(out, expected.out)
    assert cancel(out).state == "complete"


def test_a_graph_is_submitted_when_the_config_names_an_outcome(study, out, tmp_path):
    config = write_config(
        tmp_path / "graph.toml", **study, out=out, graph={"outcome": "one", "sweeps": 2}
    )
    submit(config)
    finished = wait_for(lambda: ended(out))
    assert (finished.command, finished.state) == ("graph", "complete")
    assert (out / "graph.graphml").exists()


def test_a_job_that_dies_before_it_begins_shows_as_failed(study, out, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", str(tmp_path / "no python here"))
    submit(write_config(tmp_path / "run.toml", **study, out=out))
    found = wait_for(lambda: ended(out))
    assert found.state == "failed"
    assert "no python here" in Path(found.log).read_text()


def test_bad_input_is_refused_before_anything_starts(study, out, tmp_path):
    with pytest.raises(gwfm.InputError, match="absent"):
        submit(write_config(tmp_path / "run.toml", **study, out=out, trait="absent"))
    assert not out.exists()


@pytest.mark.parametrize("function", [status, cancel])
def test_a_folder_without_a_run_is_named(tmp_path, function):
    with pytest.raises(gwfm.InputError, match="holds no run"):
        function(tmp_path)
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(gwfm.InputError, match="holds no run"):
        function(__file__)


@pytest.mark.parametrize("cluster", [{}, {"slurm": {}}])
def test_text_in_a_script_reaches_gwfm_unchanged(cluster, tmp_path, monkeypatch):
    python = tmp_path / "a python's $path"
    python.write_text("#!/bin/sh\ncat\n")
    python.chmod(0o755)
    monkeypatch.setattr("sys.executable", str(python))
    config = write_config(tmp_path / "run.toml", **IN_A_BUCKET, trait=AWKWARD, cluster=cluster)
    (tmp_path / "job.sh").write_text(submit(config, dry_run=True).script)
    received = subprocess.check_output(["bash", "job.sh"], cwd=tmp_path, text=True)
    assert tomllib.loads(received)["trait"] == [AWKWARD]
    assert not (tmp_path / "ran").exists()


def test_text_in_manifests_stays_text(tmp_path):
    cluster = {"kubernetes": {"image": "gwfm", "env": {"NOTE": "$(POD_IP)"}}}
    config = write_config(tmp_path / "run.toml", **IN_A_BUCKET, trait=AWKWARD, cluster=cluster)
    script = submit(config, out="s3://bucket/Über: 'x' {y}", dry_run=True).script
    objects = {each["kind"]: each for each in yaml.safe_load_all(script)}
    assert tomllib.loads(objects["ConfigMap"]["data"]["settings.toml"])["trait"] == [AWKWARD]
    assert objects["Job"]["metadata"]["name"].startswith("gwfm-ber-x-y-")
    (runner,) = objects["Job"]["spec"]["template"]["spec"]["containers"]
    assert {"name": "NOTE", "value": "$$(POD_IP)"} in runner["env"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cluster": {"slurm": {"partition": "a\nrm x"}}}, "line break"),
        ({"cluster": {"slurm": {"memory": "8"}}}, "with its unit"),
        ({"cluster": {"slurm": {}, "scheduler": "127.0.0.1:1"}}, "Give only one"),
        ({"cluster": {"kubernetes": {"image": "x"}}, "genes": "genes.bed"}, "Pods cannot see"),
        ({"cluster": {"kubernetes": {"image": "x", "env": {"A_TOKEN": "hunter2"}}}}, "Secret"),
        ({"genes": "s3://someone:hunter2@bucket/genes"}, "has credentials"),
        ({"run": {"rho": 0.9}, "graph": {"outcome": "one"}}, "Choose with --command"),
    ],
)
def test_unusable_settings_are_named(tmp_path, change, message):
    with pytest.raises(gwfm.InputError, match=message) as refusal:
        submit(write_config(tmp_path / "run.toml", **IN_A_BUCKET | change), dry_run=True)
    assert "hunter2" not in str(refusal.value)


def test_slurm_without_sbatch_or_with_too_little_memory(study, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    for slurm, message in [({}, "sbatch is not on PATH"), ({"memory": "1MB"}, "Raise `memory`")]:
        config = write_config(tmp_path / "run.toml", **study, cluster={"slurm": slurm})
        with pytest.raises(gwfm.GwfmError, match=message):
            submit(config, out=tmp_path / "out")


def test_sizes():
    sizes = [size_in_bytes(text) for text in ("8GB", "8 g", "1.5Gi", "512MiB")]
    assert sizes == [8 * 10**9, 8 * 10**9, 3 * 2**29, 2**29]


@pytest.mark.parametrize("target", ["local", "scheduler", "slurm"])
def test_the_example_configs_make_scripts_and_write_nothing(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = submit(ROOT / "configs" / f"{target}.toml", dry_run=True).script
    assert f'out = "{tmp_path}/results"' in script
    assert list(tmp_path.iterdir()) == []


def test_the_example_manifests_are_what_submit_makes(cli):
    printed = cli("submit", ROOT / "configs" / "kubernetes.toml", "--dry-run").stdout
    assert printed == (ROOT / "deploy" / "kubernetes" / "example-run.yaml").read_text()
