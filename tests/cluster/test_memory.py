import subprocess
import sys

import pytest

import gwfm
from gwfm.cluster.memory import cgroup_limits
from gwfm.pipeline.run import models
from tests.panels import Panel, flags

WITH_LITTLE_ROOM = """
import resource, psutil, gwfm.cli.app, gwfm.pipeline.run.api
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 7 * 10**8] * 2)
gwfm.cli.app.main()
"""


@pytest.fixture
def files(tmp_path):
    panel = Panel(1, n_samples=60, n_variants=150)
    panel.add_trait("height")
    return panel.write(tmp_path) | {"out": tmp_path / "out"}


@pytest.mark.parametrize(
    ("line", "folder", "name"),
    [("0::/job/step", "", "memory.max"), ("5:memory:/job/step", "memory", "memory.limit_in_bytes")],
)
def test_a_limit_on_a_group_above_ours(tmp_path, line, folder, name):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"3:cpu:/other\n{line}\n")
    step = tmp_path / "sys/fs/cgroup" / folder / "job/step"
    step.mkdir(parents=True)
    (step / name).write_text("max\n")
    (step.parent / name).write_text("2000000000\n")
    assert list(cgroup_limits(tmp_path)) == [2_000_000_000]


def test_too_little_address_space_is_refused_at_once(files):
    command = [sys.executable, "-c", WITH_LITTLE_ROOM, "run", *map(str, flags(files))]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ended.returncode == 1 and "ulimit -v" in ended.stderr and "Traceback" not in ended.stderr


def test_running_out_gives_a_message_and_keeps_the_work(files, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(models, "fit_variance", exhausted)
        with pytest.raises(gwfm.GwfmError, match="ran out of memory"):
            gwfm.run(**files, workers=1)
    gwfm.run(**files, workers=1, report=False)
    assert "reusing the stored decompositions" in (files["out"] / "run.log").read_text()
