import subprocess
import sys

import pytest

from gwfm.pipeline.core.importing import import_genotypes
from tests.genotypes.panels import make_panel


@pytest.fixture
def panel():
    return make_panel()


@pytest.fixture
def load(tmp_path):
    """Import into the test's own store."""
    return lambda genotypes, **options: import_genotypes(genotypes, tmp_path / "store", **options)


@pytest.fixture(scope="session")
def shell(program):
    """Run a peer's command line in a folder."""

    def run(folder, line):
        name, *arguments = line.split()
        start = [sys.executable, "-m", name] if name == "bio2zarr" else [program(name)]
        if name == "plink2":
            arguments += ["--threads", "1", "--memory", "1000"]
        result = subprocess.run([*start, *arguments], cwd=folder, capture_output=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr

    return run
