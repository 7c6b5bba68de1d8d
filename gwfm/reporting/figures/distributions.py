"""How often each binary outcome occurs, at each level of the variables linked to it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from gwfm.reporting import wording
from gwfm.reporting.figures import colours
from gwfm.reporting.figures.font import fitted
from gwfm.reporting.figures.panel import Panel
from gwfm.reporting.figures.sheet import NORMAL, SMALL, WIDTH, Sheet
from gwfm.reporting.graph_findings import GraphFindings
from gwfm.store.results import Row

_COLUMNS = 3
_MOST_PANELS = 12
_MOST_LEVELS = 8
_BAR = 0.26

Cases = Mapping[tuple[str, str], Sequence[Row]]


def case_rates(findings: GraphFindings) -> Cases:
    """For each outcome and linked variable, the rows that give the chance of being a case."""
    case = {outcome["name"]: outcome["case"] for outcome in findings.record["outcomes"]}
    rates = defaultdict(list)
    for row in findings.tables["distributions"]:
        if str(row["level"]) == case[row["outcome"]] and row["probability"] is not None:
            rates[row["outcome"], row["given"]].append(row)
    return rates


def draw_distributions(rates: Cases) -> Sheet:
    shown = list(rates.values())[:_MOST_PANELS]
    depth = 0.6 + _BAR * min(max(map(len, shown)), _MOST_LEVELS)
    sheet = Sheet(0.8 + depth * -(-len(shown) // _COLUMNS))
    cut = len(rates) > len(shown) or max(map(len, shown)) > _MOST_LEVELS
    sheet.title(
        "The chance of being a case",
        "From the fitted model, at each level of a directly linked variable."
        + " distributions.tsv has the rest." * cut,
    )
    for index, rows in enumerate(shown):
        row, column = divmod(index, _COLUMNS)
        _bars(sheet, 0.12 + column * WIDTH / _COLUMNS, 0.95 + row * depth, rows[:_MOST_LEVELS])
    return sheet


def _bars(sheet: Sheet, left: float, top: float, rows: Sequence[Row]) -> None:
    outcome, given = (
        fitted(rows[0][name], 1.55, NORMAL, bold=True) for name in ("outcome", "given")
    )
    sheet.text(left, top, f"{outcome}, by {given}", NORMAL, bold=True)
    y = top + 0.05 + _BAR * np.arange(1, len(rows) + 1)
    panel = Panel(sheet, left + 1.35, left + 2.85, y[0], y[-1], (0, 1))
    ends = panel.x([row["probability"] for row in rows])
    sheet.boxes((panel.left, y - 0.08, panel.right, y + 0.08), colours.GRID)
    sheet.boxes((panel.left, y - 0.08, ends, y + 0.08), colours.ACCENT)
    for row, height in zip(rows, y, strict=True):
        level = fitted(str(row["given_level"]), 1.25, SMALL)
        sheet.text(panel.left - 0.07, height, level, colour=colours.MUTED, align="right")
        sheet.text(panel.right + 0.07, height, wording.percent(row["probability"]), SMALL)
