"""The commands in the README and the tutorials, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import gwfm
from gwfm.cli.app import app
from tests.conftest import skip_outside_ci

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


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


@pytest.mark.slow
def test_the_readme_works_in_a_fresh_checkout(checkout):
    set_up, *usage = blocks(ROOT / "README.md", "sh")
    demo, test = set_up.splitlines()
    assert "planted" in shell(demo, checkout, PYTHON=sys.executable).lower()
    # Running the tests from within the tests would never end.
    assert "pytest" in shell(test.replace("make", "make --dry-run"), checkout)
    shell("".join(usage), checkout, checkout / ".venv/bin")
    assert "\ttrue" in (checkout / "results/genes.tsv").read_text()


@pytest.mark.slow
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


def follow(tutorial, folder):
    """Run a tutorial's commands and then its Python, and return what they printed."""
    page = ROOT / f"docs/tutorials/{tutorial}.md"
    (folder / "script.py").write_text("".join(blocks(page, "python")))
    return shell("".join(blocks(page, "sh")) + "python script.py", folder)


def assert_the_sets_hold_what_was_planted(run, simulation):
    causal = gwfm.score(run, simulation / "truth.tsv").causal
    assert len(causal) > 0 and causal["in_set"].all()


@pytest.mark.slow
def test_the_tutorial_on_a_panel(tmp_path):
    assert "trait3" in follow("panel", tmp_path).split("probability")[-1]
    assert_the_sets_hold_what_was_planted(tmp_path / "results", tmp_path / "panel")
    assert list((tmp_path / "results/figures").glob("*.pdf"))
    assert (tmp_path / "first_post").exists()


@pytest.mark.slow
def test_the_tutorial_on_a_cross(tmp_path):
    printed = follow("cross", tmp_path)
    assert "LOD" in printed and "founder" in printed
    assert_the_sets_hold_what_was_planted(tmp_path / "qtls", tmp_path / "mice")


@pytest.mark.slow
def test_the_tutorial_on_expression(tmp_path):
    if not Path("/usr/share/doc/qtltools/examples/examples.tar.xz").exists():
        skip_outside_ci("qtltools-example is not installed")
    follow("expression", tmp_path)
    before, after = (
        gwfm.RunResult(str(tmp_path / name)).genes.set_index("gene").loc["ENSG00000100376.7"]
        for name in ("trait", "joined")
    )
    assert after["rank"] == 1 and after["probability"] > before["probability"]


@pytest.mark.slow
def test_the_tutorial_on_summary_statistics(program, tmp_path):
    program("plink2")
    follow("statistics", tmp_path)
    assert_the_sets_hold_what_was_planted(tmp_path / "results", tmp_path / "sim")


@pytest.mark.slow
def test_the_tutorial_on_cases_and_controls(tmp_path):
    follow("case-control", tmp_path)
    assert_the_sets_hold_what_was_planted(tmp_path / "results", tmp_path / "study")
    selected = pd.read_table(tmp_path / "graph/associations.tsv").query("selected")
    assert set(selected.query("gene == 'FLT1'")["outcome"]) == {"Q1"}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page)):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield name, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_page_and_a_heading(page):
    assert list(broken_links(page)) == []


def test_a_lost_page_or_heading_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# `a.tsv`, 95%\n[](#atsv-95) [](a.md#b) [](#c) [](d.md)\n```\n# c\n```\n")
    assert list(broken_links(page)) == [("a.md", "b"), ("", "c"), ("d.md", "")]


def test_every_commands_help_has_an_example():
    for command in app.registered_commands:
        assert re.search(rf"Examples?:\s+gwfm {command.name} ", command.callback.__doc__), (
            command.name
        )
