"""`gwfm submit` on a real Slurm of one node."""

import json
import re
import tomllib
from contextlib import closing

import pytest

from gwfm.pipeline.jobs.status import status
from tests.cluster.programs import ROOT, wait_for, write_config
from tests.cluster.results import assert_identical_tables
from tests.cluster.sandbox import HOST, Sandbox

pytestmark = pytest.mark.slurm

# The node claims more than the machine has, so that the jobs of the example config fit.
SLURM_CONF = f"""
ClusterName=tests
SlurmctldHost={HOST}
SlurmUser=root
AuthInfo=socket=/run/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurm-spool
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={HOST} CPUs=4 RealMemory=64000
PartitionName=open Nodes={HOST} Default=YES
PartitionName=closed Nodes={HOST} State=DOWN
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with closing(Sandbox(tmp_path_factory.mktemp("slurm"))) as box:
        (box.folder / "slurm.conf").write_text(SLURM_CONF)
        box.environment["SLURM_CONF"] = box.folder / "slurm.conf"
        box.run("mungekey", "--create", "--keyfile=/run/munge.key")
        files = [f"--{kind}-file=/run/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        box.run("munged", "--socket=/run/munge.socket", *files)
        box.run("mkdir", "/run/slurm-state", "/run/slurm-spool")
        box.start("slurmctld", "slurmctld", "-D")
        box.start("slurmd", "slurmd", "-D")
        wait_for(lambda: "idle" in box.attempt("sinfo", "--format=%T").stdout, pause=0.5)
        yield box


@pytest.fixture(autouse=True)
def empty_queue(slurm):
    yield
    slurm.run("scancel", "--user=root")


def jobs(slurm):
    """The name and state of each job in the queue, by id."""
    lines = slurm.run("squeue", "--noheader", "--format=%i %j %T").splitlines()
    return {job: (name, state) for job, name, state in map(str.split, lines)}


def running_workers(slurm):
    listed = jobs(slurm).items()
    return [job for job, (name, state) in listed if name.endswith("worker") and state == "RUNNING"]


def state(slurm, out):
    return json.loads(slurm.run("gwfm", "status", out, "--json"))["state"]


def await_empty_queue(slurm):
    wait_for(lambda: not jobs(slurm), pause=0.5)


def test_the_example_config_completes_a_run_and_replaces_a_cancelled_worker_job(
    slurm, study, expected, tmp_path
):
    example = tomllib.loads((ROOT / "configs" / "slurm.toml").read_text())["cluster"]
    out = tmp_path / 'it\'s 100%j "$HOME" #1'
    config = write_config(tmp_path / "run.toml", **study, out=out, cluster=example)
    assert "Submitted as Slurm job" in slurm.run("gwfm", "submit", config)
    (first,) = wait_for(lambda: running_workers(slurm))
    commands = slurm.run("scontrol", "write", "batch_script", first, "-")
    slurm.run("scancel", first)
    await_empty_queue(slurm)

    assert state(slurm, out) == "complete", (out / "run.log").read_text()
    assert_identical_tables(out, expected.out)
    assert "tls://" in commands and "PRIVATE KEY" not in commands
    logs = {path.name: path.read_text() for path in (out / "logs").iterdir()}
    assert "3 loci" in next(text for name, text in logs.items() if name.startswith("driver"))
    assert any("Registered to" in logs[name] for name in logs.keys() - {f"worker-{first}.log"})
    assert not any(b"PRIVATE KEY" in p.read_bytes() for p in out.rglob("*") if p.is_file())


def test_a_queued_job_is_shown_and_cancelled(slurm, study, tmp_path):
    cluster = {"slurm": {"partition": "closed"}}
    config = write_config(tmp_path / "run.toml", **study, out=tmp_path, cluster=cluster)
    slurm.run("gwfm", "submit", config)
    assert state(slurm, tmp_path) == "queued"
    assert "already has a job" in slurm.run("gwfm", "submit", config, fails=True)
    assert "cancelled" in slurm.run("gwfm", "cancel", tmp_path)
    assert jobs(slurm) == {}


def test_a_running_job_admits_no_stranger_and_is_cancelled_with_its_workers(slurm, study, tmp_path):
    # The driver leaves three cores, so this worker job waits, and the run with it.
    cluster = {"slurm": {"cores": 4}}
    config = write_config(tmp_path / "run.toml", **study, out=tmp_path, cluster=cluster)
    slurm.run("gwfm", "submit", config)
    wait_for(lambda: len(jobs(slurm)) == 2, pause=0.5)
    log = tmp_path / "run.log"
    address = wait_for(lambda: re.search(r"tls://(\S+):(\d+)", log.read_text()))
    assert not slurm.admits_strangers(*address.groups())
    assert state(slurm, tmp_path) == "running"
    assert "cancelled" in slurm.run("gwfm", "cancel", tmp_path)
    await_empty_queue(slurm)


def test_what_slurm_refuses_and_workers_that_cannot_start_are_named(slurm, study, tmp_path):
    config = tmp_path / "run.toml"
    write_config(config, **study, out=tmp_path, cluster={"slurm": {"partition": "absent"}})
    assert "partition" in slurm.run("gwfm", "submit", config, fails=True)
    write_config(config, **study, out=tmp_path, cluster={"slurm": {"setup": "false"}})
    assert "keep ending before" in slurm.run("gwfm", "run", "--config", config, fails=True)
    assert status(tmp_path).state == "failed"
    await_empty_queue(slurm)
