"""How often each binary outcome occurs, at each level of the variables linked to it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from gwfm.reporting import wording
from gwfm.reporting.figures import style
from gwfm.reporting.figures.labels import fitted
from gwfm.reporting.figures.layout import WIDTH, add_axes, new_figure, write
from gwfm.reporting.figures.style import NORMAL, SMALL, ReportFigure
from gwfm.reporting.graph_findings import GraphFindings
from gwfm.store.runs.results import Row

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


def draw_distributions(rates: Cases) -> ReportFigure:
    shown = list(rates.values())[:_MOST_PANELS]
    depth = 0.6 + _BAR * min(max(map(len, shown)), _MOST_LEVELS)
    cut = len(rates) > len(shown) or max(map(len, shown)) > _MOST_LEVELS
    figure = new_figure(
        0.8 + depth * -(-len(shown) // _COLUMNS),
        "The chance of being a case",
        "From the fitted model, at each level of a directly linked variable."
        + " distributions.tsv has the rest." * cut,
    )
    for index, rows in enumerate(shown):
        row, column = divmod(index, _COLUMNS)
        _bars(figure, 0.12 + column * WIDTH / _COLUMNS, 0.95 + row * depth, rows[:_MOST_LEVELS])
    return figure


def _bars(figure: ReportFigure, left: float, top: float, rows: Sequence[Row]) -> None:
    outcome, given = (fitted(rows[0][name], 1.55, NORMAL, "bold") for name in ("outcome", "given"))
    write(figure, left, top, f"{outcome}, by {given}", size=NORMAL, weight="bold")
    across, down = (left + 1.35, left + 2.85), (top + 0.18, top + 0.18 + _BAR * len(rows))
    axes = add_axes(figure, across, down, (0, 1), (len(rows) - 0.5, -0.5))
    axes.set_axis_off()
    axes.barh(range(len(rows)), 1, 0.6, color=style.GRID)
    axes.barh(range(len(rows)), [row["probability"] for row in rows], 0.6, color=style.ACCENT)
    for y, row in enumerate(rows):
        level = fitted(str(row["given_level"]), 1.25, SMALL)
        axes.text(-0.05, y, level, color=style.MUTED, ha="right", va="center")
        axes.text(1.05, y, wording.percent(row["probability"]), va="center")
