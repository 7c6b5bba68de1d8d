"""`gwfm submit` against a real API server and Dask operator, with the data on S3."""

import json
import os
import signal
import tomllib
from contextlib import closing

import pytest

from tests.cluster.conftest import CREDENTIALS
from tests.cluster.control_plane import ControlPlane
from tests.cluster.programs import DEADLINE, ROOT, wait_for, write_config
from tests.cluster.results import assert_identical_tables
from tests.cluster.sandbox import Sandbox

pytestmark = pytest.mark.kubernetes

ENDPOINT = {"AWS_ENDPOINT_URL": "http://127.0.0.1:9000"}
KINDS = "jobs,daskclusters,daskautoscalers,daskworkergroups,deployments,services,pods"
UPLOAD = """
import s3fs, sys
s3 = s3fs.S3FileSystem()
s3.mkdir("my-bucket")
s3.put(sys.argv[1] + "/", "my-bucket/study", recursive=True)
"""
DOWNLOAD = "import s3fs, sys; s3fs.S3FileSystem().get(sys.argv[1] + '/*.tsv', sys.argv[2] + '/')"


@pytest.fixture(scope="module")
def kube(study, tmp_path_factory):
    """Set up as docs/clusters.md says."""
    with closing(Sandbox(tmp_path_factory.mktemp("kubernetes"))) as box:
        box.environment["AWS_EC2_METADATA_DISABLED"] = "true"
        storage = box.start("s3", "moto_server", "--host=127.0.0.1", "--port=9000")
        kube = ControlPlane(box)
        kube.kubectl("apply", "--kustomize", ROOT / "deploy" / "kubernetes")
        kube.kubectl("create", "rolebinding", "me", "--role=gwfm-submitter", "--user=submitter")
        literals = (f"--from-literal={name}={value}" for name, value in CREDENTIALS.items())
        kube.kubectl("create", "secret", "generic", "bucket-credentials", *literals)
        wait_for(lambda: "Running on" in storage.output())
        as_user(kube, "python", "-c", UPLOAD, study["genes"].parent)
        yield kube


def as_user(kube, *command, **options):
    """Pods do not inherit these variables: they have only what their manifests give them."""
    return kube.box.run(*command, env=CREDENTIALS | ENDPOINT, **options)


def status(kube, out):
    return json.loads(as_user(kube, "gwfm", "status", out, "--json"))


def state(kube, out):
    return status(kube, out)["state"]


@pytest.fixture
def configure(study, tmp_path):
    def write(out, **changes):
        cluster = tomllib.loads((ROOT / "configs" / "kubernetes.toml").read_text())["cluster"]
        cluster["kubernetes"] |= {"env": ENDPOINT, **changes}
        files = {
            key: f"s3://my-bucket/study/{study[key].name}"
            for key in ("genotypes", "phenotypes", "genes")
        }
        return write_config(tmp_path / "run.toml", **study | files, out=out, cluster=cluster)

    return write


def only_pod(kube, component):
    """The one that has not ended."""

    def live():
        return [pod for pod in kube.pods(component) if pod["status"]["phase"] != "Failed"]

    (pod,) = wait_for(live, pause=0.5)
    return pod


def await_no_cluster(kube):
    wait_for(lambda: not kube.get("daskclusters,daskautoscalers,deployments,services"), pause=0.5)
    wait_for(lambda: not kube.pods("scheduler") + kube.pods("worker"), pause=0.5)


def test_a_job_gets_its_pods_as_set_and_is_cancelled(kube, configure):
    out, spot = "s3://my-bucket/cancelled", {"key": "spot", "operator": "Exists"}
    config = configure(
        out,
        min_workers=2,
        node_selector={"pool": "steady"},
        worker_node_selector={"pool": "spot"},
        worker_tolerations=[spot],
        annotations={"example.org/note": "a: $(b)"},
        ephemeral_storage="2GiB",
        scheduler_memory="3GiB",
        max_hours=2,
    )
    assert "Submitted as Job" in as_user(kube, "gwfm", "submit", config)
    # The namespace enforces the restricted Pod Security Standard, so these pods meet it.
    wait_for(lambda: len(kube.get("pods")) == 4, pause=0.5)
    for pod in kube.get("pods"):
        component, spec = pod["metadata"]["labels"]["dask.org/component"], pod["spec"]
        assert pod["metadata"]["annotations"]["example.org/note"] == "a: $(b)"
        assert spec["nodeSelector"] == {"pool": "spot" if component == "worker" else "steady"}
        assert (spot in spec["tolerations"]) == (component == "worker")
        needed = ("memory", "3Gi") if component == "scheduler" else ("ephemeral-storage", "2Gi")
        assert needed in spec["containers"][0]["resources"]["requests"].items()
    assert kube.get("jobs")[0]["spec"]["activeDeadlineSeconds"] == 7200
    assert state(kube, out) == "queued"
    assert "cancelled" in as_user(kube, "gwfm", "cancel", out)
    wait_for(lambda: not kube.get(KINDS), pause=0.5)
    assert not kube.get("secrets,configmaps,networkpolicies", "-l=app.kubernetes.io/name=gwfm")


