"""Where on the genome the loci of many traits lie."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Ints
from gwfm.reporting import wording
from gwfm.reporting.figures import style
from gwfm.reporting.figures.genome import GenomeAxis
from gwfm.reporting.figures.labels import plain, text_width
from gwfm.reporting.figures.layout import SIDE, add_axes, heading, new_figure, points, y_axis
from gwfm.reporting.figures.scan import Overview

_ROW = 0.19
_TOP = 0.95
_MOST_NAMED = 60
_MOST_STRIPES = 100
_KEYS = (
    ("alone", style.CHROMOSOMES[1], "o"),
    ("overlaps another trait's locus", style.BLUE, "s"),
    ("probably shares another trait's causal variant", style.VERMILION, "D"),
)


@dataclass(frozen=True)
class LocusPlaces:
    """The significant loci, the strongest first. `kind` is each one's place in the legend."""

    traits: list[str]
    chromosome: Ints
    lead: Ints
    kind: Ints


def draw_trait_map(
    loci: LocusPlaces, outline: Overview, chromosomes: Sequence[str], unit: str
) -> style.ReportFigure:
    """A row for each trait with a locus. `outline` is any trait's scan."""
    on = np.append(outline["chromosome"], loci.chromosome)
    genome = GenomeAxis(chromosomes, on, np.append(outline["position"], loci.lead))
    x = genome.place(loci.chromosome, loci.lead)
    strongest: dict[str, float] = {}
    for trait, place in zip(loci.traits, x, strict=True):
        strongest.setdefault(trait, place)
    rows = {name: row for row, name in enumerate(sorted(strongest, key=strongest.__getitem__))}
    names = [plain(name, 28) for name in rows] if len(rows) <= _MOST_NAMED else []
    bottom = _TOP + (_ROW * len(rows) if names else 4.5)
    figure = new_figure(
        bottom + 0.55,
        "Loci across traits",
        f"{wording.loci(len(x))} of {wording.count(len(rows), 'trait')}, "
        "with the traits in order of where their strongest locus lies.",
    )
    across = 0.3 + max((text_width(name, style.SMALL) for name in names), default=0.45), SIDE[1]
    axes = add_axes(figure, across, (_TOP, bottom), genome.limits, (len(rows) - 0.5, -0.5))
    heading(figure, across, _TOP - 0.17, "", [_KEYS[kind] for kind in np.unique(loci.kind)])
    widest = np.argsort(genome.starts - genome.ends)[:_MOST_STRIPES]
    stripes = list(zip(genome.starts[widest], (genome.ends - genome.starts)[widest], strict=True))
    axes.broken_barh(stripes, (-0.5, len(rows)), color="#f1f4f6", zorder=0)
    y_axis(axes, "" if names else "One row a trait")
    axes.set_yticks(range(len(names)), names, color=style.INK, parse_math=False)
    genome.label(axes, unit)
    y = np.array([rows[trait] for trait in loci.traits])
    for kind, (_, colour, marker) in enumerate(_KEYS):
        own = loci.kind == kind
        points(axes, x[own], y[own], colour, 6.5 if names else 3.8, marker)
    return figure
