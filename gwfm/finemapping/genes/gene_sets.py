"""From the posterior over variants to the probability, rank and set of genes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.config.finemap import FinemapSettings
from gwfm.finemapping.coverage import GeneCoverage
from gwfm.finemapping.enumeration import Enumeration
from gwfm.finemapping.model import Model
from gwfm.finemapping.sets import greedy_set, rank_groups, smallest_set, weight_rule_set

# With less than this inside the genes, too little of the sample is left to choose among them.
_ENOUGH_INSIDE = 0.8
_WORTH_A_NOTE = 0.05

Reweigh = Callable[[Floats], tuple[Enumeration, Model]]


@dataclass(frozen=True)
class GeneSummary:
    probability: Floats
    rank: Ints
    in_set: Flags
    curve: Floats
    outside_probability: float
    notes: list[str]

    @property
    def set_probability(self) -> float:
        return float(self.curve[self.in_set.sum() - 1]) if self.in_set.any() else 0.0


def summarise_genes(
    result: Enumeration,
    model: Model,
    shares: Floats,
    candidates: Flags | None,
    settings: FinemapSettings,
    reweigh: Reweigh,
) -> GeneSummary:
    """`reweigh` gives the posterior with each variant's prior odds multiplied by a factor.

    That conditions on the allowed genes exactly, as P(C) prod s_v(set) is P(C) prod s_v(allowed)
    times the product of the set's shares among the allowed genes.
    """
    n_genes = shares.shape[1]
    if not n_genes:
        return _without_set(np.empty(0), [])
    coverage = GeneCoverage(result, model, shares)
    given_signal = coverage.gene_probability()
    probability = result.signal_probability * given_signal
    allowed = np.ones(n_genes, bool) if candidates is None else candidates
    allowed_share = np.where(model.class_of >= 0, shares @ allowed.astype(shares.dtype), 0)
    if not allowed_share.any():
        kind = "gene" if candidates is None else "candidate gene"
        return _without_set(probability, [f"no variant is assigned to a {kind}"])

    inside = reachable = float(coverage.of_sets(allowed[None])[0])
    if inside < _ENOUGH_INSIDE:
        within = shares * allowed / np.where(allowed_share > 0, allowed_share, 1)[:, None]
        coverage = GeneCoverage(*reweigh(allowed_share), within)
        given_signal, reachable = coverage.gene_probability(), 1.0
    # Without a list, the promise is unconditional for as long as it can be kept.
    unconditional = candidates is None and inside > settings.rho
    target = settings.rho if unconditional else settings.rho * reachable
    groups = rank_groups(given_signal, allowed)
    in_set = _choose(coverage, given_signal, groups, target, settings)

    order = np.lexsort((np.where(allowed, groups, -probability), ~allowed, ~in_set))
    position = np.argsort(order)
    curve = np.maximum.accumulate(coverage.cumulative(np.where(allowed, position, -1))) / reachable
    curve = np.append(curve, np.full(n_genes - len(curve), curve[-1]))
    curve = np.minimum(curve if candidates is not None else curve * inside, 1)
    notes = _notes(1 - inside, candidates is not None, settings.rho)
    return GeneSummary(probability, position + 1, in_set, curve, 1 - inside, notes)


def _choose(
    coverage: GeneCoverage,
    probability: Floats,
    groups: Ints,
    target: float,
    settings: FinemapSettings,
) -> Flags:
    if settings.set_rule == "weights":
        return weight_rule_set(probability, groups, settings.rho)
    if settings.set_rule == "brute-force":
        return smallest_set(coverage, probability, groups, target)
    return greedy_set(coverage, groups, target)


def _without_set(probability: Floats, notes: list[str]) -> GeneSummary:
    rank = np.argsort(np.argsort(-probability, kind="stable")) + 1
    nothing = np.zeros(len(probability))
    return GeneSummary(probability, rank, nothing > 0, nothing, 1.0, notes)


def _notes(outside: float, has_candidates: bool, rho: float) -> list[str]:
    if has_candidates and outside > _WORTH_A_NOTE:
        return [
            f"a causal variant lies outside the candidate genes with probability {outside:.2f}; "
            "the set assumes that none does"
        ]
    if not has_candidates and outside >= 1 - rho:
        return [
            f"a causal variant belongs to no gene with probability {outside:.2f}, "
            f"so no set of genes reaches {rho:g}"
        ]
    return []
