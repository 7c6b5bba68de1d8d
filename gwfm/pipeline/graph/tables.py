"""The tables, graph and model that `gwfm graph` leaves in its folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gwfm.arrays import Ints
from gwfm.graphical.averaged.averaging import Edges, first_identical
from gwfm.graphical.conclusion import Conclusion, best_first, effects, listed
from gwfm.graphical.links import product_tests
from gwfm.graphical.people import Target, Variable
from gwfm.graphical.regression import Test
from gwfm.graphical.survivors import Survivors
from gwfm.io.text.graphml import graphml_bytes
from gwfm.io.text.tsv import tsv_bytes
from gwfm.pipeline.graph.query import MODEL, StoredDraws
from gwfm.pipeline.graph.work import GraphStudy
from gwfm.store.folder import Folder

GRAPH = "graph.graphml"
_HEADERS = {
    "associations": "outcome variant chrom position gene probability selected group "
    "group_probability identical_to gene_id gene_distance effect_allele other_allele allele_count "
    "beta se statistic p",
    "genes": "outcome gene gene_id chrom start end n_variants probability best_variant n_selected "
    "in_pathway description synonyms",
    "links": "first second probability selected effect statistic df p",
    "interactions": "outcome kind first second statistic df p",
    "distributions": "outcome level given given_level probability people",
}
OUTPUTS = (*(f"{table}.tsv" for table in _HEADERS), GRAPH, MODEL)

Row = dict[str, Any]


@dataclass(frozen=True)
class FittedGraph:
    """`variants` describes the loci, row for row."""

    study: GraphStudy
    loci: Survivors
    variants: pd.DataFrame
    genes: pd.DataFrame
    conclusion: Conclusion
    scoring: str

    @cached_property
    def located(self) -> pd.DataFrame:
        """The variants with their genes, which are missing on a chromosome that has none."""
        row = self.study.gene[self.loci.rows]
        genes = self.genes.drop(columns="chrom").astype({"start": "Int64", "end": "Int64"})
        table = self.variants.join(genes.reindex(row).reset_index(drop=True))
        outside = np.maximum(table["start"] - table["position"], table["position"] - table["end"])
        return table.assign(
            gene_distance=pd.Series(outside).clip(lower=0),
            n_variants=self.study.gene_size[row],
            in_pathway=self.study.gene_weight[row] > 1,
        )

    def by_outcome(self) -> Iterator[tuple[Variable, Target, Edges]]:
        study = self.study
        return zip(study.people.outcomes, study.targets, self.conclusion.edges, strict=True)


def write_findings(out: Folder, findings: FittedGraph) -> None:
    associations = pd.concat([_associations(findings, *each) for each in findings.by_outcome()])
    links, model = _links(findings), _model(findings)
    tables = {
        "associations": associations,
        "genes": _genes(associations),
        "links": links,
        "interactions": pd.DataFrame(_interactions(findings)),
        "distributions": _distributions(findings, links, model),
    }
    for name, table in tables.items():
        out.write_bytes(f"{name}.tsv", tsv_bytes(table.reindex(columns=_HEADERS[name].split())))
    nodes, edges = _nodes(findings, associations), _edges(findings, associations, links)
    out.write_bytes(GRAPH, graphml_bytes(nodes, edges))
    out.write_bytes(MODEL, model.to_bytes())


def _associations(
    findings: FittedGraph, outcome: Variable, target: Target, edges: Edges
) -> pd.DataFrame:
    members = listed(edges, findings.loci.dosage)
    loci = edges.loci[members]
    dosage = findings.loci.dosage[loci][:, target.rows]
    table = findings.located.iloc[loci].reset_index(names="locus")
    tests = pd.DataFrame(
        effects(target, edges, members, findings.loci.dosage), columns=Test._fields
    )
    twin = first_identical(dosage)
    return table.join(tests.rename(columns={"effect": "beta"}).astype(float)).assign(
        outcome=outcome.name,
        probability=edges.probability[members],
        selected=edges.selected[members],
        group=pd.factorize(edges.leader[members])[0] + 1,
        group_probability=edges.group_probability[members],
        gene_probability=edges.gene_probability[members],
        identical_to=table["variant"].iloc[twin].where(twin != np.arange(len(twin))).array,
        allele_count=np.rint(dosage.sum(axis=1, dtype=float)).astype(int),
    )


def _genes(associations: pd.DataFrame) -> pd.DataFrame:
    keys = ["outcome", "gene_id"]
    table = associations[associations["probability"] > 0].dropna(subset="gene_id")
    table = table.assign(
        n_selected=table.groupby(keys)["selected"].transform("sum"),
        order=pd.factorize(table["outcome"])[0],
    )
    table = table.sort_values(
        ["order", "gene_probability", "probability"], ascending=[True, False, False], kind="stable"
    ).drop_duplicates(keys)
    return table.assign(probability=table["gene_probability"], best_variant=table["variant"])


def _links(findings: FittedGraph) -> pd.DataFrame:
    names = [variable.name for variable in findings.study.people.variables]
    rows = [
        (names[first], names[second], probability, probability > 0.5, first, second, *test)
        for first, second, probability, test in findings.conclusion.links
    ]
    columns = ["first", "second", "probability", "selected", "source", "target", *Test._fields]
    return pd.DataFrame(rows, columns=columns).astype({"selected": bool})


def _interactions(findings: FittedGraph) -> Iterator[Row]:
    people, names = findings.study.people, findings.variants["variant"]
    outcomes = zip(findings.by_outcome(), findings.conclusion.cliques, strict=True)
    for (outcome, target, edges), cliques in outcomes:
        main = (
            edges.loci[edges.probability == 1] if findings.scoring == "paper" else best_first(edges)
        )
        tests = product_tests(people, target, findings.loci.dosage, main, cliques)
        pairs = sorted(
            zip(cliques, tests, strict=True), key=lambda pair: np.nan_to_num(pair[1].p, nan=2)
        )
        for (locus, other, with_covariate), test in pairs:
            yield {
                "outcome": outcome.name,
                "kind": "gene-environment" if with_covariate else "gene-gene",
                "first": names.iloc[locus],
                "second": people.covariates[other].name if with_covariate else names.iloc[other],
                **test._asdict(),
            }


def _model(findings: FittedGraph) -> StoredDraws:
    variables, conclusion = findings.study.people.variables, findings.conclusion
    names = [variable.name for variable in variables]
    names += findings.variants["variant"].iloc[conclusion.drawn].tolist()
    columns: dict[str, Any] = {}
    for index, (name, draw) in enumerate(zip(names, conclusion.draws, strict=True)):
        column = pd.Categorical.from_codes(draw.levels, pd.Index(draw.labels))
        columns[f"{name}.{index}" if name in columns else name] = column
    cuts = {each.name: each.cuts().tolist() for each in variables if not each.labels}
    return StoredDraws(pd.DataFrame(columns), conclusion.n_people, cuts)


def _distributions(findings: FittedGraph, links: pd.DataFrame, model: StoredDraws) -> pd.DataFrame:
    chosen, tables = links[links["selected"]], []
    for outcome in (each for each in findings.study.people.outcomes if each.binary):
        for pair in zip(chosen["first"], chosen["second"], strict=True):
            if outcome.name in pair:
                given = pair[pair[0] == outcome.name]
                table = model.distribution([outcome.name], [given])
                table.columns = pd.Index(["given_level", "level", "probability", "people"])
                tables.append(table.assign(outcome=outcome.name, given=given))
    return pd.concat(tables) if tables else pd.DataFrame()


def _nodes(findings: FittedGraph, associations: pd.DataFrame) -> list[Row]:
    nodes: list[Row] = [
        {"label": each.name, "kind": each.role} for each in findings.study.people.variables
    ]
    best = associations.groupby("locus")[["selected", "probability"]].max()
    shown = findings.located.iloc[findings.conclusion.shown].join(best)
    shown = shown.assign(
        label=shown["variant"],
        kind="variant",
        selected=shown["selected"].eq(True),
        probability=shown["probability"].fillna(0.0),
    )
    columns = ["label", "kind", "chrom", "position", "gene", "selected", "probability"]
    return nodes + [dict(zip(columns, row, strict=True)) for row in shown[columns].to_numpy(object)]


def _edges(
    findings: FittedGraph, associations: pd.DataFrame, links: pd.DataFrame
) -> dict[tuple[int, int], Row]:
    variables, shown = findings.study.people.variables, findings.conclusion.shown
    kinds = {"population": "ancestry", "covariate": "covariate", "outcome": "association"}
    edges: dict[tuple[int, int], Row] = {}
    for first, second in findings.conclusion.graph.tolist():
        kind = kinds[variables[first].role] if first < len(variables) else "ld"
        edges[first, second] = {"kind": kind, "probability": 1.0}
    chosen = links.loc[links["selected"], ["source", "target", "probability", "effect"]]
    for first, second, probability, effect in chosen.itertuples(index=False):
        edges[first, second] = {"kind": "link", "probability": probability, "effect": effect}
    hub = {variable.name: index for index, variable in enumerate(variables)}
    selected = associations.groupby(["outcome", "group"])["selected"].transform("any")
    drawn = associations[
        selected & associations["locus"].isin(shown) & (associations["probability"] > 0)
    ]
    vertex: Ints = len(variables) + np.searchsorted(shown, drawn["locus"])
    for second, outcome, probability, effect in zip(
        vertex.tolist(), drawn["outcome"], drawn["probability"], drawn["beta"], strict=True
    ):
        edges[hub[outcome], second] = {
            "kind": "association",
            "probability": probability,
            "effect": effect,
        }
    return edges
