import errno
import json
import os

import fsspec
import pytest
from gcp_storage_emulator.server import create_server

import gwfm
from gwfm.pipeline.jobs.status import status
from gwfm.store.folder import Folder
from gwfm.store.object_storage import StorageError
from tests.cluster.conftest import CREDENTIALS
from tests.cluster.programs import unused_port, wait_for, write_config
from tests.cluster.results import assert_identical_tables
from tests.panels import flags

pytestmark = pytest.mark.slow

MOUSE = {
    "genotypes": "hs.bed",
    "phenotypes": "hs.pheno.tsv",
    "covariates": "hs.covar.tsv",
    "genes": "genes.GRCm38.bed.gz",
}
SECRETS = [CREDENTIALS[name].encode() for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")]
# A scheduler preload script that keeps every task as it arrived.
RECORD_TASKS = """
from distributed import SchedulerPlugin
from distributed.protocol.pickle import dumps

class Recorder(SchedulerPlugin):
    def update_graph(self, scheduler, *, tasks, **_):
        with open("tasks.bin", "ab") as record:
            for key in tasks:
                record.write(dumps(scheduler.tasks[key].run_spec))

def dask_setup(scheduler):
    scheduler.add_plugin(Recorder())
"""


def test_mice_on_s3_and_two_workers_give_the_local_tables(data, bucket, programs, cli, tmp_path):
    s3 = fsspec.filesystem("s3")
    for name in [*MOUSE.values(), "hs.bim", "hs.fam"]:
        s3.put_file(str(data / "mouse_hs" / name), f"{bucket}/mice/{name}")
    (tmp_path / "recorder.py").write_text(RECORD_TASKS)
    scheduler = programs.scheduler(f"--preload={tmp_path / 'recorder.py'}")
    workers = [programs.worker(scheduler, "--no-nanny") for _ in range(2)]
    local = {key: data / "mouse_hs" / name for key, name in MOUSE.items()}
    expected = gwfm.run(**local, covariate="sex", out=tmp_path / "local", report=False)
    wait_for(lambda: all("Registered to" in worker.output() for worker in workers))

    remote = {key: f"{bucket}/mice/{name}" for key, name in MOUSE.items()}
    out = f"{bucket}/results"
    settings = {**remote, "covariate": "sex", "out": out, "scheduler": scheduler.address}
    shown = cli("run", *flags(settings), cwd=programs.folder)

    assert len(expected.traits) == 21 and "Apoa2" in set(expected.genes["gene"])
    assert_identical_tables(out, expected.out)
    found = status(out)
    assert (found.state, found.loci_done) == ("complete", len(expected.loci))
    tasks = (programs.folder / "tasks.bin").read_bytes()
    # One block of these genotypes, or their kinship matrix, would be over 10 MB.
    assert out.encode() in tasks and len(tasks) < 500_000
    texts = [tasks, shown.stdout.encode(), shown.stderr.encode()]
    texts += [program.output().encode() for program in (scheduler, *workers)]
    texts += [Folder(out).read_bytes(name) for name in ("run.json", "run.log")]
    assert not [secret for secret in SECRETS for text in texts if secret in text]


@pytest.fixture
def gcs_bucket(monkeypatch):
    port = unused_port()
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    # Without these, gcsfs would ask Google for the bucket's kind and for credentials.
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("FSSPEC_GS_TOKEN", "anon")
    with create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket"):
        yield "gs://bucket"


def test_a_run_in_gcs_gives_the_local_tables(study, expected, gcs_bucket, cli, tmp_path):
    store = f"{gcs_bucket}/genotypes"
    cli("import", study["genotypes"], "--out", store)
    settings = {**study, "genotypes": store, "out": f"{gcs_bucket}/results"}
    cli("run", "--config", write_config(tmp_path / "run.toml", **settings))
    cli("merge", settings["out"], "--out", tmp_path / "copy")
    assert_identical_tables(tmp_path / "copy", expected.out)


def test_a_failed_write_publishes_nothing(bucket):
    with pytest.raises(ZeroDivisionError), Folder(bucket).writer("genes.tsv") as handle:
        handle.write(b"half")
        handle.write(1 / 0)
    assert Folder(bucket).names() == []


def test_a_name_is_not_taken_for_a_pattern(bucket):
    for name in ("run[1]", "run1"):
        (Folder(bucket) / name / "work").write_bytes("a", b"")
    (Folder(bucket) / "run[1]").remove("work")
    assert Folder(bucket).names() == ["run1"]


def test_a_missing_bucket_is_named(bucket, study):
    with pytest.raises(StorageError, match=r"s3://absent/.*does not exist.*bucket's name"):
        gwfm.run(**study, out="s3://absent/results")


def test_missing_credentials_are_named(bucket, study, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    with pytest.raises(StorageError, match=r"locate credentials.*AWS_ACCESS_KEY_ID"):
        gwfm.run(**study, out=f"{bucket}/results")


def test_a_server_that_is_down_is_named(storage_environment, monkeypatch):
    storage_environment(unused_port())
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with pytest.raises(StorageError, match=r"Could not connect.*AWS_ENDPOINT_URL"):
        status("s3://bucket/results")


def test_credentials_in_a_url_are_refused_and_not_repeated(bucket, study):
    with pytest.raises(gwfm.InputError, match="Put them in the environment") as refusal:
        gwfm.run(**study, out="s3://someone:hunter/2@bucket/results")
    assert "hunter" not in str(refusal.value)


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path):
    with (
        pytest.raises(gwfm.GwfmError, match=r"genes\.tsv cannot be written: No space.*Make room"),
        Folder(str(tmp_path)).writer("genes.tsv"),
    ):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert list(tmp_path.iterdir()) == []


def test_damaged_objects_are_named_and_made_again(study, expected, bucket):
    out, s3 = f"{bucket}/results", fsspec.filesystem("s3", use_listings_cache=False)
    gwfm.run(**study, out=out)
    for pattern in ("work/fits/*.npz", "work/loci/*", "genes.tsv"):
        path = s3.glob(f"{out}/{pattern}")[0]
        s3.pipe_file(path, bytes(s3.size(path)))
    with pytest.raises(gwfm.InputError, match="work/fits/"):
        gwfm.report(out)
    gwfm.run(**study, out=out)
    assert_identical_tables(out, expected.out)


def test_a_refusal_is_not_taken_for_absence_or_for_success(bucket, monkeypatch):
    folder, s3 = Folder(f"{bucket}/claims"), fsspec.filesystem("s3", use_listings_cache=False)
    folder.write_bytes("beat.json", b"")
    denial = {"Effect": "Deny", "Principal": "*", "Action": "s3:DeleteObject"}
    policy = {"Statement": [denial | {"Resource": f"arn:aws:s3:::{bucket[5:]}/*"}]}
    s3.call_s3("put_bucket_policy", Bucket=bucket[5:], Policy=json.dumps(policy))
    with pytest.raises(StorageError, match="cannot be removed"):
        folder.remove()

    def refuse(*_):
        raise PermissionError("Access Denied")

    monkeypatch.setattr(s3, "info", refuse)
    for ask in (folder.exists, folder.is_file):
        with pytest.raises(StorageError, match="Access Denied"):
            ask()
