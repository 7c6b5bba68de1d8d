import os
import threading
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager
from functools import partial

import psutil
import pytest
from distributed import Client, LocalCluster

from gwfm import GwfmError, InputError
from gwfm.config.cluster import ClusterSettings
from gwfm.pipeline.core.stages import Stages
from tests.cluster import faults

STARTED = []
RUNNING, RELEASE = threading.Event(), threading.Event()
MEETING = threading.Barrier(3, timeout=30)


def start(number):
    STARTED.append(number)
    return -number


def meet():
    return MEETING.wait()


def dawdle():
    RUNNING.set()
    RELEASE.wait(30)


@pytest.fixture
def local(tmp_path):
    (tmp_path / "run.json").touch()
    STARTED.clear()

    @contextmanager
    def stages(check=lambda: None, **settings):
        with ExitStack() as cleanup:
            yield Stages(
                ClusterSettings(**settings), str(tmp_path), lambda *_: None, check, cleanup
            )

    return stages


def listening():
    processes = [psutil.Process(), *psutil.Process().children()]
    sockets = (each for process in processes for each in process.net_connections())
    return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}


def test_tasks_start_in_order_and_keep_their_numbers(local):
    with local(workers=4) as stages:
        stages.tasks_at_once = 1
        found = stages.run("Stage", [partial(start, number) for number in range(25)])
    assert list(range(25)) == STARTED
    assert found == [-number for number in range(25)]


def test_threads_are_a_local_cluster_with_no_port(local):
    before = listening()
    with local(workers=3) as stages:
        assert sorted(stages.run("Stage", [meet] * 3)) == [0, 1, 2]
        assert isinstance(stages._dispatcher.connection.client.cluster, LocalCluster)
        assert listening() <= before


def test_a_failure_is_raised(local):
    with local(workers=1) as stages, pytest.raises(InputError, match="bad file"):
        stages.run("Stage", [partial(faults.fail, InputError, "bad file")])


def test_stopping_waits_for_no_task_and_starts_no_other(local):
    def check():
        if RUNNING.is_set():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), local(check, workers=1) as stages:
        stages.run("Stage", [dawdle, partial(start, 1)])
    assert any("Dask-Default" in thread.name for thread in threading.enumerate())
    RELEASE.set()
    assert not STARTED


def test_much_python_moves_a_run_from_threads_to_processes(local):
    with local(workers=2) as stages:
        assert stages.run("Stage", [os.getpid]) == [os.getpid()]
        stages.expect(60)
        (worker,) = stages.run("Stage", [os.getpid])
        assert worker != os.getpid()
    assert not psutil.pid_exists(worker)


def test_processes_admit_nobody_without_the_runs_keys(local):
    before = listening()
    with local(workers=1, processes=True) as stages:
        stages.run("Stage", [os.getpid])
        ports = listening() - before
        assert len(ports) == 2
        for host, port in ports:
            assert host == "127.0.0.1"
            with pytest.raises(OSError, match=r"Timed out|closed"):
                Client(f"tcp://{host}:{port}", timeout=0.5, set_as_default=False)


def test_a_process_outlives_errors_and_prints_and_is_replaced_if_it_dies(local, tmp_path):
    with local(workers=1, processes=True) as stages:
        first = stages.run("Stage", [os.getpid])
        with pytest.raises(InputError, match="bad file"):
            stages.run("Stage", [partial(faults.fail, InputError, "bad file")])
        assert stages.run("Stage", [partial(os.write, 1, b"chatter")]) == [7]
        assert stages.run("Stage", [os.getpid]) == first
        psutil.Process(first[0]).kill()
        assert stages.run("Stage", [os.getpid]) != first
        assert stages.run("Stage", [partial(faults.die_once, tmp_path / "died")]) == [None]


def test_a_process_that_cannot_start_is_explained(local, tmp_path, monkeypatch):
    broken = "import sys; sys.modules['distributed.worker'] = None"
    (tmp_path / "sitecustomize.py").write_text(broken)
    monkeypatch.syspath_prepend(tmp_path)
    expected = pytest.raises(GwfmError, match=r"distributed\.worker.*processes = false")
    with local(workers=1, processes=True) as stages, expected:
        stages.run("Stage", [os.getpid])


def test_the_dashboard_shows_the_run_and_offers_no_way_in(local, caplog):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with local(workers=1, dashboard=True) as stages:
        stages.run("Stage", [os.getpid])
        link = next(line for line in caplog.messages if "dashboard" in line).split()[-1]
        assert link.startswith("http://127.0.0.1:")
        assert b"Dask" in opener.open(link).read()
        with pytest.raises(urllib.error.HTTPError, match="404"):
            opener.open(link.replace("status", "api/v1/get_workers"))
