import json
import logging
import os
import signal
import sys
import time
from contextlib import ExitStack
from functools import partial

import psutil
import pytest

from gwfm import GwfmError
from gwfm.cluster import dispatch
from gwfm.cluster.connect import local_processes
from gwfm.config.cluster import ClusterSettings
from gwfm.pipeline.core.execution import execute
from gwfm.pipeline.jobs.status import status
from tests.cluster import faults
from tests.cluster.programs import DEADLINE, GWFM, wait_for, write_config
from tests.cluster.results import assert_identical_tables

# It has no __main__ guard, and runs inside an event loop, as a notebook's cell does.
SCRIPT = """
import asyncio, logging, os, signal, sys
import dask, scipy.linalg, threadpoolctl
import gwfm

logging.basicConfig(level=logging.INFO, format="%(name)s")

def state():
    loggers = [logging.getLogger(name) for name in ("", "gwfm")]
    return (
        dict(os.environ),
        [(logger.level, list(logger.handlers)) for logger in loggers],
        {library["num_threads"] for library in threadpoolctl.threadpool_info()},
        signal.getsignal(signal.SIGTERM),
        dask.config.get("scheduler", None),
    )

async def cell():
    before = state()
    gwfm.run(sys.argv[1])
    assert state() == before, (state(), before)

print("the script starts", flush=True)
asyncio.run(cell())
"""
# Python loads this into every process. It stops a connection or a look-up before it is made.
LOOPBACK_ONLY = """
import os, sys

def on_event(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host != "127.0.0.1":
        with open(os.environ["OUTSIDE"], "a") as log:
            print(event, host, file=log)
        raise OSError("not loopback")

sys.addaudithook(on_event)
"""


@pytest.mark.parametrize("processes", [False, True])
def test_a_plain_script_is_left_as_it_was_and_nothing_leaves_loopback(
    study, expected, programs, tmp_path, processes
):
    cluster = {"workers": 2, "processes": processes}
    config = write_config(tmp_path / "run.toml", **study, out=tmp_path / "out", cluster=cluster)
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "sitecustomize.py").write_text(LOOPBACK_ONLY)
    outside = tmp_path / "outside.txt"
    env = {"PYTHONPATH": str(tmp_path), "OUTSIDE": str(outside), "OPENBLAS_NUM_THREADS": "2"}
    script = programs.start("script", sys.executable, tmp_path / "script.py", config, env=env)
    assert script.wait(DEADLINE) == 0, script.output()
    lines = script.output().splitlines()
    assert [line for line in lines if not line.startswith("gwfm.")] == ["the script starts"]
    assert not outside.exists(), outside.read_text()
    assert_identical_tables(tmp_path / "out", expected.out)


@pytest.mark.parametrize(
    ("asked", "cores", "seconds", "processes"),
    [(None, 8, 1, 0), (None, 1, 600, 0), (None, 8, 600, 8), (None, 64, 12, 4), (False, 8, 600, 0)],
)
def test_processes_are_used_where_they_repay_their_start(asked, cores, seconds, processes):
    assert (
        local_processes(ClusterSettings(processes=asked, workers=cores), seconds, None) == processes
    )


@pytest.fixture
def stages(tmp_path):
    """On one worker process."""
    with ExitStack() as cleanup:
        cluster = ClusterSettings(workers=1, processes=True)
        execution = cleanup.enter_context(execute("run", str(tmp_path), [], cluster))
        execution.begin({}, {})
        yield execution.stages


def test_tasks_that_a_dying_worker_takes_with_it_are_not_given_up(stages):
    results, lost = stages.run_batches(
        "Doubling", faults.double_all_but_poison, [["a", "poison"], ["b"]]
    )
    assert (sorted(results), lost) == ([["aa"], ["bb"]], ["poison"])


def test_a_task_that_dask_cancels_is_tried_again(stages, monkeypatch):
    fetch, cancelled = dispatch._fetch, []

    async def cancel_the_first(future):
        if not cancelled:
            cancelled.append(future.key)
            await future.client.cancel([future], asynchronous=True)
        return await fetch(future)

    monkeypatch.setattr(dispatch, "_fetch", cancel_the_first)
    assert stages.run("Scan", [partial(abs, -1), partial(abs, -2)]) == [1, 2]
    assert cancelled


def test_a_task_that_always_kills_its_worker_ends_the_run_with_a_message(stages):
    with pytest.raises(GwfmError, match="Workers kept dying in the stage 'Scan'"):
        stages.run("Scan", [faults.die])


def test_a_workers_warnings_reach_the_runs_log(stages, caplog):
    stages.run("Talking", [partial(logging.getLogger("gwfm.io").warning, "3 variants dropped")])
    assert "3 variants dropped" in caplog.messages


@pytest.mark.parametrize(
    ("number", "processes"),
    [(signal.SIGINT, True), (signal.SIGINT, False), (signal.SIGTERM, False)],
)
def test_a_signal_ends_the_run_quietly_without_waiting_for_its_tasks(
    study, programs, tmp_path, number, processes
):
    # Every configuration of this locus would take minutes.
    endless = {"region": "1:1-9000000", "exact": True, "max_causal": 6, "trait": "two"}
    cluster = {"workers": 1, "processes": processes}
    config = write_config(tmp_path / "run.toml", **study, **endless, out=tmp_path, cluster=cluster)
    run = programs.start("run", *GWFM, "run", "--config", config)
    wait_for(lambda: "Fine-mapping" in run.output() or run.poll() is not None)
    workers = psutil.Process(run.pid).children()
    time.sleep(0.5)
    os.killpg(run.pid, number)
    assert run.wait(DEADLINE) in (128 + number, -number), run.output()
    assert run.output().splitlines()[-1].startswith("Fine-mapping")
    assert len(workers) == processes and not any(worker.is_running() for worker in workers)
    assert json.loads((tmp_path / "run.json").read_text())["state"] == "cancelled"
    found = status(tmp_path)
    assert (found.state, found.loci_done, found.n_loci) == ("cancelled", 0, 1)
