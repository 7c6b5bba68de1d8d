"""A user's own scheduler, with TLS."""

import time
from contextlib import closing

import pytest
from threadpoolctl import threadpool_limits

import gwfm
from gwfm.cluster.tasks import Terms, perform, versions
from gwfm.cluster.tls import RunKeys
from gwfm.config.cluster import ClusterSettings
from gwfm.pipeline.core.execution import execute
from tests.cluster.programs import Programs, unused_port, wait_for
from tests.cluster.results import assert_identical_tables


def write_keys(folder):
    keys = RunKeys.generate()
    (folder / "cert.pem").write_text(keys.cert)
    (folder / "key.pem").write_text(keys.key)
    return {"ca_file": folder / "cert.pem", "cert": folder / "cert.pem", "key": folder / "key.pem"}


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with closing(Programs(tmp_path_factory.mktemp("tls"))) as programs:
        tls = write_keys(programs.folder)
        options = [f"--tls-{name.replace('_', '-')}={path}" for name, path in tls.items()]
        scheduler = programs.scheduler(*options)
        scheduler.options = [*options, "--no-nanny"]
        scheduler.settings = {"scheduler": scheduler.address, "tls": tls}
        yield scheduler


def test_run_and_graph_give_their_local_results(scheduler, study, expected, programs, tmp_path):
    programs.worker(scheduler, *scheduler.options)
    gwfm.run(**study, out=tmp_path / "run", cluster=scheduler.settings)
    assert_identical_tables(tmp_path / "run", expected.out)
    for name, cluster in (("here", {}), ("there", scheduler.settings)):
        gwfm.graph(**study, outcome="one", sweeps=2, out=tmp_path / name, cluster=cluster)
    here, there = ((tmp_path / name / "associations.tsv").read_text() for name in ("here", "there"))
    assert here == there and "true" in here


def test_a_worker_of_another_version_is_named(scheduler, study, programs, tmp_path):
    options = [*scheduler.options, "--preload=tests.cluster.faults"]
    programs.worker(scheduler, *options, env={"CLAIM_VERSION": "0.0.1"})
    with pytest.raises(gwfm.GwfmError, match=rf"has gwfm 0\.0\.1 \(here {gwfm.__version__}\)"):
        gwfm.run(**study, out=tmp_path, cluster=scheduler.settings)


def test_a_run_waits_for_the_tasks_that_an_earlier_one_left(scheduler, programs, tmp_path):
    programs.worker(scheduler, *scheduler.options, "--nthreads=2")
    cluster, out = ClusterSettings(**scheduler.settings), str(tmp_path / "out")
    began, ended = tmp_path / "began", tmp_path / "ended"

    def slow():
        began.touch()
        time.sleep(3)
        ended.touch()

    def interrupt():
        wait_for(began.exists)
        raise RuntimeError("interrupted")

    with (
        pytest.raises(RuntimeError, match="interrupted"),
        execute("run", out, [], cluster) as first,
    ):
        first.begin({}, {})
        first.stages.run("Import", [slow, interrupt])
    with execute("run", out, [], cluster) as second:
        second.begin({}, {})
        assert second.stages.run("Import", [ended.exists]) == [True]


def test_a_worker_that_cannot_see_the_folder_says_so(tmp_path):
    terms = Terms("another process's run", str(tmp_path / "absent"), tuple(versions().items()))
    with threadpool_limits(), pytest.raises(gwfm.GwfmError, match=r"cannot see .*absent"):
        perform(terms, b"", 1)


def test_missing_or_wrong_keys_are_named(scheduler, study, tmp_path):
    absent = {"ca_file": tmp_path / "absent.pem", "cert": tmp_path / "absent.pem"}
    for number, (tls, message) in enumerate(
        [(None, "needs keys"), (absent, "absent.pem"), (write_keys(tmp_path), "has its keys")]
    ):
        cluster = {"scheduler": scheduler.address, "tls": tls, "timeout": 1}
        with pytest.raises(gwfm.InputError, match=message):
            gwfm.run(**study, out=tmp_path / str(number), cluster=cluster)


def test_an_address_with_no_scheduler_is_named(study, tmp_path):
    address = f"127.0.0.1:{unused_port()}"
    with pytest.raises(gwfm.InputError, match=f"No Dask scheduler accepts us at {address}"):
        gwfm.run(**study, out=tmp_path, cluster={"scheduler": address, "timeout": 1})
