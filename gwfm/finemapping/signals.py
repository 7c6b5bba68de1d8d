"""Group the probable variants of a locus by the signal that they stand for."""

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.enumeration import Enumeration
from gwfm.finemapping.ld import LD
from gwfm.finemapping.model import Model
from gwfm.finemapping.sets import rank_groups, weight_rule_set

_LEAST_R2 = 0.1
_NOTABLE_IF_UNLINKED = 0.05
_LEAST_PROBABILITY = 0.5
_VOTERS = 1000


def label_signals(result: Enumeration, model: Model, ld: LD, rho: float) -> Ints:
    """Each variant's signal, numbered from the strongest, or 0.

    The anchors are a typical configuration of the median size. A variant goes with the anchor whose
    place it most often takes, and a signal lists the variants that hold a share rho of its mass.
    """
    anchors = _anchors(result)
    anchors = anchors[np.argsort(-np.abs(model.z[anchors]), kind="stable")]
    r2 = ld.with_all(model.variants[anchors]).take(model.variants, axis=1) ** 2
    votes = _votes(result, r2) if len(anchors) > 1 else np.zeros_like(r2)
    nearest = np.where(votes.any(axis=0), votes.argmax(axis=0), r2.argmax(axis=0))
    linked = r2[nearest, np.arange(model.n_classes)] >= _LEAST_R2
    nearest[~linked & (result.expected < _NOTABLE_IF_UNLINKED)] = -1
    labels = np.zeros(model.n_classes + 1, np.int64)
    for anchor in range(len(anchors)):
        tagging = nearest == anchor
        if result.signal_probability * result.expected[tagging].sum() >= _LEAST_PROBABILITY:
            groups = rank_groups(result.expected / model.sizes, tagging)
            labels[:-1][weight_rule_set(result.expected, groups, rho)] = labels.max() + 1
    return labels[model.class_of]


def _votes(result: Enumeration, r2: Floats) -> Floats:
    """Pair each configuration's members with the anchors, closest first, and sum the pairings."""
    voters = np.argsort(-result.weights, kind="stable")[:_VOTERS]
    members, weights = result.members[voters], result.weights[voters]
    # The last row serves the -1 of an empty place.
    closeness = np.vstack([r2.T, np.full(len(r2), -1.0)]).take(members, axis=0)
    rows, votes = np.arange(len(members)), np.zeros(r2.shape)
    for _ in range(len(r2)):
        position, anchor = np.divmod(closeness.reshape(len(rows), -1).argmax(axis=1), len(r2))
        paired = closeness[rows, position, anchor] >= 0
        np.add.at(votes, (anchor, members[rows, position]), weights * paired)
        closeness[rows, position] = closeness[rows, :, anchor] = -1
    return votes


def _anchors(result: Enumeration) -> Ints:
    median = np.searchsorted(np.cumsum(result.counts), 0.5) + 1
    distance = np.abs((result.members >= 0).sum(axis=1) - median)
    typical = distance == distance.min()
    members = result.members[typical]
    score = result.weights[typical] * np.append(result.expected, 1)[members].prod(axis=1)
    best = members[score.argmax()]
    return np.unique(best[best >= 0])
