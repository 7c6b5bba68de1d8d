import os
import threading
from functools import partial

import psutil
import pytest
import threadpoolctl

from gwfm import GwfmError, InputError
from gwfm.cluster.local import local_workers
from gwfm.cluster.memory import memory_limit
from gwfm.cluster.tasks import Terms, versions
from tests.cluster import faults
from tests.cluster.programs import wait_for


@pytest.fixture(autouse=True)
def restore_blas():
    with threadpoolctl.threadpool_limits():
        yield


def results(dispatcher, tasks, at_once, terms=None):
    return dict(dispatcher.results(terms, "Stage", dict(enumerate(tasks)), at_once, False))


def test_tasks_start_in_order_and_keep_their_numbers():
    started = []

    def task(number):
        started.append(number)
        return -number

    with local_workers(4, 0, lambda: None) as dispatcher:
        found = results(dispatcher, [partial(task, number) for number in range(25)], at_once=1)
    assert started == list(range(25))
    assert found == {number: -number for number in range(25)}


def test_tasks_run_side_by_side():
    meeting = threading.Barrier(3, timeout=30)
    with local_workers(3, 0, lambda: None) as dispatcher:
        assert sorted(results(dispatcher, [meeting.wait] * 3, at_once=3).values()) == [0, 1, 2]


def test_a_failure_is_raised_and_starts_no_further_task():
    started = []
    with local_workers(1, 0, lambda: None) as dispatcher, pytest.raises(ZeroDivisionError):
        results(dispatcher, [lambda: 1 / 0, partial(started.append, 1)], at_once=1)
    assert not started


def test_stopping_waits_for_no_task_and_starts_no_other():
    running, release, started = threading.Event(), threading.Event(), []

    def check():
        if running.is_set():
            raise KeyboardInterrupt

    def slow():
        running.set()
        release.wait(30)

    with local_workers(1, 0, check) as dispatcher:
        with pytest.raises(KeyboardInterrupt):
            results(dispatcher, [slow, partial(started.append, 1)], at_once=1)
        schedulers = [each for each in threading.enumerate() if each.name == "gwfm-scheduler"]
        release.set()
        for scheduler in schedulers:
            scheduler.join(30)
    assert schedulers and not started


@pytest.fixture
def on_processes(tmp_path):
    (tmp_path / "run.json").touch()
    terms = Terms("run", str(tmp_path), tuple(versions().items()))
    with local_workers(2, 2, lambda: None) as dispatcher:
        yield dispatcher, partial(results, dispatcher, at_once=2, terms=terms)


def test_a_process_outlives_its_tasks_errors_and_prints(on_processes):
    _, run = on_processes
    first = run([os.getpid])
    with pytest.raises(InputError, match="bad file"):
        run([partial(faults.fail, InputError, "bad file")])
    with pytest.raises(RuntimeError, match="TwoPartError"):
        run([partial(faults.fail, faults.TwoPartError, "one", "two")])
    assert run([partial(os.write, 1, b"chatter")]) == {0: 7}
    assert run([os.getpid]) == first != {0: os.getpid()}


def test_a_task_gets_a_second_process_and_no_third(on_processes, tmp_path):
    _, run = on_processes
    assert run([faults.die, partial(faults.die_once, tmp_path / "died")]) == {1: None}


def test_a_process_that_died_while_idle_is_replaced(on_processes):
    _, run = on_processes
    (first,) = run([os.getpid]).values()
    psutil.Process(first).kill()
    assert run([os.getpid])[0] != first


def test_spare_cores_prepare_each_process_once(on_processes, tmp_path):
    dispatcher, run = on_processes
    for _ in range(3):
        dispatcher.use_spare_cores(0, partial(faults.sign, tmp_path / "signed"))
        run([os.getpid] * 4)
    wait_for(lambda: len(set((tmp_path / "signed").read_text().split())) == 2)
    assert len((tmp_path / "signed").read_text().split()) == 2


def test_what_a_site_prints_at_start_up_is_passed_over(on_processes, tmp_path, monkeypatch):
    _, run = on_processes
    (tmp_path / "sitecustomize.py").write_text("print('Welcome', end='', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    assert run([partial(abs, -1)]) == {0: 1}


def test_a_process_that_cannot_start_is_explained(on_processes, tmp_path, monkeypatch):
    _, run = on_processes
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['gwfm.collector'] = None")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(GwfmError, match=r"gwfm\.collector.*processes = false"):
        run([os.getpid])


def test_the_memory_limit_is_no_less_than_dasks():
    from distributed.system import MEMORY_LIMIT

    # Dask also counts the cgroups' soft limits.
    assert MEMORY_LIMIT <= memory_limit() <= psutil.virtual_memory().total
