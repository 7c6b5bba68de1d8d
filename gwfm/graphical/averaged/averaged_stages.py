"""Stages 2 to 4 of the default scoring, a chain graph.

Loci and the population form a decomposable model that knows nothing of the outcomes. Each outcome
is then regressed on ancestry, the covariates and its own variants. Pruning keeps the loci within
three and then two edges of an outcome, counting any edge that has a chance, and leaving out the
neighbours that have no evidence at all of their own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Flags, Floats, Ints, Words
from gwfm.graphical.averaged.averaging import MOST_SLOTS, Edges, average_models, stepwise
from gwfm.graphical.averaged.edge_prior import EdgePrior, log_bayes_factor, shrinkage
from gwfm.graphical.decomposable.annealing import Schedule, anneal
from gwfm.graphical.decomposable.pruning import induced, within
from gwfm.graphical.decomposable.table import make_table
from gwfm.graphical.people import Target
from gwfm.graphical.regression import Regression
from gwfm.graphical.survivors import Survivors

Reader = Callable[[Ints], Floats]
"""Gives the dosages (loci, people) of sorted loci, with no missing values."""

MOST_CANDIDATES = 3_000
_LEAST_ODDS, _LEAST_BAYES_FACTOR = 0.005, 3.0
_NEIGHBOUR_BAYES_FACTOR = 1.5
_PROMISING_ODDS = 0.05
_LEAST_GROUP_PROBABILITY, _LEAST_PROBABILITY = 0.02, 1e-4
_CELLS_AT_ONCE = 2**21
_CHROMOSOME_SWEEPS, _GENOME_SWEEPS = 200, 1_500
_LINKAGE = Schedule(per_pair=1, at_least=10_000, most_pairs=100_000)


@dataclass(frozen=True)
class Screened:
    """`kappa` and `statistic` (outcomes, all loci) are given the covariates alone."""

    loci: Ints
    edges: Ints
    strength: Floats
    kappa: Floats
    statistic: Floats


def fit_linkage(
    haplotypes: Words,
    population: Ints,
    start: Ints,
    penalty: float,
    rng: np.random.Generator,
    reach: int | None = None,
) -> Ints:
    """The best graph of the population (vertex 0) and the loci."""
    table = make_table([np.repeat(population, 2)], haplotypes, 2 * len(population))
    return anneal(table, 1, start, rng, penalty=penalty, schedule=_LINKAGE, reach=reach)


def screen(
    read: Reader, genes: Ints, linkage: Ints, targets: Sequence[Target], prior: EdgePrior
) -> Screened:
    """Stage 2: weigh each locus alone, and again given the chromosome's best set."""
    n_loci = len(genes)
    statistic, kappa = _scan(read, n_loci, [(target, target.null) for target in targets], prior)
    strength = log_bayes_factor(statistic, kappa)
    log_odds = np.log(prior.odds(genes))
    given = {}
    for index, target in enumerate(targets):
        odds = strength[index] + log_odds
        if odds.max() > 0:
            loci = _strongest(np.where(odds > np.log(_PROMISING_ODDS), odds, -np.inf))
            dosage = read(loci)[:, target.rows]
            given[index] = (
                target,
                target.given(dosage[stepwise(target, dosage, genes[loci], prior)[1]]),
            )
    if given:
        again = log_bayes_factor(*_scan(read, n_loci, list(given.values()), prior))
        strength[list(given)] = np.maximum(strength[list(given)], again)
    for row in strength:
        edges = _worth_keeping(row, genes, prior)
        neighbours = _near(linkage, edges, 2) & (row > np.log(_NEIGHBOUR_BAYES_FACTOR))
        row[~(edges | neighbours)] = -np.inf
    return Screened(*_prune(linkage, strength), strength, kappa, statistic)


