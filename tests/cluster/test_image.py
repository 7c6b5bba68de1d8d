"""deploy/Dockerfile, built without a container engine or an image registry."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.cluster.programs import ROOT

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def call(*command):
    # These would point the image's pip at files of this machine.
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    done = subprocess.run(
        list(map(str, command)), env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


@pytest.fixture
def buildah(tmp_path):
    storage = [f"--root={tmp_path}/images", f"--runroot={tmp_path}/run"]
    yield lambda *arguments: call("buildah", *storage, *arguments).strip()
    call("buildah", *storage, "rm", "--all")
    shutil.rmtree(tmp_path)


def make_base(buildah, folder):
    """Debian with this Python, in place of the Python image. It trusts what this host does."""
    packages = "--include=ca-certificates,libstdc++6,passwd"
    call("mmdebstrap", "--variant=essential", packages, "bookworm", folder)
    shutil.copy(CERTIFICATES, f"{folder}{CERTIFICATES}")
    shutil.copytree(sys.base_prefix, folder / "opt/python", symlinks=True)
    container = buildah("from", "scratch")
    buildah("add", "--quiet", container, folder, "/")
    variables = [f"{name}={CERTIFICATES}" for name in ("SSL_CERT_FILE", "PIP_CERT")]
    variables.append("PATH=/opt/python/bin:/usr/sbin:/usr/bin:/sbin:/bin")
    buildah("config", *(f"--env={variable}" for variable in variables), container)
    buildah("commit", "--quiet", "--rm", container, "base")


@pytest.mark.kubernetes
@pytest.mark.image
def test_the_image_runs_the_demo_as_an_ordinary_user_without_compiling(buildah, tmp_path):
    make_base(buildah, tmp_path / "debian")
    arguments = ["--build-arg=BASE=localhost/base"]
    arguments += [] if platform.machine() == "x86_64" else ["--build-arg=CPU=generic"]
    recipe = ["--file", ROOT / "deploy" / "Dockerfile", "--tag=gwfm", *arguments, ROOT]
    buildah("build", "--isolation=chroot", "--pull-never", *recipe)
    inside = ["run", "--isolation=chroot", buildah("from", "--pull-never", "gwfm"), "--"]
    assert buildah(*inside, "id", "--user") == "10001"
    shown = buildah(*inside, "gwfm", "demo", "--out", "demo")
    assert "/data/demo/genes.tsv" in shown and "Compiling" not in shown
    assert "scheduler" in buildah(*inside, "dask", "--help")


def test_the_constraints_pin_every_dependency_and_name_no_address():
    lines = (ROOT / "deploy" / "constraints.txt").read_text().splitlines()[1:]
    pins = dict(re.fullmatch(r"([\w.-]+)==([\w.]+)", line).groups() for line in lines)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for needed in map(Requirement, [*project["dependencies"], *extras["s3"], *extras["gcs"]]):
        assert pins[canonicalize_name(needed.name)] in needed.specifier
