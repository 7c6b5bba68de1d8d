import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# A shell starts background jobs with Ctrl-C ignored, which the tested programs would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("gwfm", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("gwfm")


def skip_outside_ci(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of real data beside the checkout."""
    if not SHARED_DATA.is_dir():
        skip_outside_ci("../shared/data is absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def program():
    """Find another program on PATH."""
    return lambda name: shutil.which(name) or skip_outside_ci(f"{name} is not installed")


@pytest.fixture(scope="session")
def cli():
    """Run gwfm in its own process, as a user does, and check how it ends."""

    def run(*arguments, fails=False, **options):
        command = [sys.executable, "-m", "gwfm", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode != 0) == fails, result.stdout + result.stderr
        return result

    return run
