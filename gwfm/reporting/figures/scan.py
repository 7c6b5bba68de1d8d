"""A trait's Manhattan and QQ plots."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gwfm.reporting import wording
from gwfm.reporting.figures import colours
from gwfm.reporting.figures.font import text_width
from gwfm.reporting.figures.genome import Genome
from gwfm.reporting.figures.labels import how_many_fit, spread
from gwfm.reporting.figures.panel import NEG_LOG10_P, Panel
from gwfm.reporting.figures.sheet import NORMAL, Key, Sheet
from gwfm.reporting.findings import Locus, Trait

_TOP, _BOTTOM = 1.3, 3.3
_LEFT, _RIGHT = 0.75, 8.2
_MOST_LABELS = 12

Overview = dict[str, NDArray[Any]]


def draw_scan(trait: Trait, overview: Overview, chromosomes: Sequence[str]) -> Sheet:
    """`overview` has at least one tested variant."""
    row = trait.row
    sheet = Sheet(3.85)
    sheet.title(
        f"{wording.shortened(trait.name, 60)}: the genome-wide scan",
        f"{wording.count(row['n_tested'], 'variant')} in {row['n_samples']:,} samples. "
        f"Heritability {row['heritability']:.2f}, inflation {row['inflation']:.2f}.",
    )
    line = -math.log10(row["threshold"])
    highest = 1.08 * max(float(overview["observed"].max()), line)
    if len(overview["position"]):
        genome = Genome(chromosomes, overview["chromosome"], overview["position"])
        panel = Panel(sheet, _LEFT, _RIGHT, _TOP, _BOTTOM, genome.limits, (0, highest))
        _manhattan(panel, genome, overview, trait.loci, line)
    else:
        sheet.text(4.5, 2.2, "No tested variant has a position.", NORMAL, align="center")
    _quantiles(sheet, overview, highest)
    return sheet


def _manhattan(
    panel: Panel, genome: Genome, overview: Overview, loci: Sequence[Locus], line: float
) -> None:
    chromosome, position = overview["chromosome"], overview["position"]
    x, y = genome.place(chromosome, position), overview["neg_log10_p"]
    keys: list[Key] = [("significance threshold", colours.VERMILION, "line")]
    if loci:
        label = "locus, with its likeliest gene" if loci[0].is_significant else "region given"
        keys.insert(0, (label, colours.ACCENT, "o"))
    panel.sheet.text(_LEFT, 0.86, "Manhattan plot", NORMAL, bold=True)
    panel.sheet.legend(_RIGHT, 0.86, keys)
    panel.y_axis(NEG_LOG10_P)
    genome.label(panel)
    odd = np.searchsorted(genome.present, chromosome) % 2
    for parity, colour in enumerate(colours.CHROMOSOMES):
        panel.points(x[odd == parity], y[odd == parity], colour, 3.2)
    panel.rule(line, colours.VERMILION)
    in_locus, peaks = np.zeros(len(x), bool), []
    for locus in loci:
        index, start, end = locus.chromosome_index, locus.row["start"], locus.row["end"]
        in_locus |= (chromosome == index) & (position >= start) & (position <= end)
        for gene, probability in locus.first_genes(1) if locus.is_significant else ():
            name = f"{wording.shortened(gene, 20)} {wording.percent(probability)}"
            lead = float(genome.place(index, locus.row["lead_position"]))
            peaks.append((name, lead, locus.facts.lead_strength))
    panel.points(x[in_locus], y[in_locus], colours.ACCENT, 3.8)
    _name_peaks(panel, peaks[:_MOST_LABELS])


def _name_peaks(panel: Panel, peaks: list[tuple[str, float, float]]) -> None:
    names = [name for name, _, _ in peaks]
    widths = np.array([text_width(name, NORMAL) + 0.12 for name in names])
    fitting = how_many_fit(widths, _RIGHT - _LEFT)
    x = panel.x([place for _, place, _ in peaks[:fitting]])
    y = panel.y([strength for _, _, strength in peaks[:fitting]])
    centres = spread(x, widths[:fitting], _LEFT, _RIGHT)
    for name, centre in zip(names, centres, strict=False):
        panel.sheet.text(centre, _TOP - 0.19, name, NORMAL, align="center", italic=True)
    panel.sheet.segments((centres, _TOP - 0.1, x, _TOP + 0.05), colours.GREY, 0.6)
    panel.sheet.segments((x, _TOP + 0.05, x, y), colours.GREY, 0.6)
    panel.sheet.points(x, y, colours.ACCENT, 5.5)


def _quantiles(sheet: Sheet, overview: Overview, highest: float) -> None:
    expected = overview["expected"]
    widest = 1.06 * max(float(expected.max()), 1)
    panel = Panel(sheet, 8.95, 10.85, _TOP, _BOTTOM, (0, widest), (0, highest))
    sheet.text(panel.left, 0.86, "QQ plot", NORMAL, bold=True)
    sheet.legend(panel.right, 0.86, [("chance", colours.VERMILION, "line")])
    panel.y_axis()
    panel.whole_number_axis(f"Expected {NEG_LOG10_P}")
    panel.points(expected, overview["observed"], colours.CHROMOSOMES[0], 3.2)
    diagonal = [0, min(widest, highest)]
    sheet.line(panel.x(diagonal), panel.y(diagonal), colours.VERMILION, 0.9)
