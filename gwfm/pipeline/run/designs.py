"""Each trait's records become what the model takes: a value and a weight for each genotype."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np

from gwfm.arrays import Floats
from gwfm.errors import InputError
from gwfm.io.covariates import independent_columns, unit_columns
from gwfm.io.design import Design, check_model
from gwfm.lmm.basis import share_bases
from gwfm.panel.replicates import LineMeans, line_means, must_pool
from gwfm.pipeline.keys import content_key
from gwfm.pipeline.run.survey import Survey
from gwfm.pipeline.run.workspace import Trait, Workspace

log = logging.getLogger(__name__)


def store_designs(
    space: Workspace, designs: Mapping[str, Design]
) -> tuple[list[Trait], dict[str, str]]:
    """Give each trait its key and its basis, and say why any other cannot be analysed.

    A trait that an earlier run began keeps its basis.
    """
    store, shelf, survey = space.store, space.shelf("designs"), space.survey
    records = {name: _with_sex(design, survey) for name, design in designs.items()}
    means, unusable = {}, {}
    for name, design in records.items():
        try:
            means[name] = _by_line(name, design, survey)
        except InputError as error:
            unusable[name] = str(error)
    planned = {name: own.lines for name, own in means.items()}
    sharing = [name for name, own in means.items() if own.weights is None]
    if sharing and survey.kinship != "none":
        sets = [planned[name] for name in sharing]
        planned |= zip(
            sharing, share_bases(sets, store.n_variants, len(space.segments())), strict=True
        )
    earlier = {name.split("-")[0]: name for name in shelf.names()}
    model = (store.digest, space.kinship_key, asdict(space.filters), space.loco)
    traits = []
    for name, own in means.items():
        design, basis = records[name], planned[name]
        weights = {} if own.weights is None else {"weights": own.weights}
        arrays = {"samples": own.lines, "values": own.values, "covariates": own.covariates}
        key = content_key(model, name, design.unit, *arrays.values(), *weights.values())
        if key in earlier and earlier[key] != f"{key}-{content_key(basis)}.npz":
            basis = shelf.read_arrays(earlier[key])["basis"]
        samples_key = content_key(basis, *weights.values())
        counts = (len(np.unique(design.samples)), len(design.samples), design.covariates.shape[1])
        sizes = (len(own.lines), len(basis), own.covariates.shape[1])
        traits.append(Trait(name, key, samples_key, *sizes, counts))
        if key not in earlier:
            shelf.write_arrays(
                traits[-1].design_name, basis=basis, unit=design.unit, **arrays, **weights
            )
    return traits, unusable


def _with_sex(design: Design, survey: Survey) -> Design:
    """Where there are sex chromosomes, a difference between the sexes must not pass for a locus."""
    if survey.male is None:
        return design
    male = survey.male[design.samples]
    if design.male is not None:
        male = np.where(np.isnan(design.male), male, design.male)
    wider = np.column_stack([design.covariates, male == 1, np.isnan(male)])
    is_new = independent_columns(unit_columns(wider[:, 1:]))
    covariates = wider[:, np.append(True, is_new)]
    # A trait that is sex itself is a search for what determines it.
    return (
        design if _is_spanned(design.values, covariates) else replace(design, covariates=covariates)
    )


def _is_spanned(values: Floats, covariates: Floats) -> bool:
    units = unit_columns(np.column_stack([covariates[:, 1:], values]))
    return not independent_columns(units)[-1]


def _by_line(name: str, design: Design, survey: Survey) -> LineMeans:
    lines = survey.lines[design.samples]
    if not must_pool(lines, design.samples, design.values):
        lines = design.samples
    means = line_means(lines, design.values, design.covariates, design.weights, design.sites)
    check_model(name, means.values, means.covariates)
    if len(means.lines) < len(lines):
        log.info("%s: %d records of %d genotypes", name, len(lines), len(means.lines))
    return means
