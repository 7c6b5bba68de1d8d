"""The commands in the README and the tutorial, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gwfm.cli.app import app

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def shell(script, folder, bin_folder=Path(sys.executable).parent, **variables):
    environment = {
        **os.environ,
        "PATH": f"{bin_folder}{os.pathsep}{os.environ['PATH']}",
        **variables,
    }
    command = ["bash", "-euo", "pipefail", "-c", script]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def checkout(tmp_path):
    """What a fresh clone would hold."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "demo", "results")
    return Path(shutil.copytree(ROOT, tmp_path / "checkout", ignore=ignored))


def test_the_readme_works_in_a_fresh_checkout(checkout):
    set_up, *usage = blocks(ROOT / "README.md", "sh")
    demo, test = set_up.splitlines()
    assert "planted" in shell(demo, checkout, PYTHON=sys.executable).lower()
    # Running the tests from within the tests would never end.
    assert "pytest" in shell(test.replace("make", "make --dry-run"), checkout)
    shell("".join(usage), checkout, checkout / ".venv/bin")
    assert "\ttrue" in (checkout / "results/genes.tsv").read_text()


def test_a_wheel_runs_the_demo_away_from_its_source(checkout, tmp_path):
    shell(f"uv build --quiet --wheel --out-dir ../dist --python '{sys.executable}'", checkout)
    shutil.rmtree(checkout)
    shell(
        f"uv pip install --quiet --no-deps --target site --python '{sys.executable}' dist/*.whl",
        tmp_path,
    )
    script = "python -c 'import gwfm; print(gwfm.__file__)'; site/bin/gwfm demo --out demo"
    assert shell(script, tmp_path, PYTHONPATH=str(tmp_path / "site")).startswith(f"{tmp_path}/site")
    assert (tmp_path / "demo/report.html").stat().st_size > 10_000


def test_the_tutorial_works(tmp_path):
    page = ROOT / "docs/tutorial.md"
    shell("".join(blocks(page, "sh")), tmp_path)
    (tmp_path / "script.py").write_text("".join(blocks(page, "python")))
    assert "trait3" in shell("python script.py", tmp_path)
    assert list((tmp_path / "results/figures").glob("*.pdf"))
    assert (tmp_path / "first_post").exists()


def test_the_first_run_on_a_cross_works(tmp_path):
    page = ROOT / "docs/crosses.md"
    assert "LOD" in shell("".join(blocks(page, "sh")), tmp_path)
    (tmp_path / "script.py").write_text("".join(blocks(page, "python")))
    assert "founder" in shell("python script.py", tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_commands_help_has_an_example():
    for command in app.registered_commands:
        assert re.search(rf"Examples?:\s+gwfm {command.name} ", command.callback.__doc__), (
            command.name
        )
