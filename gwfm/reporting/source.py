"""A run's folder as a source of figures and a page, whichever command wrote it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from gwfm.errors import Problems, some
from gwfm.reporting.findings import Findings, read_findings
from gwfm.reporting.gallery import Drawing, run_drawings
from gwfm.reporting.page import Draw
from gwfm.reporting.run_page import run_page
from gwfm.reporting.sharing import find_overlaps
from gwfm.store.runs.folder import Record, RunFolder
from gwfm.store.runs.results import Results

# A reader can look through this many traits, and so gets each one's scan and loci.
_TRAITS_DRAWN_WHOLE, _FIGURES_FOR_A_WHOLE_TRAIT = 120, 4
_FIGURES_FOR_ANY_RUN = 24
_TRAITS_FOR_A_FIGURE = 20
_FIGURES_FOR_A_CIS_RUN, _CIS_TRAITS_FOR_A_FIGURE = 8, 200
_TESTS_FOR_A_FIGURE = 400_000


@dataclass(frozen=True)
class Source:
    """`choose` gives the keys of the drawings of some traits and loci.

    `page` takes what draws its figures, the most to draw, and the keys of those to draw first.
    `affordable_figures` is how many a run can draw without being noticeably slower.
    """

    drawings: list[Drawing]
    choose: Callable[[Sequence[str], Sequence[str]], set[str]]
    page: Callable[[Draw, int | None, Collection[str]], bytes]
    affordable_figures: int


def run_source(folder: RunFolder, record: Record) -> Source:
    results = Results(folder)
    findings = read_findings(results, record)
    overlaps = find_overlaps(results, findings)
    drawings = run_drawings(results, findings, overlaps)
    return Source(
        drawings,
        partial(_choose, folder, findings),
        partial(run_page, results, findings, overlaps, drawings),
        _affordable_figures(findings),
    )


def _affordable_figures(findings: Findings) -> int:
    """It grows with the size of the scan, and not with the clock, so that pages can be repeated."""
    n_traits = len(findings.traits)
    whole = _FIGURES_FOR_A_WHOLE_TRAIT * n_traits if n_traits <= _TRAITS_DRAWN_WHOLE else 0
    if findings.cis_window is not None:
        return max(whole, _FIGURES_FOR_A_CIS_RUN + n_traits // _CIS_TRAITS_FOR_A_FIGURE)
    tests = sum(int(trait.row["n_tested"]) for trait in findings.traits)
    earned = n_traits // _TRAITS_FOR_A_FIGURE + tests // _TESTS_FOR_A_FIGURE
    return max(whole, _FIGURES_FOR_ANY_RUN + earned)


def _choose(
    folder: RunFolder, findings: Findings, traits: Sequence[str], loci: Sequence[str]
) -> set[str]:
    """A trait stands for its scan and its loci. A locus can be given without its trait."""
    keys, problems = set(), Problems()
    for name in traits:
        alike = [trait for trait in findings.traits if trait.name.lower() == name.lower()]
        found = [trait for trait in alike if trait.name == name] or alike
        for trait in found:
            keys |= {trait.anchor, *(locus.anchor for locus in trait.loci)}
        if not found:
            known = some(trait.name for trait in findings.traits)
            problems.add(f"{folder.url} has no trait {name}. Give one from traits.tsv: {known}")
    for name in loci:
        own = {x.anchor for x in findings.loci if x.id in (name, f"{x.trait}:{name}")}
        keys |= own
        if not own:
            known = some(locus.id for locus in findings.loci) or "it has none"
            problems.add(f"{folder.url} has no locus {name}. Give an id from loci.tsv: {known}")
    problems.raise_if_any()
    chosen = [locus for locus in findings.loci if locus.anchor in keys]
    keys |= {locus.expression_anchor for locus in chosen if locus.colocalized}
    return keys | {locus.founders_anchor for locus in chosen if locus.has_founders}
