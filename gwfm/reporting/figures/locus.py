"""A locus: association, variants and genes on one axis, with its signals and its set's growth."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gwfm.arrays import Floats
from gwfm.reporting import wording
from gwfm.reporting.figures import style
from gwfm.reporting.figures.genome import position_axis
from gwfm.reporting.figures.labels import lanes, name_points, plain
from gwfm.reporting.figures.layout import (
    DASHED,
    MAIN,
    NEG_LOG10_P,
    SIDE,
    Span,
    add_axes,
    heading,
    new_figure,
    points,
    segments,
    write,
    x_axis,
    y_axis,
)
from gwfm.reporting.figures.style import ACCENT, GREY, INK, ReportFigure
from gwfm.store.runs.results import Row

_LD_BOUNDS = (0.2, 0.4, 0.6, 0.8)
_LANES = 4
# As a share of the figure's axis.
_THINNEST_GENE = 0.0024
_LEAST_VISIBLE = 0.004
_MOST_LABELS = 8
_SET_KEYS = (("in the set", ACCENT, "s"), ("not in the set", GREY, "s"))

Columns = dict[str, NDArray[Any]]


def draw_locus(result: Row, extent: Span, threshold: float, rho: float) -> ReportFigure:
    """`result` is a stored locus that has variants; `threshold` is its trait's."""
    locus, details = result["locus"], result["details"]
    variants, genes = (
        {name: np.array(column) for name, column in result[table].items()}
        for table in ("variants", "genes")
    )
    place = wording.place(locus)
    title, has_genes = f"{plain(locus['trait'], 40)}: {place}", len(genes["gene"]) > 0
    figure = new_figure(7.1 if has_genes else 4.5, title, _subtitle(locus, threshold))
    _association(figure, extent, variants, locus["lead_variant"], threshold)
    lowest = _variant_probabilities(figure, extent, variants, "founder_effects" in result)
    if has_genes:
        heading(figure, MAIN, 4.26, "Which gene is causal", _SET_KEYS)
        lowest = add_axes(figure, MAIN, (6.15, 6.57), extent, (_LANES - 0.1, -0.3))
        _genes(figure, lowest, genes, locus["chrom"])
    position_axis(lowest, locus["chrom"], locus.get("unit", "bp"))
    _signal_count(figure, np.array(details["signal_count_probability"]))
    if locus["set_size"]:
        _set_curve(figure, np.array(details["set_curve"]), locus["set_size"], rho)
    return figure


def _subtitle(locus: Row, threshold: float) -> str:
    lead = plain(locus["lead_variant"], 28)
    facts = f"Lead variant {lead}, p {wording.p_relation(locus['lead_p'])}."
    if locus["adjusted_p"] is not None and locus["lead_p"] > threshold:
        facts = f"{facts[:-1]}; given other loci, {wording.p_value(locus['adjusted_p'])}."
    if not locus["set_size"]:
        return f"{facts} No set of genes."
    genes = f"{locus['set_size']:,} of {wording.count(locus['n_genes'], 'gene')}"
    chance = wording.percent(locus["set_probability"])
    return f"{facts} A set of {genes} holds every causal gene with probability {chance}."


def _point_size(n_variants: int) -> float:
    return 5.5 if n_variants < 150 else 4.5 if n_variants < 1500 else 3.0


def _association(
    figure: ReportFigure, extent: Span, variants: Columns, lead: str, threshold: float
) -> None:
    position, strength = variants["position"], variants["neg_log10_p"]
    line = -math.log10(threshold)
    axes = add_axes(figure, MAIN, (1.05, 2.5), extent, (0, 1.08 * max(strength.max(), line)))
    y_axis(axes, NEG_LOG10_P)
    axes.axhline(line, color=GREY, **DASHED)
    labels = ["<0.2", *(f"\u2265{bound}" for bound in _LD_BOUNDS)]
    keys = [("Whitened r² with the lead", INK, "")]
    classes = np.digitize(variants["lead_r2"], _LD_BOUNDS)
    for index, colour in enumerate(style.LD_CLASSES):
        own = classes == index
        points(axes, position[own], strength[own], colour, _point_size(len(position)))
        keys.append((labels[index], colour, "o"))
    is_lead = variants["variant"] == lead
    points(axes, position[is_lead], strength[is_lead], INK, 7.5, "D")
    heading(figure, MAIN, 0.86, "Association", [*keys, ("lead", INK, "D")])


def _probability_axes(figure: ReportFigure, down: Span, extent: Span, probability: Floats) -> Axes:
    highest = min(1.12 * max(float(probability.max(initial=0)), 0.01), 1.04)
    axes = add_axes(figure, MAIN, down, extent, (0, highest))
    y_axis(axes, "Probability", steps=4, as_percent=True)
    return axes


