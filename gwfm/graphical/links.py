"""Edges among outcomes, covariates and the population, and tests of interaction."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from gwfm.arrays import Floats, Ints
from gwfm.graphical.decomposable.annealing import NO_EDGES, Schedule, anneal
from gwfm.graphical.decomposable.table import make_table
from gwfm.graphical.people import People, Target, Variable
from gwfm.graphical.regression import NO_TEST, Test, regress

_MOST_INTERACTING = 20


class Link(NamedTuple):
    """`first` and `second` index `People.variables`."""

    first: int
    second: int
    probability: float
    test: Test


class Interaction(NamedTuple):
    """A locus, and either a second locus or the index of a covariate."""

    locus: int
    other: int
    with_covariate: bool


def outcome_links(people: People, selected: Sequence[Floats]) -> list[Link]:
    """Each outcome against each other variable, given the rest and the `selected` dosages.

    The probability is BIC's at even prior odds: log BF = (T - df log n) / 2.
    """
    variables, links = people.variables, []
    own = dict(zip(people.outcomes, selected, strict=True))
    for outcome in people.outcomes:
        parents = people.parents(outcome)
        peers = [other for other in people.outcomes if other.binary == outcome.binary]
        for term in (*parents, *peers[: peers.index(outcome)]):
            given = [other for other in parents if other is not term]
            dosage = own[outcome]
            if term not in parents:
                given += [other for other in peers if other not in (outcome, term)]
                dosage = np.concatenate([dosage, own[term]])
            rows = people.rows_with([outcome, term])
            test = _link_test(people, outcome, term, given, dosage, rows)
            chance = expit((test.statistic - test.df * np.log(len(rows))) / 2) if test.df else 0
            first, second = sorted((variables.index(term), variables.index(outcome)))
            links.append(Link(first, second, float(chance), test))
    return links


def _link_test(
    people: People,
    outcome: Variable,
    term: Variable,
    given: Sequence[Variable],
    dosage: Floats,
    rows: Ints,
) -> Test:
    if len(np.unique(outcome.values[rows])) < 2:
        return NO_TEST
    design = np.column_stack([people.design(given, rows), dosage[:, rows].T])
    return regress(outcome.values[rows], design, outcome.binary).test(people.columns(term, rows))


def covariate_links(people: People, penalty: float, rng: np.random.Generator) -> list[Link]:
    """The edges of the best decomposable model of the population and the covariates."""
    rows = people.rows_with([])
    hubs = people.hubs((people.population, *people.covariates), rows)
    table = make_table(hubs, np.zeros((0, -(-len(rows) // 64)), np.uint64), len(rows))
    edges = anneal(table, len(hubs), NO_EDGES, rng, penalty=penalty, schedule=Schedule(rounds=3))
    return [Link(first, second, 1.0, NO_TEST) for first, second in edges.tolist()]


def moral_cliques(loci: Ints, n_covariates: int) -> list[Interaction]:
    """In a chain graph any two parents of an outcome form a clique with it."""
    best = loci[:_MOST_INTERACTING].tolist()
    pairs = [Interaction(first, second, False) for first, second in combinations(best, 2)]
    return pairs + [
        Interaction(locus, other, True) for locus, other in product(best, range(n_covariates))
    ]


def graph_cliques(edges: Ints, outcome: int, people: People) -> list[Interaction]:
    """The triangles that join the hub `outcome` to two loci, or to a locus and a covariate."""
    n_hubs = len(people.variables)
    neighbours = np.setdiff1d(edges[(edges == outcome).any(axis=1)], [outcome])
    found = []
    for first, second in edges[np.isin(edges, neighbours).all(axis=1)].tolist():
        if first >= n_hubs:
            found.append(Interaction(first - n_hubs, second - n_hubs, False))
        elif second >= n_hubs and people.variables[first].role == "covariate":
            found.append(Interaction(second - n_hubs, first - 1, True))
    return found


def product_tests(
    people: People, target: Target, dosage: Floats, main: Ints, pairs: Iterable[Interaction]
) -> Iterator[Test]:
    """Test each pair's product, given the covariates and the loci in `main`."""
    model = target.given(dosage[main][:, target.rows])
    for locus, other, with_covariate in pairs:
        if with_covariate:
            factor = people.covariates[other].columns(target.rows)
        else:
            factor = dosage[other, target.rows][:, None]
        yield model.test(factor * dosage[locus, target.rows][:, None])
