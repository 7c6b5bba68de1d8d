import subprocess
import sys

CALLER = """
from gwfm.jit import kernel
from kernels.callee import factor

@kernel()
def scaled(x):
    return factor() * x

print(scaled(1), bool(scaled.stats.cache_hits))
"""
CALLEE = """
from gwfm.jit import kernel

@kernel()
def factor():
    return {}
"""


def test_a_cached_kernel_is_compiled_again_when_one_that_it_calls_changes(tmp_path):
    package = tmp_path / "kernels"
    package.mkdir()
    (package / "caller.py").write_text(CALLER)

    def run(factor):
        (package / "callee.py").write_text(CALLEE.format(factor))
        command = [sys.executable, "-B", "-c", "import kernels.caller"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    assert [run(2), run(2), run(3)] == ["2 False", "2 True", "3 False"]
