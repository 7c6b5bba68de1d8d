"""The page and figures of a `gwfm graph`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from gwfm.errors import InputError
from gwfm.reporting import methods, wording
from gwfm.reporting.figures.distributions import case_rates, draw_distributions
from gwfm.reporting.figures.graph import draw_graph
from gwfm.reporting.gallery import Drawing
from gwfm.reporting.graph_findings import GraphFindings, read_graph_findings
from gwfm.reporting.page import MOST_PAGE_BYTES, Draw, embed, render
from gwfm.reporting.source import Source
from gwfm.store.runs.folder import Record, RunFolder
from gwfm.store.runs.results import Row

_MOST_ROWS = 5000


@dataclass(frozen=True)
class Outcome:
    """`facts` is its entry in run.json. `linked` are the person-level variables beside it."""

    facts: Row
    variants: list[Row]
    linked: list[str]
    genes: list[tuple[str, float]]


def graph_source(folder: RunFolder, record: Record) -> Source:
    findings = read_graph_findings(folder, record)
    drawings = [Drawing("graph", "graph", partial(draw_graph, findings))]
    if rates := case_rates(findings):
        drawings.append(Drawing("cases", "cases", partial(draw_distributions, rates)))
    page = partial(_page, folder.url, findings, drawings)
    return Source(drawings, partial(_choose_nothing, folder), page, len(drawings))


def _choose_nothing(folder: RunFolder, traits: Sequence[str], loci: Sequence[str]) -> set[str]:
    if traits or loci:
        raise InputError(
            f"{folder.url} holds the results of `gwfm graph`, whose figures cover all its "
            "outcomes. Leave out --trait and --locus."
        )
    return set()


def _page(
    url: str,
    findings: GraphFindings,
    drawings: list[Drawing],
    draw: Draw,
    most_figures: int | None,
    _: object,
) -> bytes:
    outcomes = [_outcome(findings, facts) for facts in findings.record["outcomes"]]
    content = {
        "findings": findings,
        "headline": _headline(outcomes),
        "outcomes": outcomes,
        "pictures": embed(draw, drawings, most_figures),
        "methods": methods.graph_methods(findings.record),
        "reference": methods.GRAPHICAL_MODELS,
    }
    most = _MOST_ROWS
    while True:
        page = render("graph.html", findings.record, url, most=most, **content)
        if len(page) <= MOST_PAGE_BYTES or not most:
            return page
        most //= 2


def _outcome(findings: GraphFindings, facts: Row) -> Outcome:
    name = facts["name"]
    variants = [row for row in findings.selected("associations") if row["outcome"] == name]
    pairs = ((link["first"], link["second"]) for link in findings.selected("links"))
    linked = [pair[pair[0] == name] for pair in pairs if name in pair]
    genes = (row for row in findings.tables["genes"] if row["outcome"] == name)
    named = [(row["gene"], row["probability"]) for row in genes if row["n_selected"]]
    return Outcome(facts, variants, linked, named)


def _headline(outcomes: list[Outcome]) -> str:
    variants = {row["variant"] for outcome in outcomes for row in outcome.variants}
    named = [each.facts["name"] for each in outcomes if each.variants or not variants]
    subject = named[0] if len(named) == 1 else wording.count(len(named), "outcome")
    if 1 < len(named) <= 3 and variants:
        subject = wording.listed(named)
    if not variants:
        return f"No variant is directly linked to {'any of the ' * (len(named) > 1)}{subject}"
    verb = "is" if len(variants) == 1 else "are"
    return f"{wording.count(len(variants), 'variant')} {verb} directly linked to {subject}"
