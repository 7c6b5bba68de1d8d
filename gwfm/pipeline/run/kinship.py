"""The kinship stage: partial sums over stretches of the genome, or the user's own matrix."""

import logging
from functools import partial

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError
from gwfm.lmm.kinship import KinshipSum
from gwfm.pipeline.batches import reads, split
from gwfm.pipeline.keys import content_key
from gwfm.pipeline.run.workspace import Segment, Workspace
from gwfm.pipeline.stages import Stages

log = logging.getLogger(__name__)

# A part is an n x n file, so it has to stand for several times n variants to be worth writing.
_PART_VARIANTS_PER_SAMPLE = 8
_MIN_PART_VARIANTS = 65_536
_MAX_PARTS = 256
# Above this share of the genotyped samples, covering them all lets later traits reuse the matrix.
_COVER_ALL_SHARE = 0.7
SHARE_CORES_ABOVE = 2500
"""Samples above which a lone task is slow enough to be given idle cores."""


def make_kinship(space: Workspace, stages: Stages, needed: Ints, supplied: str | None) -> str:
    """Store a kinship matrix that covers the `needed` samples, and return its name."""
    store, shelf = space.store, space.shelf("kinship")
    cover_all = supplied is None and len(needed) > _COVER_ALL_SHARE * store.n_samples
    samples = np.arange(store.n_samples) if cover_all else needed
    key = content_key(space.kinship_key, samples)
    name = f"{key}.npz"
    if shelf.exists(name):
        log.info("Kinship: reusing the stored matrix")
    else:
        shelf.write_arrays(f"{key}-samples.npz", samples=samples)
        if supplied is None:
            _sum_genome(space, stages, key, len(samples))
        else:
            stages.run("Kinship", [partial(_convert, space, key, supplied)])
    for leftover in shelf.names():
        if leftover.startswith(f"{key}-"):
            shelf.remove(leftover)
    return name


def _sum_genome(space: Workspace, stages: Stages, key: str, n_samples: int) -> None:
    size = max(_MIN_PART_VARIANTS, _PART_VARIANTS_PER_SAMPLE * n_samples)
    genome = range(space.store.n_variants)
    parts = split(genome, min(2 * -(-len(genome) // (2 * size)), _MAX_PARTS))
    present = set(space.shelf("kinship").names())
    tasks = [partial(_sum_part, space, key, p) for p in parts if _part_name(key, p) not in present]
    stages.run("Kinship", tasks, share_cores=n_samples > SHARE_CORES_ABOVE)
    (n_variants,) = stages.run("Kinship sum", [partial(_sum_parts, space, key, parts)])
    log.info("Kinship of %d samples from %d variants", n_samples, n_variants)


def kinship_among(space: Workspace, name: str, samples: Ints, segment: Segment) -> Floats:
    """The lower triangle of K for `samples`, without the segment's variants if it is left out."""
    stored = space.shelf("kinship").read_arrays(name)
    lower, n_variants = stored.pop("lower"), int(stored["n_variants"])
    if len(samples) < len(stored["samples"]):
        chosen = np.searchsorted(stored["samples"], samples)
        lower = np.take(np.take(lower, chosen, axis=0), chosen, axis=1)
    if segment.left_out:
        own = _sum(space, samples, segment.rows)
        lower -= own.lower
        n_variants -= own.n_variants
    if n_variants == 0:
        fix = "Drop --loco" if segment.left_out else "Check --min-maf and --max-missing"
        raise InputError(f"No variant is left to estimate kinship from. {fix}.")
    lower /= n_variants
    return lower


def _part_name(key: str, part: range) -> str:
    return f"{key}-{part.start}.npz"


def _samples(space: Workspace, key: str) -> Ints:
    return space.shelf("kinship").read_arrays(f"{key}-samples.npz")["samples"]


def _sum(space: Workspace, samples: Ints, rows: range) -> KinshipSum:
    store = space.store
    total = KinshipSum(samples, space.filters.min_maf, space.filters.max_missing)
    for piece in reads(rows, store.n_samples):
        total.add(space.dosages(piece.start, piece.stop))
    return total


def _sum_part(space: Workspace, key: str, part: range) -> None:
    total = _sum(space, _samples(space, key), part)
    shelf = space.shelf("kinship")
    shelf.write_arrays(_part_name(key, part), lower=total.lower, n_variants=total.n_variants)


def _sum_parts(space: Workspace, key: str, parts: list[range]) -> int:
    shelf = space.shelf("kinship")
    total = shelf.read_arrays(_part_name(key, parts[0]))
    for part in parts[1:]:
        for name, values in shelf.read_arrays(_part_name(key, part)).items():
            total[name] += values
    shelf.write_arrays(f"{key}.npz", samples=_samples(space, key), **total)
    return int(total["n_variants"])


def _convert(space: Workspace, key: str, supplied: str) -> None:
    from gwfm.io.kinship import read_kinship

    samples = _samples(space, key)
    matrix = read_kinship(supplied, space.store.samples)
    # On the scale of our own matrix, the search for h covers the same range.
    lower = matrix[np.ix_(samples, samples)] / np.nanmean(np.diagonal(matrix))
    space.shelf("kinship").write_arrays(f"{key}.npz", samples=samples, lower=lower, n_variants=1)
