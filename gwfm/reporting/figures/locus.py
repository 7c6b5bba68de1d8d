"""A locus: association, variants and genes on one axis, with its signals and its set's growth."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gwfm.arrays import Floats, Ints
from gwfm.reporting import wording
from gwfm.reporting.figures import colours
from gwfm.reporting.figures.font import text_width
from gwfm.reporting.figures.labels import how_many_fit, lanes, spread
from gwfm.reporting.figures.panel import NEG_LOG10_P, Limits, Panel, round_values
from gwfm.reporting.figures.sheet import NORMAL, SMALL, Key, Sheet
from gwfm.store.results import Row

HEIGHT = 7.1
LEFT, RIGHT = 0.75, 8.2
_SIDE = (8.95, 10.85)
_LD_BOUNDS = (0.2, 0.4, 0.6, 0.8)
_LANES = 4
_THINNEST_GENE = 0.018
_LEAST_VISIBLE = 0.004
_MOST_LABELS = 8

Columns = dict[str, NDArray[Any]]


def draw_locus(result: Row, extent: Limits, threshold: float, rho: float) -> Sheet:
    """`result` is a stored locus that has variants; `threshold` is its trait's."""
    locus, details = result["locus"], result["details"]
    variants, genes = (
        {name: np.array(column) for name, column in result[table].items()}
        for table in ("variants", "genes")
    )
    sheet = Sheet(HEIGHT)
    place = f"{wording.chromosome(locus['chrom'])}, {wording.stretch(locus['start'], locus['end'])}"
    sheet.title(f"{wording.shortened(locus['trait'], 40)}: {place}", _subtitle(locus, threshold))
    column = _Column(sheet, extent)
    # A gene map can name genes that lie far away, on another chromosome, or nowhere known.
    on_chromosome = np.array([chrom == locus["chrom"] for chrom in genes["chrom"]], bool)
    genes["in_view"] = on_chromosome & (genes["end"] > extent[0]) & (genes["start"] < extent[1])
    _association(column, variants, locus["lead_variant"], threshold)
    _variant_probabilities(column, variants)
    _gene_probabilities(column, genes)
    _gene_track(column, genes, locus["chrom"])
    _signal_count(sheet, np.array(details["signal_count_probability"]))
    if locus["set_size"]:
        _set_curve(sheet, np.array(details["set_curve"]), locus["set_size"], rho)
    return sheet


@dataclass(frozen=True)
class _Column:
    """The panels that share the position axis."""

    sheet: Sheet
    limits: Limits

    def panel(self, top: float, bottom: float, highest: float) -> Panel:
        return Panel(self.sheet, LEFT, RIGHT, top, bottom, self.limits, (0, highest))


def _subtitle(locus: Row, threshold: float) -> str:
    lead = wording.shortened(locus["lead_variant"], 28)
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


def _association(column: _Column, variants: Columns, lead: str, threshold: float) -> None:
    position, strength = variants["position"], variants["neg_log10_p"]
    line = -math.log10(threshold)
    panel = column.panel(1.05, 2.5, 1.08 * max(strength.max(), line))
    labels = ["<0.2", *(f"\u2265{bound}" for bound in _LD_BOUNDS)]
    keys: list[Key] = [
        (text, colour, "o") for text, colour in zip(labels, colours.LD_CLASSES, strict=True)
    ]
    panel.heading("Association", [*keys, ("lead", colours.INK, "D")], "Whitened r² with the lead")
    panel.y_axis(NEG_LOG10_P)
    panel.rule(line, colours.GREY)
    classes = np.digitize(variants["lead_r2"], _LD_BOUNDS)
    for index, colour in enumerate(colours.LD_CLASSES):
        own = classes == index
        panel.points(position[own], strength[own], colour, _point_size(len(position)))
    is_lead = variants["variant"] == lead
    panel.points(position[is_lead], strength[is_lead], colours.INK, 7.5, "D")