def _variant_probabilities(
    figure: ReportFigure, extent: Span, variants: Columns, is_cross: bool
) -> Axes:
    position, probability = variants["position"], variants["probability"]
    axes = _probability_axes(figure, (3.0, 3.95), extent, probability)
    signal = np.minimum(variants["signal"], len(style.SIGNALS))
    size, keys = _point_size(len(position)), []
    for index in np.unique(signal).tolist():
        colour, marker = style.SIGNALS[index - 1] if index else (GREY, "o")
        own = signal == index
        tall = own & (probability > 0.02 * axes.get_ylim()[1])
        segments(axes, (position[tall], 0, position[tall], probability[tall]), colour, 0.8)
        points(axes, position[own], probability[own], colour, size if index else 0.6 * size, marker)
        is_pooled = variants["signal"][own].max() > index
        keys.append((f"{index}+" if is_pooled else str(index or "other"), colour, marker))
    title = "Where the causal variant lies" if is_cross else "Which variant is causal"
    heading(figure, MAIN, 2.81, title, [("Signal", INK, ""), *sorted(keys)])
    return axes


def _genes(figure: ReportFigure, track: Axes, genes: Columns, chrom: str) -> None:
    """Each gene's probability as a bar, above a `track` of all the genes."""
    probability, extent = genes["probability"], track.get_xlim()
    axes = _probability_axes(figure, (5.08, 6.05), extent, probability)
    # A gene map can name genes that lie far away, on another chromosome, or nowhere known.
    in_view = (genes["chrom"] == chrom) & (genes["end"] > extent[0]) & (genes["start"] < extent[1])
    left, right = np.clip([genes["start"], genes["end"]], *extent)
    thinnest = _THINNEST_GENE * (extent[1] - extent[0])
    middle, half = (left + right) / 2, np.maximum(right - left, thinnest) / 2
    lane = np.zeros(len(middle))
    lane[in_view] = lanes((middle - half)[in_view], (middle + half)[in_view], _LANES, thinnest)
    for in_set, colour in ((False, GREY), (True, ACCENT)):
        own = in_view & (genes["in_set"] == in_set)
        segments(
            track, ((middle - half)[own], lane[own], (middle + half)[own], lane[own]), colour, 5
        )
        own &= probability > _LEAST_VISIBLE * axes.get_ylim()[1]
        # Neighbours' bars keep a gap between them.
        narrower = np.maximum(half[own] - 0.45 * thinnest, thinnest / 2)
        x = middle[own, None] + narrower[:, None] * [-1, -1, 1, 1]
        axes.fill(x.ravel(), np.outer(probability[own], [0, 1, 1, 0]).ravel(), colour, linewidth=0)
    write(figure, MAIN[0] - 0.06, 6.33, "Genes", color=style.MUTED, ha="right")
    rows = np.flatnonzero(genes["in_set"] | (probability > 0.05))[:_MOST_LABELS]
    notes = [
        f"#{row + 1}, {wording.percent(probability[row])}" + ", elsewhere" * (not in_view[row])
        for row in rows.tolist()
    ]
    x, y = middle[rows], np.where(in_view, probability, np.nan)[rows]
    named = name_points(axes, [plain(name, 20) for name in genes["gene"][rows]], x, y, notes)
    points(axes, x[:named], y[:named], INK, 3.2)


def _signal_count(figure: ReportFigure, probability: Floats) -> None:
    probable = np.flatnonzero(probability > 0.005)
    last = min(max(probable[-1] + 1, 3), len(probability) - 1)
    counts = np.arange(max(min(probable[0], last - 5), 0), last + 1)
    heading(figure, SIDE, 0.86, "How many signals")
    axes = add_axes(figure, SIDE, (1.05, 3.45), (counts[0] - 0.6, last + 0.6), (0, 1.12))
    y_axis(axes, steps=3, as_percent=True)
    x_axis(axes, "Causal variants", 8)
    axes.bar(counts, probability[counts], 0.72, color=style.CHROMOSOMES[0])
    for count in counts.tolist() if len(counts) <= 6 else [int(probability.argmax())]:
        if probability[count] >= 0.02:
            label = wording.percent(probability[count])
            axes.text(count, probability[count] + 0.02, label, size=style.SMALL - 1, ha="center")


def _set_curve(figure: ReportFigure, curve: Floats, size: int, rho: float) -> None:
    shown = min(len(curve), max(round(1.3 * size), size + 3))
    heading(figure, SIDE, 4.26, "How many genes to test")
    axes = add_axes(figure, SIDE, (4.45, 6.57), (0, shown), (0, 1.04))
    y_axis(axes, "Chance that none is missed", steps=3, as_percent=True)
    x_axis(axes, "Genes, in order of rank", 5)
    axes.fill([0, size, size, 0], [0, 0, 1, 1], style.ACCENT_LIGHT, linewidth=0, zorder=0)
    axes.axhline(rho, color=GREY, **DASHED)
    reached = np.append(0, curve[:shown])
    axes.plot(reached, color=ACCENT, linewidth=1.6)
    if shown <= 25:
        points(axes, np.arange(1, shown + 1), reached[1:], ACCENT, 4)
    points(axes, size, reached[size], INK, 6)
    axes.text(max(size, 0.5 * shown) * 0.97, 0.04, f"Set of {size:,}", color=ACCENT, ha="right")
