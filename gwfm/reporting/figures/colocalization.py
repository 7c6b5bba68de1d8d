"""A trait's signal above that of the gene whose expression suits it best."""

import numpy as np

from gwfm.reporting import wording
from gwfm.reporting.figures.genome import position_axis
from gwfm.reporting.figures.labels import plain
from gwfm.reporting.figures.layout import (
    MAIN,
    NEG_LOG10_P,
    SIDE,
    add_axes,
    heading,
    new_figure,
    points,
    x_axis,
    y_axis,
)
from gwfm.reporting.figures.style import ACCENT, GREY, VERMILION, ReportFigure
from gwfm.store.runs.results import Row

_PROBABLE = 0.01


def draw_colocalization(result: Row) -> ReportFigure:
    """`result` is a stored locus that overlaps a gene's."""
    locus, trait, gene = result["locus"], result["variants"], result["expression"]
    names = plain(locus["trait"], 30), f"Expression of {plain(gene['gene'], 24)}"
    chance = wording.percent(gene["probability"])
    figure = new_figure(
        4.9,
        f"{names[0]}: {wording.place(locus)}",
        f"{names[1]} shares a causal variant with probability {chance}.",
    )
    x = [np.array(side["position"]) for side in (trait, gene)]
    y = [np.array(side["neg_log10_p"]) for side in (trait, gene)]
    probable = [
        np.array(p) >= _PROBABLE for p in (trait["probability"], gene["variant_probability"])
    ]
    tops = [1.08 * max(float(each.max()), 1) for each in y]
    first, last = min(x[0][0], x[1][0]), max(x[0][-1], x[1][-1])
    margin = max(0.015 * (last - first), 10)
    for side, (top, colour) in enumerate(((1.05, ACCENT), (2.95, VERMILION))):
        heading(figure, MAIN, top - 0.19, names[side], [("1% or more to be causal", colour, "o")])
        axes = add_axes(
            figure, MAIN, (top, top + 1.4), (first - margin, last + margin), (0, tops[side])
        )
        y_axis(axes, NEG_LOG10_P, steps=4)
        points(axes, x[side][~probable[side]], y[side][~probable[side]], GREY, 3.2)
        points(axes, x[side][probable[side]], y[side][probable[side]], colour, 5)
    position_axis(axes, locus["chrom"], "bp")
    _, ours, theirs = np.intersect1d(x[0], x[1], return_indices=True)
    heading(figure, SIDE, 0.86, "One against the other")
    axes = add_axes(figure, SIDE, (1.05, 4.35), (0, tops[0]), (0, tops[1]))
    y_axis(axes, f"Expression, {NEG_LOG10_P}")
    x_axis(axes, f"Trait, {NEG_LOG10_P}", 4)
    points(axes, y[0][ours], y[1][theirs], GREY, 3.2)
    for chosen, colour, size in (
        (probable[0][ours], ACCENT, 6),
        (probable[1][theirs], VERMILION, 3.5),
    ):
        points(axes, y[0][ours[chosen]], y[1][theirs[chosen]], colour, size)
    return figure
