"""gwfm as others install and start it."""

import os
import subprocess
import sys

import gwfm
from tests.cluster.programs import ROOT
from tests.panels import Panel, flags
from tests.tables import assert_same_tables

PROBE = """
from gwfm.jit import kernel

@kernel()
def seven():
    return 7

print(seven(), len(seven.signatures))
"""


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    """A file in place of each folder stops root too."""
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels" / "probe.py").write_text(PROBE)
    for name in ("kernels/__pycache__", "home"):
        (tmp_path / name).touch()
    environment = {
        "HOME": str(tmp_path / "home"),
        "PYTHONPATH": str(ROOT),
        "NUMBA_DISABLE_JIT": "1",
    }
    command = [sys.executable, "-c", "import kernels.probe"]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment) == b"7 1\n"


def test_a_run_where_the_user_has_turned_compiling_off(cli, tmp_path):
    panel = Panel(5, n_samples=100, n_variants=60)
    panel.add_trait("height", {panel.common(5): 1.5})
    settings = panel.write(tmp_path)
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    cli("run", *flags(settings), "--no-report", "--out", tmp_path / "a", env=environment)
    usual = gwfm.run(**settings, report=False, out=tmp_path / "b")
    assert len(usual.loci)
    assert_same_tables(gwfm.RunResult(str(tmp_path / "a")), usual, tolerance=0)
