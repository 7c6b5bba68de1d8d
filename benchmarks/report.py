"""What the report adds to a run, and how a page of 1,000 traits opens.

python -m benchmarks.report      (needs chromium on PATH)
"""

import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.timing import GWFM, Row, fastest, print_table, timed
from benchmarks.whole_run import MICE, PLANTS, Panel, run_command, simulated


def _mouse_traits(folder: Path, count: int) -> Panel:
    """Each has one causal variant, on the real genotypes."""
    made = simulated(folder, "--genotypes", MICE[0], "--genes", MICE[2], "--traits", count)
    return MICE[0], made[1], MICE[2]


def _cost(case: str, panel: Panel, out: Path, repeats: int, *options: object) -> Row:
    without = fastest(repeats, out, run_command(panel, out, "--no-report", *options))
    whole = fastest(repeats, out, run_command(panel, out, *options))
    return {
        "case": case,
        "s without": without.wall,
        "s added": whole.wall - without.wall,
        "CPU s without": without.cpu,
        "CPU s added": whole.cpu - without.cpu,
    }


def cost_rows(repeats: int = 3) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "out"
        yield _cost("Mice, HDL", MICE, out, repeats, "--trait", "HDL")
        yield _cost("Arabidopsis, 107 traits", PLANTS, out, repeats)
        yield _cost("Mice, 100 traits", _mouse_traits(Path(name) / "few", 100), out, repeats)
        yield _cost("Mice, 300 traits", _mouse_traits(Path(name) / "in", 300), out, repeats)


def describe_page(case: str, path: Path) -> Row:
    """Opening ends when the gene table has rows; the search is that table's."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(offline=True)
        started = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#genes tbody tr")
        opened = time.perf_counter()
        page.fill("#genes textarea", "apo")
        searched = time.perf_counter()
        return {
            "page": case,
            "MB": path.stat().st_size / 1e6,
            "loci": page.locator("#loci details").count(),
            "figures": page.locator("figure").count(),
            "s to open": opened - started,
            "s to search": searched - opened,
        }


def size_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "out"
        timed(run_command(_mouse_traits(Path(name) / "in", 1000), out, "--no-associations"))
        yield describe_page("1,000 traits, from the run", out / "report.html")
        timed([*GWFM, "report", out])
        yield describe_page("1,000 traits, from `gwfm report`", out / "report.html")


def rows() -> Iterator[Row]:
    yield from cost_rows()
    yield from size_rows()


if __name__ == "__main__":
    print_table(rows())
