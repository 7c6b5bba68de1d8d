"""Each trait's records become what the model takes: a value and a weight for each genotype."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError
from gwfm.io.samples.covariates import independent_columns, unit_columns
from gwfm.io.samples.design import Design, check_model
from gwfm.lmm.model import RotatedTrait, orthonormal_span
from gwfm.lmm.whitening import Whitening
from gwfm.panel.environments import split_sites
from gwfm.panel.replicates import LineMeans, line_means, must_pool
from gwfm.pipeline.core.work import Arrays, Item, content_key
from gwfm.pipeline.run.survey import Survey
from gwfm.pipeline.run.workspace import Trait, Workspace

log = logging.getLogger(__name__)

# Of alpha, for a trial's kinds of site together. The whole has the rest.
_SHARE_OF_THE_KINDS = 0.3


@dataclass(frozen=True)
class _Analysis:
    """A trait at all its sites, or at the `sites` of one kind."""

    name: str
    records: Design
    means: LineMeans
    sites: tuple[str, ...] = ()
    alpha_share: float = 1.0


def store_designs(
    space: Workspace,
    designs: Mapping[str, Design],
    direction: Ints | None = None,
    scopes: Mapping[str, str] | None = None,
    shared: list[str] | None = None,
) -> tuple[list[Trait], dict[str, str]]:
    """Give each analysis its key and its basis, and say why any trait cannot have one.

    One that an earlier run began keeps its basis. `direction` is each sample's in a cross, where
    it decides the X that a sample can have. `scopes` enter the traits' keys. With the list
    `shared`, equal covariates are stored once, and the names of their files are added to it.
    """
    shelf, survey = space.shelf("designs"), space.survey
    analyses, unusable = [], {}
    distinct: dict[bytes, Floats] = {}
    for name, design in designs.items():
        try:
            found = _analyses(name, _with_sex(design, survey, direction), survey)
            analyses += [_sharing_covariates(analysis, distinct) for analysis in found]
        except InputError as error:
            unusable[name] = str(error)
    earlier = {name.split("-")[0]: name for name in shelf.names()}
    model = (space.store.digest, space.kinship_key, asdict(space.filters), space.loco)
    traits = []
    for analysis, basis in zip(analyses, _plan_bases(space, analyses), strict=True):
        records, own = analysis.records, analysis.means
        weights = {} if own.weights is None else {"weights": own.weights}
        arrays = {"samples": own.lines, "values": own.values, "covariates": own.covariates}
        key = content_key(model, analysis.name, records.unit, *arrays.values(), *weights.values())
        key = key if scopes is None else content_key(key, scopes[analysis.name])
        if shared is not None:
            del arrays["covariates"]
            arrays["covariates_key"] = _store_once(space, own.lines, own.covariates, shared)
        if key in earlier and earlier[key] != f"{key}-{content_key(basis)}.npz":
            basis = shelf.read_arrays(earlier[key])["basis"]
        n_records, n_columns = records.covariates.shape
        trait = Trait(
            name=analysis.name,
            key=key,
            samples_key=content_key(basis, *weights.values()),
            n_lines=len(own.lines),
            n_basis=len(basis),
            n_covariates=own.covariates.shape[1],
            counts=(len(np.unique(records.samples)), n_records, n_columns),
            sites=analysis.sites,
            alpha_share=analysis.alpha_share,
            sex_chi_square=_sex_chi_square(designs[analysis.name], space.survey),
        )
        if key not in earlier:
            shelf.write_arrays(
                trait.design_name, basis=basis, unit=records.unit, **arrays, **weights
            )
        traits.append(trait)
    return traits, unusable


def _sharing_covariates(analysis: _Analysis, distinct: dict[bytes, Floats]) -> _Analysis:
    """Twenty thousand copies of one matrix would fill the memory."""

    def one_copy(matrix: Floats) -> Floats:
        return distinct.setdefault(repr(matrix.shape).encode() + matrix.tobytes(), matrix)

    records = replace(analysis.records, covariates=one_copy(analysis.records.covariates))
    means = replace(analysis.means, covariates=one_copy(analysis.means.covariates))
    return replace(analysis, records=records, means=means)


def _store_once(
    space: Workspace, samples: Ints, covariates: Floats, stored: list[str]
) -> NDArray[Any]:
    item = Item(space.shelf("covariates"), f"{content_key(samples, covariates)}.npz")
    if item.name not in stored:
        stored.append(item.name)
        if not item.exists():
            item.write(covariates=covariates)
    return np.array(item.name)


def read_design(space: Workspace, trait: Trait) -> Arrays:
    design = space.shelf("designs").read_arrays(trait.design_name)
    if "covariates_key" in design:
        design |= _read_covariates(Item(space.shelf("covariates"), design["covariates_key"].item()))
    return design


@lru_cache(maxsize=4)
def _read_covariates(item: Item) -> Arrays:
    return item.read()


def rotate_design(basis: Whitening, design: Arrays) -> RotatedTrait:
    samples, unit = design["samples"], float(design["unit"])
    return RotatedTrait.of(basis, samples, design["values"], design["covariates"], unit)


def _plan_bases(space: Workspace, analyses: list[_Analysis]) -> list[Ints]:
    """Weights belong to a basis, so only analyses without them can borrow one."""
    planned = [analysis.means.lines for analysis in analyses]
    sharing = [index for index, each in enumerate(analyses) if each.means.weights is None]
    if space.survey.kinship != "none":
        sets = [planned[index] for index in sharing]
        shared = space.spaces.share(sets, len(space.segments()))
        for index, samples in zip(sharing, shared, strict=True):
            if len(planned[index]) >= space.least_present * len(samples):
                planned[index] = samples
    return planned


def _with_sex(design: Design, survey: Survey, direction: Ints | None = None) -> Design:
    """Where there are sex chromosomes, a difference between the sexes must not pass for a locus."""
    if survey.male is None:
        return design
    male = survey.male[design.samples]
    if design.male is not None:
        male = np.where(np.isnan(design.male), male, design.male)
    strata = [
        male == 1,
        np.isnan(male),
        *(() if direction is None else [direction[design.samples]]),
    ]
    wider = np.column_stack([design.covariates, *strata, design.values])
    is_new = np.append(True, independent_columns(unit_columns(wider[:, 1:])))
    # A trait that is sex itself is a search for what determines it.
    return replace(design, covariates=wider[:, is_new][:, :-1]) if is_new[-1] else design


def _sex_chi_square(design: Design, survey: Survey) -> float:
    """What inferred sex explains of a trait, beyond the user's own covariates."""
    if not survey.is_sex_inferred:
        return 0.0
    without, beside = (
        np.square(design.values - span @ (span.T @ design.values)).sum()
        for span in (
            orthonormal_span(each.covariates) for each in (design, _with_sex(design, survey))
        )
    )
    return round(float(len(np.unique(design.samples)) * (without / beside - 1)), 1)


