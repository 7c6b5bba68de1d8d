"""A trait's Manhattan and QQ plots."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gwfm.reporting import wording
from gwfm.reporting.figures import style
from gwfm.reporting.figures.genome import GenomeAxis
from gwfm.reporting.figures.labels import name_points, plain
from gwfm.reporting.figures.layout import (
    DASHED,
    MAIN,
    NEG_LOG10_P,
    SIDE,
    add_axes,
    heading,
    new_figure,
    points,
    write,
    x_axis,
    y_axis,
)
from gwfm.reporting.figures.style import ReportFigure
from gwfm.reporting.findings import LocusFinding, TraitFinding

_DOWN = (1.3, 3.3)
_HEADINGS = 0.86
_MOST_LABELS = 12

Overview = dict[str, NDArray[Any]]


def draw_scan(
    trait: TraitFinding, overview: Overview, chromosomes: Sequence[str], unit: str
) -> ReportFigure:
    """`overview` has at least one tested variant."""
    row = trait.row
    scope, facts = "the genome-wide scan", f"Inflation {wording.number(row['inflation'], 2)}"
    if "q_value" in row:
        scope, facts = "the scan in cis", f"q {wording.p_relation(row['q_value'])}"
    if not wording.is_missing(row["heritability"]):
        facts = f"Heritability {row['heritability']:.2f}. {facts}"
    figure = new_figure(
        3.85,
        f"{plain(trait.name, 60)}: {scope}",
        f"{wording.count(row['n_tested'], 'variant')} in {row['n_samples']:,} samples. {facts}.",
    )
    line = -math.log10(row["threshold"])
    highest = 1.08 * max(float(overview["observed"].max()), line)
    if len(overview["position"]):
        keys = [(f"threshold, {wording.p_value(row['threshold'])}", style.VERMILION, "_")]
        for locus in trait.loci[:1]:
            label = "locus, with its likeliest gene" if locus.is_significant else "region given"
            keys.insert(0, (label, style.ACCENT, "o"))
        if not trait.loci:
            keys.insert(0, ("best peak", style.INK, "D"))
        heading(figure, MAIN, _HEADINGS, "Manhattan plot", keys)
        genome = GenomeAxis(chromosomes, overview["chromosome"], overview["position"])
        axes = add_axes(figure, MAIN, _DOWN, genome.limits, (0, highest))
        genome.label(axes, unit)
        _manhattan(axes, genome, overview, trait.loci)
        if not trait.loci:
            _mark_best(axes, genome, overview)
        axes.axhline(line, color=style.VERMILION, **DASHED)
    else:
        write(figure, 4.5, 2.2, "No tested variant has a position.", ha="center")
    _quantiles(figure, overview, highest)
    return figure


def _manhattan(
    axes: Axes, genome: GenomeAxis, overview: Overview, loci: Sequence[LocusFinding]
) -> None:
    chromosome, position = overview["chromosome"], overview["position"]
    x, y = genome.place(chromosome, position), overview["neg_log10_p"]
    y_axis(axes, NEG_LOG10_P)
    odd = np.searchsorted(genome.present, chromosome) % 2
    for parity, colour in enumerate(style.CHROMOSOMES):
        points(axes, x[odd == parity], y[odd == parity], colour, 3.2)
    in_locus, names, peaks = np.zeros(len(x), bool), [], []
    for locus in loci:
        index, start, end = locus.chromosome_index, locus.row["start"], locus.row["end"]
        own = (chromosome == index) & (position >= start) & (position <= end)
        in_locus |= own
        for gene, probability in locus.first_genes(1) if locus.is_significant else ():
            names.append(f"{plain(gene, 20)} {wording.percent(probability)}")
            lead = float(genome.place(index, locus.row["lead_position"]))
            # In a cross the lead's p is refitted, and can lie far above the scan.
            strength = locus.facts.lead_strength
            peaks.append((lead, min(strength, y[own].max()) if own.any() else strength))
    points(axes, x[in_locus], y[in_locus], style.ACCENT, 3.8)
    x, y = np.reshape(peaks, (-1, 2)).T
    named = name_points(axes, names[:_MOST_LABELS], x, y)
    points(axes, x[:named], y[:named], style.ACCENT, 5.5)


def _mark_best(axes: Axes, genome: GenomeAxis, overview: Overview) -> None:
    best = [overview["neg_log10_p"].argmax()]
    x = genome.place(overview["chromosome"][best], overview["position"][best])
    y = overview["neg_log10_p"][best]
    name_points(axes, [f"p {wording.p_relation(10 ** -float(y[0]))}"], x, y)
    points(axes, x, y, style.INK, 5.5, "D")


def _quantiles(figure: ReportFigure, overview: Overview, highest: float) -> None:
    widest = 1.06 * max(float(overview["expected"].max()), 1)
    heading(figure, SIDE, _HEADINGS, "QQ plot", [("chance", style.VERMILION, "_")])
    axes = add_axes(figure, SIDE, _DOWN, (0, widest), (0, highest))
    y_axis(axes)
    x_axis(axes, f"Expected {NEG_LOG10_P}", 5)
    points(axes, overview["expected"], overview["observed"], style.CHROMOSOMES[0], 3.2)
    axes.plot([0, widest], [0, widest], color=style.VERMILION, linewidth=0.9)