def test_an_evicted_runner_resumes_over_ipv6_to_the_local_result(
    kube, configure, expected, tmp_path
):
    out = "s3://my-bucket/results"
    profile = "[default]\n" + "".join(f"{k.lower()}={v}\n" for k, v in CREDENTIALS.items())
    kube.kubectl("create", "secret", "generic", "profile", f"--from-literal=keys={profile}")
    config = configure(
        out,
        secrets=[],
        secret_files={"/run/profile": "profile"},
        env=ENDPOINT | {"AWS_SHARED_CREDENTIALS_FILE": "/run/profile/keys"},
        retries=0,
    )
    as_user(kube, "gwfm", "submit", config)
    runner_pod, scheduler_pod = only_pod(kube, "runner"), only_pod(kube, "scheduler")
    check_policy_and_secrets(kube)
    scheduler, runner = kube.run_pod(scheduler_pod, ipv6=True), kube.run_pod(runner_pod)
    janitor = kube.run_pod(scheduler_pod, container=1)
    kube.set_status(runner_pod, phase="Running")
    wait_for(lambda: "Import" in runner.output() or runner.poll() is not None)
    worker_pod = only_pod(kube, "worker")
    unplaced = {"type": "PodScheduled", "status": "False", "message": "Insufficient memory"}
    kube.set_status(worker_pod, conditions=[unplaced])
    found = status(kube, out)
    assert found["state"] == "running", runner.output()
    assert found["trouble"] == "A worker has no node (Insufficient memory)."
    assert not kube.box.admits_strangers(scheduler.address, 8786)

    kube.evict(runner_pod)
    os.killpg(runner.pid, signal.SIGTERM)
    wait_for(lambda: state(kube, out) == "queued")
    kube.end_pod(runner_pod, 143)
    runner_pod = only_pod(kube, "runner")
    assert "already has a job" in as_user(kube, "gwfm", "submit", config, fails=True)
    runner = kube.run_pod(runner_pod)
    kube.run_pod(worker_pod, ipv6=True)
    assert runner.wait(DEADLINE) == 0, runner.output()
    assert state(kube, out) == "complete"
    as_user(kube, "python", "-c", DOWNLOAD, out, tmp_path)
    assert_identical_tables(tmp_path, expected.out)

    check_operator_scales_down(kube, scheduler_pod)
    kube.end_pod(runner_pod, 0, "Completed")
    await_no_cluster(kube)
    assert kube.get("jobs") and janitor.output() == ""
    os.killpg(janitor.pid, signal.SIGKILL)
    as_user(kube, "gwfm", "cancel", out)


def test_a_runner_that_cannot_start_or_keeps_dying_is_explained_and_then_expires(kube, configure):
    out = "s3://my-bucket/doomed"
    as_user(kube, "gwfm", "submit", configure(out, retries=0))
    runner_pod = only_pod(kube, "runner")
    janitor = kube.run_pod(only_pod(kube, "scheduler"), container=1)
    waiting = {"reason": "ImagePullBackOff", "message": "not found"}
    kube.set_container_state(runner_pod, "Pending", waiting=waiting)
    shown = as_user(kube, "gwfm", "status", out)
    assert "queued" in shown and "The runner cannot start: ImagePullBackOff (not found)." in shown
    kube.end_pod(runner_pod, 137, "OOMKilled")
    await_no_cluster(kube)
    os.killpg(janitor.pid, signal.SIGKILL)
    found = status(kube, out)
    assert found["state"] == "failed" and "The runner ran out of memory" in found["trouble"]
    (job,) = kube.get("jobs")
    assert job["spec"]["ttlSecondsAfterFinished"] == 72 * 3600
    sooner = ["--type=merge", "--patch", '{"spec": {"ttlSecondsAfterFinished": 0}}']
    kube.kubectl("patch", "job", job["metadata"]["name"], *sooner)
    wait_for(lambda: not kube.get("jobs,pods,configmaps"), pause=0.5)
    assert "The job is gone" in status(kube, out)["trouble"]


def check_policy_and_secrets(kube):
    (policy,) = kube.get("networkpolicies", "--selector=app.kubernetes.io/name=gwfm")
    selected = policy["spec"]["podSelector"]["matchLabels"].items()
    assert all(selected <= pod["metadata"]["labels"].items() for pod in kube.get("pods"))
    readable = json.dumps(kube.get(f"{KINDS},configmaps"))
    assert CREDENTIALS["AWS_SECRET_ACCESS_KEY"] not in readable and "PRIVATE KEY" not in readable


def check_operator_scales_down(kube, scheduler_pod):
    """It can do so only by asking the scheduler, for which it has no keys."""

    def replicas():
        (group,) = kube.get("daskworkergroups")
        return group["spec"]["worker"]["replicas"]

    (group,) = kube.get("daskworkergroups")
    kube.kubectl("scale", "daskworkergroup", group["metadata"]["name"], "--replicas=2")
    ready = [{"type": kind, "status": "True"} for kind in ("Ready", "ContainersReady")]
    kube.set_status(scheduler_pod, phase="Running", conditions=ready)
    wait_for(lambda: replicas() == 1, pause=0.5)


def test_what_the_settings_name_must_exist(kube, configure):
    for changes, message in [
        ({"service_account": "absent"}, "no service account absent"),
        ({"secrets": ["bucket-credentials", "absent"]}, "no Secret absent"),
        ({"volumes": {"/data": "absent"}}, "no volume claim absent"),
        ({"namespace": "default"}, "gwfm-submitter"),
    ]:
        config = configure("s3://my-bucket/refused", **changes)
        assert message in as_user(kube, "gwfm", "submit", config, fails=True)
