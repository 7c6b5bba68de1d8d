"""Stage 4: the genome-wide fit, and everything that is reported about it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.graphical import links
from gwfm.graphical.averaged import averaged_stages
from gwfm.graphical.averaged.averaging import Edges, first_identical
from gwfm.graphical.averaged.edge_prior import EdgePrior
from gwfm.graphical.decomposable.annealing import NO_EDGES
from gwfm.graphical.decomposable.paper_stages import PaperScoring
from gwfm.graphical.decomposable.pruning import induced, within
from gwfm.graphical.draws import draw_decomposable, draw_outcomes
from gwfm.graphical.links import Interaction, Link
from gwfm.graphical.people import People, Target, Variable
from gwfm.graphical.regression import NO_TEST, Test
from gwfm.graphical.survivors import Survivors

_LEAST_LISTED, _LEAST_LISTED_MATE = 0.01, 0.001
_MOST_MATES_SHOWN = 4
_MOST_LOCI_DRAWN = 200


@dataclass(frozen=True)
class Marginal:
    """One variable's levels in each draw from the model."""

    levels: Ints
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Conclusion:
    """`graph` has the hubs and then the loci in `shown`. `draws` has the hubs, then `drawn`."""

    edges: list[Edges]
    links: list[Link]
    cliques: list[list[Interaction]]
    shown: Ints
    graph: Ints
    drawn: Ints
    draws: list[Marginal]
    n_people: int


def best_first(edges: Edges) -> Ints:
    """The selected loci, the most probable first."""
    order = np.argsort(-edges.group_probability, kind="stable")
    return np.asarray(edges.loci[order[edges.selected[order]]])


def listed(edges: Edges, dosage: Floats) -> Ints:
    """The candidates worth a row, by group and then by probability."""
    twin = first_identical(dosage[edges.loci])
    mate = (edges.probability >= _LEAST_LISTED_MATE) | (twin == twin[edges.leader])
    keep = (edges.probability >= _LEAST_LISTED) | (edges.selected[edges.leader] & mate)
    order = np.lexsort(
        (~edges.selected, -edges.probability, edges.leader, -edges.group_probability)
    )
    return np.asarray(order[keep[order]])


def effects(target: Target, edges: Edges, members: Ints, dosage: Floats) -> list[Test]:
    """Test each of the candidates `members`, given the selected variants of the other groups."""
    own = dosage[edges.loci][:, target.rows].astype(float)
    chosen = np.flatnonzero(edges.selected)
    left_out, model, tests = -1, target.given(own[chosen]), []
    for member in members:
        leader = edges.leader[member] if edges.selected[edges.leader[member]] else -1
        if leader != left_out:
            left_out, model = leader, target.given(own[chosen[chosen != leader]])
        tests.append(model.test(own[member][:, None]))
    return tests


def conclude_averaged(
    people: People,
    targets: Sequence[Target],
    loci: Survivors,
    genes: Ints,
    population: Ints,
    prior: EdgePrior,
    penalty: float,
    rng: np.random.Generator,
) -> Conclusion:
    found = averaged_stages.conclude(loci, genes, targets, prior, rng)
    selected = [loci.dosage[best_first(edges)] for edges in found]
    shown = np.unique(np.concatenate([edges.loci[_leading(edges)] for edges in found]))
    linkage = averaged_stages.fit_linkage(
        loci.haplotypes[shown], population, NO_EDGES, penalty, rng
    )
    person, levels = draw_outcomes(people, selected, rng)
    drawn = _drawn_loci(found)
    given = [variable.discrete() for variable in (people.population, *people.covariates)]
    draws = [Marginal(each.values[person].astype(int), each.labels) for each in given]
    draws += [
        Marginal(own, o.discrete().labels) for own, o in zip(levels, people.outcomes, strict=True)
    ]
    calls = np.rint(loci.dosage[drawn]).astype(np.int8)
    return Conclusion(
        edges=found,
        links=links.covariate_links(people, penalty, rng) + links.outcome_links(people, selected),
        cliques=[links.moral_cliques(best_first(each), len(people.covariates)) for each in found],
        shown=shown,
        graph=np.where(linkage > 0, linkage + len(people.variables) - 1, 0),
        drawn=drawn,
        draws=draws + [Marginal(row[person], ("0", "1", "2")) for row in calls],
        n_people=len(people.rows_with([])),
    )


def conclude_paper(scoring: PaperScoring, loci: Survivors, rng: np.random.Generator) -> Conclusion:
    people, n_hubs, rows = scoring.people, scoring.n_hubs, scoring.rows
    found, graph = scoring.conclude(loci, rng)
    keep = np.zeros(n_hubs + len(loci.rows), bool)
    keep[n_hubs + np.concatenate([edges.loci for edges in found])] = True
    keep = within(graph[graph[:, 0] >= n_hubs], keep, 1)
    keep[:n_hubs] = True
    drawn = _drawn_loci(found)
    wanted = np.concatenate([np.arange(n_hubs), n_hubs + drawn])
    levels = draw_decomposable(scoring.table(loci.haplotypes), n_hubs, graph, wanted, rng)
    labels = [_labels_among(variable, rows) for variable in people.variables] + [("0", "1")] * len(
        drawn
    )
    between_hubs = graph[graph[:, 1] < n_hubs].tolist()
    outcomes = range(n_hubs - len(people.outcomes), n_hubs)
    return Conclusion(
        edges=found,
        links=[Link(first, second, 1.0, NO_TEST) for first, second in between_hubs],
        cliques=[links.graph_cliques(graph, hub, people) for hub in outcomes],
        shown=np.flatnonzero(keep[n_hubs:]),
        graph=induced(graph, keep),
        drawn=drawn,
        draws=[Marginal(*pair) for pair in zip(levels, labels, strict=True)],
        n_people=len(rows),
    )


def _leading(edges: Edges) -> Flags:
    """Each selected variant and the most probable of its group."""
    keep = edges.selected.copy()
    for leader in np.flatnonzero(edges.selected):
        mates = np.flatnonzero((edges.leader == leader) & (edges.probability >= _LEAST_LISTED))
        keep[
            mates[np.argsort(-edges.probability[mates], kind="stable")[: 1 + _MOST_MATES_SHOWN]]
        ] = True
    return keep


def _drawn_loci(found: Sequence[Edges]) -> Ints:
    share = max(_MOST_LOCI_DRAWN // len(found), 1)
    return np.unique(np.concatenate([best_first(edges)[:share] for edges in found]))


def _labels_among(variable: Variable, rows: Ints) -> tuple[str, ...]:
    discrete = variable.discrete()
    return tuple(discrete.labels[int(code)] for code in np.unique(discrete.values[rows]))
