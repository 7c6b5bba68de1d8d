"""The stages of the mixed model in marker space, each of which is a sum over blocks."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from gwfm.arrays import Floats
from gwfm.cluster.tasks import in_parallel, spare_cores
from gwfm.lmm.excess import excess_probes, excess_variances
from gwfm.lmm.genotypes import uncentred_probes
from gwfm.lmm.kinship import standardised
from gwfm.lmm.markers import MarkerBasis, roots_of
from gwfm.lmm.model import TraitModel
from gwfm.pipeline.core.batches import evenly, filled, grouped, light_reads, split
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, missing, run_missing
from gwfm.pipeline.run.kinship import require_markers
from gwfm.pipeline.run.workspace import WHOLE_GENOME, Segment, Trait, Workspace

log = logging.getLogger(__name__)

# Each is a matrix on disk until all are summed.
_MOST_PARTS = 32
_VARIANTS_FOR_EXCESS = 2**15
_TRAITS_PER_TASK = 128


def make_components(space: Workspace, stages: Stages) -> None:
    stored, windows = space.components, space.windows
    parts = missing(range(len(windows)), stored.items)
    read, filters = space.dosages_at, space.filters
    stages.run("Markers", [partial(stored.make, p, windows[p], read, filters) for p in parts])
    scales, rest, n_markers = stored.without(range(0))
    require_markers(n_markers, WHOLE_GENOME)
    log.info(
        "Kinship in marker space: %d components hold %.0f%% of the variance of %d markers",
        len(scales),
        100 * (1 - rest),
        n_markers,
    )


def decompose_markers(space: Workspace, stages: Stages, bases: list[tuple[Trait, Segment]]) -> None:
    """A set of samples has one matrix, whichever chromosome is left out."""
    shelf, sets = space.shelf("kinship"), grouped(bases, lambda basis: basis[0].samples_key)
    n_parts = min(len(space.components.blocks), -(-_MOST_PARTS // len(sets)))
    sums, parts = [], {}
    for key, ((trait, _), *_) in sets.items():
        pieces = split(range(trait.n_basis), n_parts)
        parts[key] = [
            Item.named(shelf, "sum", space.kinship_key, key, p.start, p.stop) for p in pieces
        ]
        own = zip(parts[key], pieces, strict=True)
        sums += [(part, partial(_sum_part, space, trait, piece, part)) for part, piece in own]
    run_missing(stages, "Kinship", sums)
    tasks = [partial(_decompose, space, parts[basis[0].samples_key], *basis) for basis in bases]
    stages.run("Eigendecomposition", tasks, share_cores=True)
    for part, _ in sums:
        shelf.remove(part.name)


def _sum_part(space: Workspace, trait: Trait, piece: range, part: Item) -> None:
    samples, weights = space.members(trait)
    own = slice(piece.start, piece.stop)
    part.write(
        lower=space.components.among(samples[own]).gram(roots_of(weights, len(samples))[own])
    )


def _decompose(space: Workspace, parts: list[Item], trait: Trait, segment: Segment) -> None:
    samples, weights = space.members(trait)
    scales, rest, _ = space.components.without(segment.rows if segment.left_out else range(0))
    require_markers(float(scales.sum() > 0), segment)
    lower = parts[0].read()["lower"]
    for part in parts[1:]:
        lower += part.read()["lower"]
    basis = MarkerBasis.of(space.components.among(samples), lower, scales, rest, weights)
    names = ("samples", "values", "mixing", "reflector", "diagonal", "rest", "weights")
    arrays = {name: held for name in names if (held := getattr(basis, name)) is not None}
    space.basis_item(trait, segment).write(**arrays)


def measure_excess(space: Workspace, stages: Stages, traits: Sequence[Trait]) -> None:
    """Of the traits whose kinship is a summary. They have been fitted."""
    summarised = [trait for trait in traits if space.has_excess(trait)]
    pending = missing(summarised, lambda trait: [space.excess_item(trait)])
    tasks = [
        partial(_measure, space, batch)
        for group in grouped(pending, lambda trait: trait.samples_key).values()
        for batch in filled(group, lambda trait: max(1 / _TRAITS_PER_TASK, trait.memory_share))
    ]
    if summarised:
        stages.run("Excess variance", tasks, share_cores=True)


@spare_cores()
def _measure(space: Workspace, traits: list[Trait]) -> None:
    models = [
        TraitModel.of(space.as_fitted(trait, WHOLE_GENOME), space.fit(trait, WHOLE_GENOME)["h"])
        for trait in traits
    ]
    store, samples = space.store, models[0].basis.samples
    probes = uncentred_probes(excess_probes(models), samples, store.n_samples)
    rows, filters = evenly(store.n_variants, _VARIANTS_FOR_EXCESS), space.filters

    def products(piece: range) -> Floats:
        dosages = space.dosages_at(rows[piece.start : piece.stop])
        return np.asarray(probes @ standardised(dosages, filters.min_maf, filters.max_missing)[0].T)

    pieces = light_reads(range(len(rows)), store.n_samples, len(probes))
    found = np.hstack(in_parallel(products, pieces))
    variances = excess_variances(models, found, len(samples), space.components.spread)
    for trait, model, variance in zip(traits, models, variances, strict=True):
        share = variance * float(model.weights[-1] / model.sigma) ** 2
        log.info("%s: the excess variance is %.2f of the noise", trait.name, share)
        space.excess_item(trait).write(variance=variance)
