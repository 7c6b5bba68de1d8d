"""The memory, disk and rough time of each stage of a run on genotypes, from its sizes alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gwfm.lmm.ld import MOST_HELD_CELLS
from gwfm.lmm.spaces import MOST_MODEL_CELLS, Spaces
from gwfm.pipeline.core.batches import rows_per_read
from gwfm.pipeline.run.components import CACHED_BYTES, MOST_MARKERS, WINDOW_CELLS
from gwfm.pipeline.run.scan import SCORES_PER_TASK

# Measured on one core of the machine that docs/speed.md describes.
_OPERATIONS_A_SECOND = 1e11
_SECONDS_A_GENOTYPE, _SECONDS_A_TEST, _SECONDS_A_LOCUS = 3e-9, 4e-7, 0.3
# One row times a matrix waits for memory.
_SECONDS_A_CELL = 2.5e-10
_BYTES_A_CALL, _BYTES_A_TEST = 0.3, 75
# Copies of a block of genotypes, and of a task's scores, that are alive at once.
_BYTES_A_GENOTYPE, _BYTES_A_SCORE = 20, 60
_BYTES_A_COVARIATE = 48
# The matrix, its eigenvectors and LAPACK's workspace, in single precision.
_BYTES_A_PAIR = 16
_SURVEY_VARIANTS = (256, 1024)
USUAL_LOCI, USUAL_LOCUS_VARIANTS = 3, 300


@dataclass(frozen=True)
class StageEstimate:
    """`memory` is one task's, in bytes, and `disk` is what the stage leaves in the run's folder."""

    name: str
    memory: float
    disk: float
    core_seconds: float


@dataclass(frozen=True)
class Sizes:
    """`bases` are the sizes of the sets of samples. Each has so many `decompositions`."""

    n_genotyped: int
    n_traits: int
    n_covariates: int
    bases: Sequence[int]
    decompositions: int
    spaces: Spaces
    has_kinship: bool
    is_imported: bool


def estimate_stages(sizes: Sizes) -> Iterator[StageEstimate]:
    spaces, n_traits, largest = sizes.spaces, sizes.n_traits, max(sizes.bases)
    n, m = sizes.n_genotyped, spaces.n_variants
    one_pass, reading = _SECONDS_A_GENOTYPE * n * m, _BYTES_A_GENOTYPE * n * rows_per_read(n)
    if not sizes.is_imported:
        yield StageEstimate("import", 2**28, _BYTES_A_CALL * n * m, one_pass)
    surveyed = n * min(max(2**26 // n, _SURVEY_VARIANTS[0]), _SURVEY_VARIANTS[1], m)
    yield StageEstimate("survey", _BYTES_A_GENOTYPE * surveyed, 256 * n, 1 + 2e-7 * surveyed)

    held = width = scanning = 0.0
    if sizes.has_kinship:
        wide = [size for size in sizes.bases if spaces.in_marker_space(size)]
        rank = spaces.rank if wide and spaces.rank else 0
        widths = [rank if spaces.in_marker_space(size) else size for size in sizes.bases]
        pairs, width = max(widths) ** 2, max(widths)
        # A whole kinship takes two bytes a value if there are dosages or missing calls.
        stored = rank * n * (2 if rank == m else 1)
        codes, costs = min(stored, CACHED_BYTES), [spaces.costs(size) for size in sizes.bases]
        narrow = max((size for size in sizes.bases if size not in wide), default=0)
        operations = sum(spaces.costs(size).kinship for size in wide) + narrow**2 * m
        seconds = operations / _OPERATIONS_A_SECOND + one_pass * (narrow > 0)
        seconds += 3 * _SECONDS_A_GENOTYPE * n * min(m, MOST_MARKERS) * bool(wide)
        memory = max(reading, 12 * min(WINDOW_CELLS, rank * n)) + codes + 4 * pairs
        yield StageEstimate("kinship", memory, stored + 4 * narrow**2, seconds)
        seconds = sum(cost.decomposition for cost in costs) / _OPERATIONS_A_SECOND
        disk = sum(8 * each**2 if each == rank else 4 * each**2 for each in widths)
        memory = (_BYTES_A_PAIR + 8 * (width == rank)) * pairs + codes
        count = sizes.decompositions
        yield StageEstimate("decomposition", memory, disk * count, seconds * count)
        held, scanning = codes + 8 * pairs, sum(cost.scan for cost in costs) / _OPERATIONS_A_SECOND

    held += _BYTES_A_COVARIATE * largest * sizes.n_covariates
    rotation = _SECONDS_A_CELL * largest * (width + 100) * sizes.decompositions
    seconds = 3 * rotation * n_traits + one_pass * spaces.summarises(largest) * sizes.has_kinship
    disk = 8 * largest * n_traits * (sizes.decompositions + 3)
    yield StageEstimate("REML", held + reading, disk, seconds)
    scores = _BYTES_A_SCORE * max(SCORES_PER_TASK, m)
    scores += _BYTES_A_COVARIATE * min(largest * n_traits * sizes.n_covariates, MOST_MODEL_CELLS)
    seconds = scanning + 3 * one_pass * len(sizes.bases) + _SECONDS_A_TEST * m * n_traits
    yield StageEstimate("scan", held + reading + scores, _BYTES_A_TEST * m * n_traits, seconds)
    seconds = one_pass * 2 * (len(sizes.bases) + n_traits // 48) + 12 * rotation * n_traits
    n_loci = USUAL_LOCI * n_traits
    yield StageEstimate("locus search", held + reading + scores, 4 * largest * n_loci, seconds)
    whitening = 4 * largest * width * USUAL_LOCUS_VARIANTS / _OPERATIONS_A_SECOND
    rows = 4 * min(MOST_HELD_CELLS, largest * 10 * USUAL_LOCUS_VARIANTS)
    seconds = n_loci * (_SECONDS_A_LOCUS + whitening)
    yield StageEstimate("fine-mapping", held + reading + rows, 2e5 * n_loci, seconds)


def estimate_lines(stages: Sequence[StageEstimate]) -> list[str]:
    whole = StageEstimate(
        "all",
        max(stage.memory for stage in stages),
        sum(stage.disk for stage in stages),
        sum(stage.core_seconds for stage in stages),
    )
    rows = [("Stage", "Memory a task", "Disk", "Time on one core")]
    rows += [
        (s.name, _size(s.memory), _size(s.disk), _time(s.core_seconds)) for s in (*stages, whole)
    ]
    return ["{:<15}{:>13}{:>11}{:>19}".format(*row) for row in rows]


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


def _time(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.0f} h"
