"""The kinship stage: partial sums over stretches of the genome, or the user's own matrix."""

import logging
from functools import partial

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError
from gwfm.io.samples.kinship import KinshipFile, open_kinship
from gwfm.panel.agreement import confirmed_share
from gwfm.pipeline.core.batches import evenly, split
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, run_missing
from gwfm.pipeline.run.survey_stage import standardised_markers
from gwfm.pipeline.run.workspace import Segment, Workspace

log = logging.getLogger(__name__)

# A part is an n x n file, so it has to stand for several times n variants to be worth writing.
_PART_VARIANTS_PER_SAMPLE = 8
_MIN_PART_VARIANTS = 65_536
_MAX_PARTS = 256
# Above this share of the genotyped samples, covering them all lets later traits reuse the matrix.
_COVER_ALL_SHARE = 0.7
_SAMPLES_CHECKED, _FEWEST_VARIANTS_TO_CHECK = 4000, 50
# The least share of its close pairs' kinship that the genotypes must confirm. Ids, and genotypes
# of one region, earn a matrix the benefit of the doubt.
_LEAST_CONFIRMED, _LEAST_CONFIRMED_IN_DOUBT = 0.6, 0.3
SHARE_CORES_ABOVE = 2500
"""Samples above which a lone task is slow enough to be given idle cores."""


def plan_kinship(space: Workspace, needed: Ints, supplied: str | None) -> tuple[Item, Ints]:
    """A kinship matrix that covers the `needed` samples, and all that it covers."""
    store = space.store
    is_most = len(needed) > _COVER_ALL_SHARE * store.n_samples
    cover_all = is_most and supplied is None and not space.spaces.in_marker_space(store.n_samples)
    samples = np.arange(store.n_samples) if cover_all else needed
    return Item.named(space.shelf("kinship"), "matrix", space.kinship_key, samples), samples


def make_kinship(
    space: Workspace, stages: Stages, kinship: Item, samples: Ints, supplied: str | None
) -> None:
    n_sites = space.sites.n_variants
    size = max(_MIN_PART_VARIANTS, _PART_VARIANTS_PER_SAMPLE * len(samples))
    stretches = split(range(n_sites), min(2 * -(-n_sites // (2 * size)), _MAX_PARTS))
    parts = {kinship.beside(f"part{rows.start}"): rows for rows in stretches}
    if kinship.exists():
        log.info("Kinship: reusing the stored matrix")
    elif supplied is not None:
        stages.run("Kinship", [partial(_convert, space, samples, supplied, kinship)])
    else:
        tasks = [(part, partial(_sum_part, space, samples, parts[part], part)) for part in parts]
        run_missing(stages, "Kinship", tasks, len(samples) > SHARE_CORES_ABOVE)
        stages.run("Kinship sum", [partial(_sum_parts, samples, list(parts), kinship)])
    for part in parts:
        part.folder.remove(part.name)


def kinship_among(space: Workspace, kinship: Item, samples: Ints, segment: Segment) -> Floats:
    """The lower triangle of K for `samples`, without the segment's variants if it is left out."""
    stored = kinship.read()
    lower, n_variants = stored.pop("lower"), float(stored["n_variants"])
    if len(samples) < len(stored["samples"]):
        chosen = np.searchsorted(stored["samples"], samples)
        lower = np.take(np.take(lower, chosen, axis=0), chosen, axis=1)
    if segment.left_out:
        own = space.kinship_sum(samples, segment.rows)
        lower -= own.lower
        n_variants -= own.n_variants
    require_markers(n_variants, segment)
    lower /= n_variants
    return lower


def require_markers(count: float, segment: Segment) -> None:
    if count < 1e-6:
        fix = "Drop --loco" if segment.left_out else "Check --min-maf and --max-missing"
        raise InputError(f"No variant is left to estimate kinship from. {fix}.")


def _sum_part(space: Workspace, samples: Ints, rows: range, part: Item) -> None:
    total = space.kinship_sum(samples, rows)
    part.write(lower=total.lower, n_variants=total.n_variants)


def _sum_parts(samples: Ints, parts: list[Item], kinship: Item) -> None:
    total = parts[0].read()
    for part in parts[1:]:
        for name, values in part.read().items():
            total[name] += values
    kinship.write(samples=samples, **total)
    log.info(
        "Kinship of %d samples, from the variance of %d variants", len(samples), total["n_variants"]
    )


def _convert(space: Workspace, samples: Ints, supplied: str, kinship: Item) -> None:
    file = open_kinship(supplied, space.store.samples)
    matrix = file.read(space.store.n_samples)
    _check_against_genotypes(space, file, matrix, samples[evenly(len(samples), _SAMPLES_CHECKED)])
    # On the scale of our own matrix, the search for h covers the same range.
    lower = matrix[np.ix_(samples, samples)] / np.nanmean(np.diagonal(matrix))
    kinship.write(samples=samples, lower=lower, n_variants=1)


def _check_against_genotypes(
    space: Workspace, file: KinshipFile, matrix: Floats, samples: Ints
) -> None:
    markers = standardised_markers(space.store, list(space.survey.single), samples)
    if len(markers) < _FEWEST_VARIANTS_TO_CHECK:
        return
    in_doubt = file.is_joined_by_id or space.survey.structure.is_regional
    least = _LEAST_CONFIRMED_IN_DOUBT if in_doubt else _LEAST_CONFIRMED
    if confirmed_share(matrix[np.ix_(samples, samples)], markers) < least:
        cause = "Its ids may belong to other rows, or to other samples: make it again"
        if not file.is_joined_by_id:
            cause = "It is most likely in another order: put the ids on its rows and columns"
        raise InputError(
            f"{file.url} does not match the genotypes: samples that it calls close relatives are "
            f"not. {cause}, or leave --kinship out."
        )
