"""What each founder's haplotype does to the trait at a locus."""

import numpy as np

from gwfm.reporting import wording
from gwfm.reporting.figures import style
from gwfm.reporting.figures.labels import plain
from gwfm.reporting.figures.layout import (
    DASHED,
    MAIN,
    SIDE,
    add_axes,
    heading,
    new_figure,
    points,
    segments,
    x_axis,
    y_axis,
)
from gwfm.reporting.figures.style import GREY, INK, ReportFigure
from gwfm.store.runs.results import Row

_STANDARD_ERRORS = 2
_STEP_BETWEEN_SIGNALS = 0.14


def draw_founders(result: Row) -> ReportFigure:
    """`result` is a stored locus of a cross."""
    locus = result["locus"]
    table = {name: np.array(column) for name, column in result["founder_effects"].items()}
    figure = new_figure(
        3.3,
        f"{plain(locus['trait'], 40)}: {wording.place(locus)}",
        "The change in the trait for each copy of a founder's haplotype, with two standard errors.",
    )
    effect, margin = table["effect"], _STANDARD_ERRORS * table["se"]
    founders = list(dict.fromkeys(table["founder"].tolist()))
    reach = 1.1 * float((np.abs(effect) + margin).max()) or 1.0
    across = (MAIN[0], SIDE[1] if len(founders) > 10 else MAIN[1])
    axes = add_axes(figure, across, (1.05, 2.75), (-0.6, len(founders) - 0.4), (-reach, reach))
    y_axis(axes, "Effect of a copy")
    x_axis(axes, "Founder")
    longest = max(120 // len(founders), 4)
    axes.set_xticks(range(len(founders)), [plain(name, longest) for name in founders])
    axes.axhline(0, color=GREY, **DASHED)
    signals, keys = np.unique(table["signal"])[: len(style.SIGNALS)].tolist(), []
    for rank, signal in enumerate(signals):
        own = table["signal"] == signal
        colour, marker = style.SIGNALS[signal - 1] if signal else (INK, "o")
        x = np.arange(len(founders)) + _STEP_BETWEEN_SIGNALS * (rank - (len(signals) - 1) / 2)
        segments(axes, (x, (effect - margin)[own], x, (effect + margin)[own]), colour, 1.2)
        points(axes, x, effect[own], colour, 6, marker)
        place = wording.point(table["position"][own][0], locus["unit"])
        keys.append((f"Signal {signal}, at {place}" if signal else f"At {place}", colour, marker))
    heading(figure, across, 0.86, "Founders' effects", keys[:4])
    return figure