def refine(
    read: Reader,
    strength: Floats,
    genes: Ints,
    linkage: Ints,
    targets: Sequence[Target],
    prior: EdgePrior,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """Stage 3: the loci that averaging over one chromosome's models leaves, and their strength."""
    found = _average(read, strength, genes, targets, prior, _CHROMOSOME_SWEEPS, rng)
    strength = np.full(strength.shape, -np.inf)
    for row, edges in zip(strength, found, strict=True):
        likely = np.zeros(len(row), bool)
        likely[edges.loci] = edges.group_probability >= _LEAST_GROUP_PROBABILITY
        likely[edges.loci] &= edges.probability >= _LEAST_PROBABILITY
        row[_near(linkage, likely, 1)] = 0
        row[edges.loci] += edges.probability
    return _prune(linkage, strength)[0], strength


def conclude(
    loci: Survivors,
    genes: Ints,
    targets: Sequence[Target],
    prior: EdgePrior,
    rng: np.random.Generator,
) -> list[Edges]:
    """Stage 4: average over the models of the whole genome."""
    read = loci.dosage.__getitem__
    return _average(read, loci.strength, genes, targets, prior, _GENOME_SWEEPS, rng)


def is_crowded(edges: Edges) -> bool:
    """Whether an outcome came up against the limit on its candidates or on its model's size."""
    return len(edges.loci) == MOST_CANDIDATES or bool(edges.probability.sum() > 0.95 * MOST_SLOTS)


def _average(
    read: Reader,
    strength: Floats,
    genes: Ints,
    targets: Sequence[Target],
    prior: EdgePrior,
    sweeps: int,
    rng: np.random.Generator,
) -> list[Edges]:
    found = []
    for target, own in zip(targets, map(_strongest, strength), strict=True):
        dosage = read(own)[:, target.rows]
        found.append(average_models(target, own, dosage, genes[own], prior, sweeps, rng))
    return found


def _scan(
    read: Reader, n_loci: int, models: Sequence[tuple[Target, Regression]], prior: EdgePrior
) -> tuple[Floats, Floats]:
    """Score statistics and shrinkage, (models, loci)."""
    statistic, kappa = np.zeros((2, len(models), n_loci))
    step = max(_CELLS_AT_ONCE // max(len(target.rows) for target, _ in models), 1)
    for start in range(0, n_loci, step):
        loci = np.arange(start, min(start + step, n_loci))
        dosage = read(loci)
        for index, (target, model) in enumerate(models):
            everyone = len(target.rows) == dosage.shape[1]
            score, information = model.scores(dosage if everyone else dosage[:, target.rows])
            variance = 1 if model.binary else model.residual @ model.residual / model.df
            statistic[index, loci] = score**2 / (variance * np.maximum(information, 1e-6))
            kappa[index, loci] = shrinkage(information, prior.precision(model.binary))
    return statistic, kappa


def _worth_keeping(log_factor: Floats, genes: Ints, prior: EdgePrior) -> Flags:
    """Loci with some evidence of their own, and those that a promising gene would favour."""
    factor = np.exp(np.minimum(log_factor, 100))
    odds, further = factor * prior.odds(genes), factor * prior.further_odds(genes)
    own = (odds > _LEAST_ODDS) & (factor * prior.weight[genes] > _LEAST_BAYES_FACTOR)
    promising = np.isin(genes, genes[own & (odds > _PROMISING_ODDS)])
    favoured = (further > _PROMISING_ODDS) | (
        (further > _LEAST_ODDS) & (factor > _LEAST_BAYES_FACTOR)
    )
    return np.asarray(own | (promising & favoured))


def _strongest(strength: Floats) -> Ints:
    best = np.argsort(-strength, kind="stable")[:MOST_CANDIDATES]
    return np.sort(best[np.isfinite(strength[best])])


def _near(linkage: Ints, loci: Flags, steps: int) -> Flags:
    return within(linkage, np.append(False, loci), steps)[1:]


def _prune(linkage: Ints, strength: Floats) -> tuple[Ints, Ints]:
    keep = np.zeros(strength.shape[1], bool)
    for row in strength:
        keep[_strongest(row)] = True
    return np.flatnonzero(keep), induced(linkage, np.append(True, keep))
