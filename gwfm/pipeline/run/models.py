"""The model stages: decompose each trait's kinship matrix, and fit it by REML."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from gwfm.errors import InputError
from gwfm.lmm.basis import Basis
from gwfm.lmm.reml import fit_variance, without_kinship
from gwfm.pipeline.core.batches import filled, grouped
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, missing
from gwfm.pipeline.run.kinship import SHARE_CORES_ABOVE, kinship_among, make_kinship, plan_kinship
from gwfm.pipeline.run.marker_space import decompose_markers, make_components, measure_excess
from gwfm.pipeline.run.workspace import Segment, Trait, Workspace

log = logging.getLogger(__name__)

# Missing calls leave a few slightly negative eigenvalues. This share of the positive ones is more.
_MAX_NEGATIVE_SHARE = 0.1
_FITS_PER_TASK = 32
_ABSENT_SAMPLES_PER_TASK = 400


def decompose_kinships(
    space: Workspace, stages: Stages, traits: Sequence[Trait], supplied_kinship: str | None
) -> list[tuple[list[Trait], Segment]]:
    """Returns the traits of each basis."""
    by_basis = grouped(traits, lambda trait: trait.samples_key)
    log.info("%d traits on %d sets of samples", len(traits), len(by_basis))
    groups = sorted(by_basis.values(), key=lambda group: -group[0].n_basis)
    work = [(group, segment) for group in groups for segment in space.segments()]
    bases = grouped(
        ((group[0], segment) for group, segment in work),
        lambda basis: space.spaces.in_marker_space(basis[0].n_basis),
    )
    if in_marker_space := bases.get(True):
        make_components(space, stages)
        if pending := missing(in_marker_space, lambda basis: [space.basis_item(*basis)]):
            decompose_markers(space, stages, pending)
    for own in _by_matrix(space, bases.get(False, [])):
        _decompose_missing(space, stages, own, supplied_kinship)
    return work


def fit_models(
    space: Workspace, stages: Stages, traits: Sequence[Trait], supplied_kinship: str | None
) -> None:
    work = decompose_kinships(space, stages, traits, supplied_kinship)
    fits = [(trait, segment) for group, segment in work for trait in group]
    unfitted = missing(fits, lambda fit: [space.fit_item(*fit)])
    tasks = [
        partial(_fit, space, batch, segment)
        for (_, segment), own in grouped(unfitted, lambda f: (f[0].samples_key, f[1])).items()
        for batch in filled((trait for trait, _ in own), _fit_share)
    ]
    stages.run("REML", tasks)
    measure_excess(space, stages, traits)


def _fit_share(trait: Trait) -> float:
    return 1 / _FITS_PER_TASK + (trait.n_basis - trait.n_lines) / _ABSENT_SAMPLES_PER_TASK


def _by_matrix(
    space: Workspace, bases: list[tuple[Trait, Segment]]
) -> Iterator[list[tuple[Trait, Segment]]]:
    """Bases share a kinship matrix, unless so many small ones add up to a large study."""
    group: list[tuple[Trait, Segment]] = []
    covered = np.zeros(space.store.n_samples, bool)
    for own in grouped(bases, lambda basis: basis[0].samples_key).values():
        samples = space.members(own[0][0])[0]
        covered[samples] = True
        if group and space.spaces.in_marker_space(int(covered.sum())):
            yield group
            group, covered[:], covered[samples] = [], False, True
        group += own
    if group:
        yield group


def _decompose_missing(
    space: Workspace, stages: Stages, bases: list[tuple[Trait, Segment]], supplied: str | None
) -> None:
    sample_sets = [space.members(trait)[0] for trait in {trait for trait, _ in bases}]
    kinship, samples = plan_kinship(space, np.unique(np.concatenate(sample_sets)), supplied)
    stages.items_in_use.append(kinship.name)
    if not (bases := missing(bases, lambda basis: [space.basis_item(*basis)])):
        log.info("Kinship: reusing the stored decompositions")
        return
    if space.survey.kinship == "none":
        stages.run("Weights", [partial(_weigh, space, *basis) for basis in bases])
        return
    log.info("Kinship in sample space, for up to %d samples", max(map(len, sample_sets)))
    make_kinship(space, stages, kinship, samples, supplied)
    tasks = [partial(_decompose, space, kinship, *basis, supplied) for basis in bases]
    stages.run(
        "Eigendecomposition", tasks, share_cores=max(map(len, sample_sets)) > SHARE_CORES_ABOVE
    )


def _weigh(space: Workspace, trait: Trait, segment: Segment) -> None:
    samples, weights = space.members(trait)
    scales = np.ones(len(samples)) if weights is None else np.sqrt(weights)
    space.basis_item(trait, segment).write(samples=samples, vectors=scales.astype(np.float32))


def _decompose(
    space: Workspace, kinship: Item, trait: Trait, segment: Segment, supplied: str | None
) -> None:
    samples, weights = space.members(trait)
    basis = Basis.of(kinship_among(space, kinship, samples, segment), samples, weights)
    if (basis.variances - basis.values).sum() > _MAX_NEGATIVE_SHARE * basis.variances.sum():
        raise InputError(
            f"{supplied} is not a covariance matrix: it has large negative eigenvalues. "
            "Give a kinship matrix, not distances, or leave --kinship out."
        )
    arrays = {"samples": samples, "values": basis.values, "vectors": basis.vectors}
    arrays |= {} if weights is None else {"weights": weights}
    space.basis_item(trait, segment).write(**arrays)


def _fit(space: Workspace, traits: list[Trait], segment: Segment) -> None:
    for trait in traits:
        rotated = space.rotate(trait, segment)
        fit = fit_variance(rotated) if space.survey.scans_with_kinship else without_kinship(rotated)
        space.save_fit(trait, segment, rotated, fit)