def _analyses(name: str, design: Design, survey: Survey) -> list[_Analysis]:
    """The trait as a whole comes first."""
    whole = _Analysis(name, design, _by_line(name, design, survey))
    if (n_lines := len(whole.means.lines)) < len(design.samples):
        log.info("%s: %d records of %d genotypes", name, len(design.samples), n_lines)
    kinds = list(_kinds_of_site(name, design, survey))
    if not kinds:
        return [whole]
    parts = [replace(kind, alpha_share=_SHARE_OF_THE_KINDS / len(kinds)) for kind in kinds]
    return [replace(whole, alpha_share=1 - _SHARE_OF_THE_KINDS), *parts]


def _kinds_of_site(name: str, design: Design, survey: Survey) -> Iterator[_Analysis]:
    """A QTL that acts only under some conditions is diluted in the mean over all sites."""
    if design.sites is None:
        return
    lines = survey.lines[design.samples]
    for chosen in split_sites(lines, design.sites, design.values, design.covariates):
        part = design.take(chosen)
        sites = tuple(design.site_names[site] for site in np.unique(design.sites[chosen]))
        # A kind with too few lines still counts in the whole.
        with suppress(InputError):
            means = _by_line(name, part, survey)
            yield _Analysis(name, part, means, sites)


def _by_line(name: str, design: Design, survey: Survey) -> LineMeans:
    lines = survey.lines[design.samples]
    if not must_pool(lines, design.samples, design.values):
        lines = design.samples
    means = line_means(lines, design.values, design.covariates, design.weights, design.sites)
    check_model(name, means.values, means.covariates)
    return means
