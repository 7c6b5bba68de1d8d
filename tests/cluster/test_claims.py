import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest

from gwfm import InputError
from gwfm.config.cluster import ClusterSettings
from gwfm.pipeline.core.execution import execute
from gwfm.pipeline.core.heartbeat import Heartbeat, Stopped
from gwfm.pipeline.jobs.status import status
from gwfm.store.runs import claims
from gwfm.store.runs.claims import Beat, Claim, claim_folder, claims_on
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.processes import Process
from tests.cluster.programs import wait_for

ELSEWHERE = Process("node7", "another machine", 1)


@pytest.fixture(autouse=True)
def quick_beats(monkeypatch):
    monkeypatch.setattr(claims, "BEAT_SECONDS", 0.05)


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    root = tmp_path if request.param == "disk" else request.getfixturevalue("bucket")
    return RunFolder(f"{root}/run")


def leave_claim(folder, process, age=0):
    claim = Claim(folder.control / "claims" / "left")
    claim.folder.write_json("beat.json", asdict(Beat(process, time.time() - age)))
    return claim


def test_of_runs_that_race_exactly_one_gets_the_folder(folder):
    racers = 4
    start, all_tried = threading.Barrier(racers), threading.Barrier(racers)

    def race(_):
        start.wait()
        try:
            with Heartbeat(folder, lambda: None):
                all_tried.wait()
                return "held"
        except InputError as error:
            all_tried.wait()
            return "refused" if "in use by another run" in str(error) else error

    with ThreadPoolExecutor(racers) as pool:
        assert sorted(pool.map(race, range(racers))) == ["held", *["refused"] * (racers - 1)]
    assert claims_on(folder) == {}


def test_the_claim_of_a_dead_process_needs_no_wait(folder, monkeypatch):
    monkeypatch.setattr(claims, "LAPSE_SECONDS", float("inf"))
    with subprocess.Popen([sys.executable, "-c", ""]) as child:
        leave_claim(folder, Process.here(child.pid))
        own = claim_folder(folder)
    assert list(claims_on(folder)) == [own]


def test_a_silent_claim_from_another_machine_lapses(folder):
    left = leave_claim(folder, ELSEWHERE, age=claims.LAPSE_SECONDS)
    own = claim_folder(folder)
    assert list(claims_on(folder)) == [own]
    assert left.stop_asked() == "superseded"


def test_a_live_claim_holds_even_if_its_clock_is_far_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "BEAT_SECONDS", 100)
    folder = RunFolder(str(tmp_path))
    leave_claim(folder, ELSEWHERE, age=3600)
    with ThreadPoolExecutor() as pool:
        attempt = pool.submit(claim_folder, folder)
        wait_for(lambda: leave_claim(folder, ELSEWHERE, age=3600) and attempt.done())
    with pytest.raises(InputError, match="process 1 on node7"):
        attempt.result()


def test_a_run_that_wakes_to_find_its_folder_taken_writes_nothing_more(tmp_path):
    with (
        pytest.raises(Stopped, match="took over"),
        execute("run", str(tmp_path), [], ClusterSettings()) as execution,
    ):
        execution.begin({}, {})
        before = (tmp_path / "run.json").read_bytes()
        (claim,) = claims_on(execution.folder)
        claim.ask_to_stop("superseded")
        wait_for(lambda: execution.stages.progress("Waiting", 0, 1))
    assert (tmp_path / "run.json").read_bytes() == before


@pytest.mark.parametrize(("age", "state"), [(0, "running"), (3600, "killed")])
def test_status_judges_a_run_on_another_machine_by_its_heartbeat(folder, age, state):
    folder.write_record({"command": "run", "state": "running"})
    leave_claim(folder, ELSEWHERE, age)
    assert status(folder.url).state == state


def test_only_our_own_leftovers_are_swept(tmp_path):
    ours = f".{'0' * 32}.partial"
    names = [ours, f"work/loci/{ours}", "work/.notes.partial", f"other-run/work/{ours}"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    RunFolder(str(tmp_path)).remove_unfinished(["work"])
    assert [(tmp_path / name).exists() for name in names] == [False, False, True, True]
