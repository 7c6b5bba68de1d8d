"""Where on the genome the loci of many traits lie."""

from collections.abc import Sequence

import numpy as np

from gwfm.arrays import Ints
from gwfm.reporting import wording
from gwfm.reporting.figures import colours
from gwfm.reporting.figures.font import text_width
from gwfm.reporting.figures.genome import Genome
from gwfm.reporting.figures.marks import Marker
from gwfm.reporting.figures.panel import Panel
from gwfm.reporting.figures.sheet import SMALL, Sheet
from gwfm.reporting.findings import Findings
from gwfm.reporting.sharing import Group

_ROW = 0.19
_TOP = 0.95
_MOST_NAMED = 45
_MOST_STRIPES = 100


def draw_trait_map(
    findings: Findings, shared: Sequence[Group], chromosome: Ints, position: Ints
) -> Sheet:
    """A row for each trait with a locus. `chromosome` and `position` outline the genome."""
    loci = [locus for locus in findings.loci if locus.is_significant]
    own = np.array([locus.chromosome_index for locus in loci])
    middle = np.array([(locus.row["start"] + locus.row["end"]) // 2 for locus in loci])
    genome = Genome(findings.chromosomes, np.append(chromosome, own), np.append(position, middle))
    x = genome.place(own, middle)
    strongest: dict[str, float] = {}
    for locus, place in zip(loci, x, strict=True):
        strongest.setdefault(locus.trait, place)
    rows = {name: row for row, name in enumerate(sorted(strongest, key=strongest.__getitem__))}
    named = len(rows) <= _MOST_NAMED
    bottom = _TOP + (_ROW * len(rows) if named else 4.5)
    sheet = Sheet(bottom + 0.55)
    sheet.title(
        "Loci across traits",
        f"{wording.loci(len(loci))} of {wording.count(len(rows), 'trait')}, "
        "with the traits in order of where their strongest locus lies.",
    )
    names = [wording.shortened(name, 28) for name in rows] if named else []
    left = 0.3 + max((text_width(name, SMALL) for name in names), default=0.3)
    panel = Panel(sheet, left, 10.85, _TOP, bottom, genome.limits, (-0.5, len(rows) - 0.5))
    _frame(panel, genome, names)
    y = len(rows) - 1 - np.array([rows[locus.trait] for locus in loci])
    sharing = {locus.id for group in shared for locus in group.loci}
    is_shared = np.array([locus.id in sharing for locus in loci])
    size = 7 if named else 4
    keys: list[tuple[str, str, Marker]] = [
        ("shares no gene", colours.CHROMOSOMES[0], "o"),
        ("shares a gene with another trait's set", colours.VERMILION, "D"),
    ]
    for chosen, (_, colour, marker) in zip((~is_shared, is_shared), keys, strict=True):
        panel.points(x[chosen], y[chosen], colour, size * (0.9 if marker == "D" else 1), marker)
    sheet.legend(panel.right, _TOP - 0.17, keys)
    return sheet


def _frame(panel: Panel, genome: Genome, names: Sequence[str]) -> None:
    sheet = panel.sheet
    widest = np.argsort(genome.starts - genome.ends)[:_MOST_STRIPES]
    starts, ends = panel.x(genome.starts[widest]), panel.x(genome.ends[widest])
    sheet.boxes((starts, panel.top, ends, panel.bottom), "#f1f4f6")
    heights = panel.y(np.arange(len(names))[::-1])
    sheet.segments((panel.left, heights, panel.right, heights), "#dde2e7", 0.5)
    for name, y in zip(names, heights, strict=True):
        sheet.text(panel.left - 0.08, y, name, align="right")
    if not names:
        middle = (panel.top + panel.bottom) / 2
        sheet.text(
            0.4, middle, "One row a trait", colour=colours.MUTED, align="center", upright=True
        )
    genome.label(panel)