def _variant_probabilities(column: _Column, variants: Columns) -> None:
    position, probability = variants["position"], variants["probability"]
    panel = column.panel(3.0, 3.95, _headroom(probability))
    panel.y_axis("Probability", as_percent=True, most=4)
    signal = np.minimum(variants["signal"], len(colours.SIGNALS))
    size = _point_size(len(position))
    keys: list[Key] = []
    for index in np.unique(signal).tolist():
        colour, marker = colours.SIGNALS[index - 1] if index else (colours.GREY, "o")
        own = signal == index
        tall = own & (probability > 0.02 * panel.y_limits[1])
        x, y = panel.x(position[tall]), panel.y(probability[tall])
        panel.sheet.segments((x, panel.bottom, x, y), colour, 0.8)
        panel.points(position[own], probability[own], colour, size if index else 0.6 * size, marker)
        is_pooled = variants["signal"][own].max() > index
        keys.append((f"{index}+" if is_pooled else str(index or "other"), colour, marker))
    panel.heading("Which variant is causal", sorted(keys), "Signal")


def _headroom(probability: Floats) -> float:
    return min(1.12 * max(float(probability.max(initial=0)), 0.01), 1.04)


def _gene_probabilities(column: _Column, genes: Columns) -> None:
    sheet = column.sheet
    keys: list[Key] = [("in the set", colours.ACCENT, "s"), ("not in the set", colours.GREY, "s")]
    column.panel(4.45, 6.05, 1).heading("Which gene is causal", keys)
    if not len(genes["gene"]):
        message = "No gene is assigned to the variants of this locus."
        sheet.text((LEFT + RIGHT) / 2, 5.3, message, NORMAL, colours.MUTED, align="center")
        return
    probability = genes["probability"]
    panel = column.panel(5.08, 6.05, _headroom(probability))
    panel.y_axis("Probability", as_percent=True, most=4)
    left, right = _extents(panel, genes)
    tops = panel.y(probability)
    visible = genes["in_view"] & (probability > _LEAST_VISIBLE * panel.y_limits[1])
    named = np.flatnonzero(genes["in_set"] | (probability > 0.05))
    middles = (left + right) / 2
    pointed_at = _name_genes(panel, genes, named[:_MOST_LABELS], middles, tops)
    for in_set, colour in ((False, colours.GREY), (True, colours.ACCENT)):
        own = visible & (genes["in_set"] == in_set)
        inset = np.clip((right[own] - left[own] - _THINNEST_GENE) / 2, 0, 0.008)
        sheet.boxes((left[own] + inset, tops[own], right[own] - inset, panel.bottom), colour)
    sheet.points(middles[pointed_at], tops[pointed_at], colours.INK, 3.2)


def _extents(panel: Panel, genes: Columns) -> tuple[Floats, Floats]:
    left, right = panel.x(genes["start"]), panel.x(genes["end"])
    widening = np.maximum(_THINNEST_GENE - (right - left), 0) / 2
    return left - widening, right + widening


def _name_genes(panel: Panel, genes: Columns, rows: Ints, x: Floats, tops: Floats) -> Ints:
    """As many of the first genes as fit in a row. Returns those with a line down to their bar."""
    names = [wording.shortened(name, 20) for name in genes["gene"][rows].tolist()]
    notes = [
        f"#{row + 1}, {wording.percent(genes['probability'][row])}"
        + ", elsewhere" * (not genes["in_view"][row])
        for row in rows.tolist()
    ]
    widths = np.array(
        [
            max(text_width(name, NORMAL), text_width(note, SMALL - 1)) + 0.16
            for name, note in zip(names, notes, strict=True)
        ]
    )
    rows = rows[: how_many_fit(widths, RIGHT - LEFT)]
    centres = spread(x[rows], widths[: len(rows)], LEFT, RIGHT)
    sheet, top = panel.sheet, panel.top
    for name, note, centre in zip(names, notes, centres, strict=False):
        sheet.text(centre, top - 0.56, name, NORMAL, align="center", italic=True)
        sheet.text(centre, top - 0.4, note, SMALL - 1, colours.MUTED, align="center")
    centres, rows = centres[genes["in_view"][rows]], rows[genes["in_view"][rows]]
    sheet.segments((centres, top - 0.31, x[rows], top - 0.02), colours.GREY, 0.6)
    sheet.segments((x[rows], top - 0.02, x[rows], tops[rows]), colours.GREY, 0.6)
    return rows


