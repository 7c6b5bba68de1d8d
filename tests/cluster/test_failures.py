"""Runs whose workers, driver or scheduler are killed."""

import os
import random
import signal

import pandas as pd
import psutil

import gwfm
from gwfm.pipeline.jobs.status import status
from gwfm.store.runs.claims import claims_on
from gwfm.store.runs.folder import RunFolder
from tests.cluster.programs import DEADLINE, GWFM, has_ended, wait_for, write_config
from tests.cluster.results import assert_identical_tables

FAULTS = "--preload=tests.cluster.faults"


def count_files(folder):
    return sum(len(files) for _, _, files in os.walk(folder))


def assert_same_results(out, expected):
    assert_identical_tables(out, expected.out)
    scans = (pd.read_parquet(f"{folder}/associations") for folder in (out, expected.out))
    pd.testing.assert_frame_equal(*scans)
    assert [path for path in out.rglob("*.partial") if ".gwfm" not in path.parts] == []


def test_a_worker_killed_in_each_stage_changes_nothing(study, expected, programs, tmp_path):
    killed_in = tmp_path / "killed"
    killed_in.mkdir()
    scheduler = programs.scheduler()
    for _ in range(2):
        programs.worker(scheduler, FAULTS, env={"DIE_IN_EACH_STAGE": str(killed_in)})
    gwfm.run(**study, out=tmp_path / "out", scheduler=scheduler.address)
    on_workers = set(status(tmp_path / "out").stages) - {"Merge"}
    assert {"Import", "Kinship", "Scan", "Fine-mapping"} <= on_workers
    assert len(list(killed_in.iterdir())) == len(on_workers)
    assert_same_results(tmp_path / "out", expected)


def kill_when_written(run, out, n_files):
    """A number of files written is a moment that means the same on a slow machine."""
    process = psutil.Process(run.pid)

    def is_due():
        holders = [beat.process.pid for beat in claims_on(RunFolder(str(out))).values()]
        return has_ended(process) or (run.pid in holders and count_files(out) >= n_files)

    wait_for(is_due, pause=0.002)
    workers = process.children()
    run.kill()
    assert run.wait() in (0, -signal.SIGKILL), run.output()
    wait_for(lambda: all(map(has_ended, workers)))
    return status(out).state if (out / "run.json").exists() else "killed"


def test_sigkill_at_random_moments_then_the_same_command(study, expected, programs, tmp_path):
    out, states = tmp_path / "out", []
    moments = sorted(random.Random(1).sample(range(2, count_files(expected.out) - 6), 4))
    for attempt, moment in enumerate([1, *moments]):
        cluster = {"workers": 2, "processes": attempt == 3}
        config = write_config(tmp_path / "run.toml", **study, out=out, cluster=cluster)
        run = programs.start("run", *GWFM, "run", "--config", config)
        states.append(kill_when_written(run, out, moment))
    assert states[:3] == ["killed"] * 3
    gwfm.run(config)
    assert_same_results(out, expected)


def test_a_locus_that_kills_its_worker_spares_the_rest(study, expected, programs, cli, tmp_path):
    scheduler = programs.scheduler(env={"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"})
    programs.worker(scheduler, FAULTS, env={"DIE_OF_TRAIT": "one"})
    out = tmp_path / "out"
    config = write_config(tmp_path / "run.toml", **study, out=out)
    ended = cli("run", "--config", config, "--scheduler", scheduler.address, fails=True)
    assert "1 of 3 loci have no result" in ended.stderr
    assert not (out / "genes.tsv").exists()
    shown = cli("status", out).stdout
    assert "incomplete" in shown and "2 of 3 done, 1 failed" in shown and "memory" in shown
    gwfm.run(config)
    assert_same_results(out, expected)


def test_a_lost_scheduler_ends_the_run_with_a_message(study, programs, tmp_path):
    scheduler = programs.scheduler()
    cluster = {"scheduler": scheduler.address, "timeout": 5}
    config = write_config(tmp_path / "run.toml", **study, out=tmp_path / "out", cluster=cluster)
    run = programs.start("run", *GWFM, "run", "--config", config)
    wait_for(lambda: "Import" in run.output() or run.poll() is not None)
    scheduler.kill()
    assert run.wait(DEADLINE) == 1
    assert "The Dask scheduler was lost" in run.output()
    assert "Traceback" not in run.output()
    assert status(tmp_path / "out").state == "failed"
