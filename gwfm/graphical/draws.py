"""Draws from a fitted model, from which any marginal or conditional distribution can be counted."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, ndtr

from gwfm.arrays import Floats, Ints
from gwfm.graphical.decomposable.chordal import families_of, make_graph
from gwfm.graphical.decomposable.table import BitTable, unpack
from gwfm.graphical.people import People, Variable, normal_scores
from gwfm.graphical.regression import logistic_mode

DRAWS = 200_000


def draw_decomposable(
    table: BitTable, n_hubs: int, edges: Ints, wanted: Ints, rng: np.random.Generator
) -> list[Ints]:
    """Levels of the `wanted` vertices, from the product of clique over separator frequencies.

    Along a perfect ordering, each vertex copies a random row that agrees on its parents.
    """
    size = len(table.levels)
    families = families_of(make_graph(n_hubs, size - n_hubs, edges), n_hubs, size)
    needed, order = set(wanted.tolist()), []
    for members, count in zip(families.members[::-1], families.size[::-1], strict=True):
        if members[count - 1] in needed:
            needed.update(members[:count].tolist())
            order.append(members[:count].tolist())
    observed: dict[int, Ints] = {}
    drawn: dict[int, Ints] = {}
    for *parents, vertex in reversed(order):
        first, levels = table.first_plane[vertex], table.levels[vertex]
        planes = unpack(table.planes[first : first + levels - 1], table.rows)
        observed[vertex] = (np.arange(1, levels) @ planes).astype(np.int16)
        row_cell, draw_cell = np.zeros(table.rows, int), np.zeros(DRAWS, int)
        for parent in parents:
            row_cell = row_cell * table.levels[parent] + observed[parent]
            draw_cell = draw_cell * table.levels[parent] + drawn[parent]
        counts = np.bincount(row_cell)
        pick = (np.cumsum(counts) - counts)[draw_cell] + rng.random(DRAWS) * counts[draw_cell]
        drawn[vertex] = observed[vertex][np.argsort(row_cell, kind="stable")][pick.astype(int)]
    return [drawn[vertex] for vertex in wanted.tolist()]


def draw_outcomes(
    people: People, selected: Sequence[Floats], rng: np.random.Generator
) -> tuple[Ints, list[Ints]]:
    """The person behind each draw, and each outcome's level, from the chain graph.

    Everyone keeps their covariates and genotypes. Traits get new residuals, with the observed
    distributions and rank correlations. Diseases then follow their logistic models, in turn.
    """
    rows = people.rows_with([])
    person = np.repeat(np.arange(len(rows)), -(-DRAWS // len(rows)))
    base = people.design((people.population, *people.covariates), rows)
    designs = {
        outcome: np.column_stack([base, dosage[:, rows].T])
        for outcome, dosage in zip(people.outcomes, selected, strict=True)
    }
    traits = [outcome for outcome in people.outcomes if not outcome.binary]
    drawn = _draw_traits(traits, designs, rows, person, rng) if traits else {}
    for disease in (outcome for outcome in people.outcomes if outcome.binary):
        drawn[disease] = _draw_disease(disease, designs[disease], drawn, rows, person, rng)
    levels = [
        drawn[outcome].astype(int)
        if outcome.binary
        else np.searchsorted(outcome.cuts(), drawn[outcome])
        for outcome in people.outcomes
    ]
    return rows[person], levels


def _draw_traits(
    traits: Sequence[Variable],
    designs: dict[Variable, Floats],
    rows: Ints,
    person: Ints,
    rng: np.random.Generator,
) -> dict[Variable, Floats]:
    means, residuals = [], []
    scores = np.zeros((len(traits), len(rows)))
    for row, trait in zip(scores, traits, strict=True):
        known, values, design = trait.known[rows], trait.values[rows], designs[trait]
        means.append(design @ np.linalg.lstsq(design[known], values[known], rcond=1e-8)[0])
        residuals.append(np.sort((values - means[-1])[known]))
        row[known] = normal_scores((values - means[-1])[known])
    present = np.array([trait.known[rows] for trait in traits], float)
    strength, directions = np.linalg.eigh(scores @ scores.T / np.maximum(present @ present.T, 1))
    root = directions * np.sqrt(np.maximum(strength, 0))
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    ranks = ndtr(root @ rng.standard_normal((len(traits), len(person))))
    return {
        trait: mean[person]
        + residual[(rank * len(residual)).astype(int).clip(max=len(residual) - 1)]
        for trait, mean, residual, rank in zip(traits, means, residuals, ranks, strict=True)
    }


def _draw_disease(
    disease: Variable,
    design: Floats,
    earlier: dict[Variable, Floats],
    rows: Ints,
    person: Ints,
    rng: np.random.Generator,
) -> Floats:
    scales = {other: (np.nanmean(other.values), np.nanstd(other.values)) for other in earlier}
    parents = [(other.values[rows] - mean) / spread for other, (mean, spread) in scales.items()]
    full = np.column_stack([design, *parents])
    known = disease.known[rows]
    complete = known & ~np.isnan(full).any(axis=1)
    # Filling in a parent weakens its effect, so that is left for when few people have them all.
    fitted = complete if 2 * complete.sum() > known.sum() else known
    coefficients = logistic_mode(np.nan_to_num(full[fitted]), disease.values[rows][fitted])[0]
    predictor = (design @ coefficients[: design.shape[1]])[person]
    for (other, (mean, spread)), slope in zip(
        scales.items(), coefficients[design.shape[1] :], strict=True
    ):
        predictor += slope * (earlier[other] - mean) / spread
    return np.asarray(rng.random(len(person)) < expit(predictor), float)