def _gene_track(column: _Column, genes: Columns, chrom: str) -> None:
    sheet, (start, end) = column.sheet, column.limits
    panel = column.panel(6.15, 6.57, 1)
    if len(genes["gene"]):
        in_view = genes["in_view"]
        left, right = (ends[in_view] for ends in _extents(panel, genes))
        y = panel.top + 0.03 + 0.1 * lanes(left, right, _LANES, 0.015)
        for in_set, colour in ((False, colours.GREY), (True, colours.ACCENT)):
            own = genes["in_set"][in_view] == in_set
            sheet.segments((left[own], y[own], right[own], y[own]), colour, 5)
        sheet.text(LEFT - 0.06, 6.33, "Genes", colour=colours.MUTED, align="right")
    sheet.segments((LEFT, panel.bottom, RIGHT, panel.bottom), colours.MUTED)
    unit, size = ("Mb", 1e6) if end - start > 5000 else ("bp", 1)
    values = round_values((max(start, 0), end), 9, integer=True)
    digits = max(0, -math.floor(math.log10((values[1] - values[0]) / size) + 1e-9))
    ticks = [(value, f"{value / size:,.{digits}f}") for value in values]
    panel.x_axis(f"Position on {wording.chromosome(chrom)} ({unit})", ticks)


def _signal_count(sheet: Sheet, probability: Floats) -> None:
    probable = np.flatnonzero(probability > 0.005)
    last = min(max(probable[-1] + 1, 3), len(probability) - 1)
    counts = np.arange(max(min(probable[0], last - 5), 0), last + 1)
    panel = Panel(sheet, *_SIDE, 1.05, 3.45, (counts[0] - 0.6, last + 0.6), (0, 1.12))
    panel.heading("How many signals")
    panel.y_axis(as_percent=True, most=3)
    tops = panel.y(probability[counts])
    sides = panel.x(counts - 0.36), panel.x(counts + 0.36)
    sheet.boxes((sides[0], tops, sides[1], panel.bottom), colours.CHROMOSOMES[0])
    for count, top in zip(counts, tops, strict=True):
        has_room = len(counts) <= 6 or count == probability.argmax()
        if has_room and probability[count] >= 0.02:
            label = wording.percent(probability[count])
            sheet.text(float(panel.x(count)), top - 0.09, label, SMALL - 1, align="center")
    panel.x_axis("Causal variants", [(count, str(count)) for count in counts], marks=False)


def _set_curve(sheet: Sheet, curve: Floats, size: int, rho: float) -> None:
    shown = min(len(curve), max(round(1.3 * size), size + 3))
    panel = Panel(sheet, *_SIDE, 4.45, 6.57, (0, shown), (0, 1.04))
    panel.heading("How many genes to test")
    sheet.boxes((panel.left, panel.y(1), panel.x(size), panel.bottom), colours.ACCENT_LIGHT)
    panel.y_axis(as_percent=True, most=3)
    panel.rule(rho, colours.GREY)
    genes, reached = np.arange(shown + 1), np.append(0, curve[:shown])
    sheet.line(panel.x(genes), panel.y(reached), colours.ACCENT, 1.6)
    if shown <= 25:
        panel.points(genes[1:], reached[1:], colours.ACCENT, 4)
    panel.points(size, reached[size], colours.INK, 6)
    note = f"Set of {size:,}"
    x = max(float(panel.x(size)) - 0.05 - text_width(note, SMALL), panel.left + 0.2)
    sheet.text(x, panel.bottom - 0.12, note, colour=colours.ACCENT)
    panel.whole_number_axis("Genes, in order of rank")
    sheet.text(
        _SIDE[0] - 0.5,
        5.5,
        "Chance that none is missed",
        colour=colours.MUTED,
        align="center",
        upright=True,
    )
