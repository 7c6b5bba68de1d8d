"""The model stages: store each trait's design, decompose its kinship matrix, and fit it by REML."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial

import numpy as np

from gwfm.arrays import Ints
from gwfm.errors import InputError
from gwfm.io.design import Design
from gwfm.lmm.basis import Basis, share_bases
from gwfm.lmm.reml import fit_variance
from gwfm.pipeline.batches import filled, grouped
from gwfm.pipeline.keys import content_key
from gwfm.pipeline.run.kinship import SHARE_CORES_ABOVE, kinship_among, make_kinship
from gwfm.pipeline.run.workspace import Segment, Trait, Workspace, fit_name
from gwfm.pipeline.stages import Stages

log = logging.getLogger(__name__)

# Missing calls leave a few slightly negative eigenvalues. This share of the positive ones is more.
_MAX_NEGATIVE_SHARE = 0.1
_FITS_PER_TASK = 32
_ABSENT_SAMPLES_PER_TASK = 400


def store_designs(space: Workspace, designs: Mapping[str, Design]) -> list[Trait]:
    """Give each trait its key and its basis. One that an earlier run began keeps its basis."""
    store, shelf = space.store, space.shelf("designs")
    sample_sets = [design.samples for design in designs.values()]
    planned = share_bases(sample_sets, store.n_variants, len(space.segments()))
    earlier = {name.split("-")[0]: name for name in shelf.names()}
    model = (store.digest, space.kinship_key, asdict(space.filters), space.loco)
    traits = []
    for (name, design), basis in zip(designs.items(), planned, strict=True):
        arrays = {"samples": design.samples, "values": design.values}
        key = content_key(model, name, design.covariates, *arrays.values())
        if key in earlier and earlier[key] != f"{key}-{content_key(basis)}.npz":
            basis = shelf.read_arrays(earlier[key])["basis"]
        n_samples, n_covariates = design.covariates.shape
        traits.append(Trait(name, key, content_key(basis), n_samples, len(basis), n_covariates))
        if key not in earlier:
            name = traits[-1].design_name
            shelf.write_arrays(name, basis=basis, covariates=design.covariates, **arrays)
    return traits


def fit_models(
    space: Workspace, stages: Stages, traits: Sequence[Trait], supplied_kinship: str | None
) -> None:
    by_basis = grouped(traits, lambda trait: trait.samples_key)
    log.info("%d traits on %d sets of samples", len(traits), len(by_basis))
    groups = sorted(by_basis.values(), key=lambda group: -group[0].n_basis)
    work = [(group, segment) for group in groups for segment in space.segments()]
    _decompose_missing(space, stages, [(g[0], segment) for g, segment in work], supplied_kinship)
    fitted = set(space.shelf("fits").names())
    tasks = [
        partial(_fit, space, batch, segment)
        for group, segment in work
        for batch in filled((t for t in group if fit_name(t, segment) not in fitted), _fit_share)
    ]
    stages.run("REML", tasks)


def _fit_share(trait: Trait) -> float:
    return 1 / _FITS_PER_TASK + (trait.n_basis - trait.n_samples) / _ABSENT_SAMPLES_PER_TASK


def _decompose_missing(
    space: Workspace, stages: Stages, bases: list[tuple[Trait, Segment]], supplied: str | None
) -> None:
    present = set(space.shelf("bases").names())
    missing = [basis for basis in bases if space.basis_name(*basis) not in present]
    if not missing:
        log.info("Kinship: reusing the stored decompositions")
        return
    sample_sets = [_basis_samples(space, trait) for trait in {trait for trait, _ in missing}]
    needed = np.unique(np.concatenate(sample_sets))
    kinship = make_kinship(space, stages, needed, supplied)
    tasks = [partial(_decompose, space, kinship, *basis, supplied) for basis in missing]
    stages.run("Eigendecomposition", tasks, share_cores=len(needed) > SHARE_CORES_ABOVE)


def _basis_samples(space: Workspace, trait: Trait) -> Ints:
    return space.shelf("designs").read_arrays(trait.design_name)["basis"]


def _decompose(
    space: Workspace, kinship: str, trait: Trait, segment: Segment, supplied: str | None
) -> None:
    samples = _basis_samples(space, trait)
    basis = Basis.of(kinship_among(space, kinship, samples, segment), samples)
    if (basis.variances - basis.values).sum() > _MAX_NEGATIVE_SHARE * basis.variances.sum():
        raise InputError(
            f"{supplied} is not a covariance matrix: it has large negative eigenvalues. "
            "Give a kinship matrix, not distances, or leave --kinship out."
        )
    name = space.basis_name(trait, segment)
    space.shelf("bases").write_arrays(
        name, samples=samples, values=basis.values, vectors=basis.vectors
    )


def _fit(space: Workspace, traits: list[Trait], segment: Segment) -> None:
    for trait in traits:
        rotated = space.rotate(trait, segment)
        space.save_fit(trait, segment, rotated, fit_variance(rotated))
