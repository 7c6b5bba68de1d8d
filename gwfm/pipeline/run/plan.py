"""What a run will do and what it needs, known before it starts."""

from dataclasses import dataclass

import numpy as np

from gwfm.cluster.memory import available_memory
from gwfm.config.run import RunSettings
from gwfm.errors import InputError
from gwfm.io.crosses.cross import CrossSource
from gwfm.lmm.spaces import MOST_IN_SAMPLE_SPACE, Spaces
from gwfm.pipeline.crosses.founders import MOST_POSITIONS
from gwfm.pipeline.expression.mapping import window_of
from gwfm.pipeline.run.estimates import (
    USUAL_LOCI,
    Sizes,
    StageEstimate,
    estimate_lines,
    estimate_stages,
)
from gwfm.pipeline.run.inputs import Inputs
from gwfm.pipeline.run.mapping import allows_marker_space
from gwfm.store.genotypes.manifest import is_store

_GB = 1e9
_PROCESS_BYTES = 0.5 * _GB
# For a file that must be read whole to be counted.
_USUAL_VARIANTS, _USUAL_CHROMOSOMES = 100_000, 22
_MOST_SEGMENTS = 100
_USUAL_FOUNDERS, _POSITIONS_IN_GAPS = 8, 2000


@dataclass(frozen=True)
class Plan:
    """`n_variants` is None where only reading the whole file would tell."""

    n_genotyped: int
    n_samples: int
    n_variants: int | None
    n_genes: int
    n_regions: int | None
    samples_by_trait: dict[str, int]
    task_bytes: int
    available_bytes: int | None
    kinship: str | None = None
    stages: tuple[StageEstimate, ...] = ()
    cis_window: int | None = None

    @property
    def tasks_at_once(self) -> int | None:
        """As many as fit in this machine's memory; None if the workers are elsewhere."""
        if self.available_bytes is None:
            return None
        return int((self.available_bytes - _PROCESS_BYTES) // self.task_bytes)

    def __str__(self) -> str:
        variants = "counted on import" if self.n_variants is None else f"{self.n_variants:,}"
        fewest, most = min(self.samples_by_trait.values()), max(self.samples_by_trait.values())
        each = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
        loci = "found by the scan" if self.n_regions is None else f"{self.n_regions:,} given"
        if self.cis_window is not None:
            loci = f"in cis, within {self.cis_window:,} bases of each trait"
        memory = (
            f"about {self.task_bytes / _GB:.1f} GB a task and {_PROCESS_BYTES / _GB} GB a process"
        )
        if self.available_bytes is not None:
            memory += f"; this machine has {self.available_bytes / _GB:.1f} GB"
        return "\n".join(
            [
                f"Samples   {self.n_samples:,} analysed of {self.n_genotyped:,} genotyped",
                f"Variants  {variants}",
                f"Traits    {len(self.samples_by_trait):,}, with {each} samples each",
                f"Genes     {self.n_genes:,}",
                f"Loci      {loci}",
                *([f"Kinship   {self.kinship}"] if self.kinship else []),
                f"Memory    {memory}",
                *(self._stage_lines() if self.stages else []),
            ]
        )

    def _stage_lines(self) -> list[str]:
        assumed = f"{USUAL_LOCI} loci a trait"
        if self.n_variants is None:
            assumed += f" and {_USUAL_VARIANTS:,} variants"
        note = f"These are rough, and assume {assumed}. Workers share most of the time."
        return ["", *estimate_lines(self.stages), note]


def _rotated_positions_bytes(inputs: Inputs, n_samples: int) -> int:
    """A cross's scan holds every founder's dosage at every position."""
    source = inputs.genotypes
    n_founders = len(source.cross.founders) if isinstance(source, CrossSource) else _USUAL_FOUNDERS
    n_positions = min(source.n_variants or MOST_POSITIONS, MOST_POSITIONS) + _POSITIONS_IN_GAPS
    return 4 * n_founders * n_positions * n_samples * inputs.is_cross


def _check_size(settings: RunSettings, inputs: Inputs, n_samples: int) -> None:
    if inputs.is_cross or inputs.places is not None:
        study, fix = "a cross" if inputs.is_cross else "a cis run", "Analyse a subset."
    elif settings.kinship_file is not None:
        study, fix = "a kinship file", "Leave --kinship out, and gwfm uses its own."
    else:
        return
    if n_samples > MOST_IN_SAMPLE_SPACE:
        raise InputError(
            f"{settings.phenotypes or settings.genotypes[0]}: {n_samples:,} samples have a "
            f"trait, and the limit for {study} is {MOST_IN_SAMPLE_SPACE:,}. {fix}"
        )


def _sizes(settings: RunSettings, inputs: Inputs) -> Sizes:
    source, designs = inputs.genotypes, inputs.designs.values()
    spaces = Spaces(source.n_variants or _USUAL_VARIANTS)
    if allows_marker_space(settings, inputs):
        spaces = Spaces.of(spaces.n_variants, settings.kinship_rank)
    count = 1 + len(source.chromosomes or range(_USUAL_CHROMOSOMES)) * bool(settings.loco)
    plain = [np.unique(own.samples) for own in designs if own.weights is None]
    shared = {samples.tobytes(): len(samples) for samples in spaces.share(plain, count)}
    weighted = {
        own.weights.tobytes(): len(own.samples) for own in designs if own.weights is not None
    }
    return Sizes(
        n_genotyped=source.samples.count,
        n_traits=len(designs),
        n_covariates=max(own.covariates.shape[1] for own in designs),
        bases=[min(size, source.samples.count) for size in (shared | weighted).values()],
        decompositions=min(count, _MOST_SEGMENTS),
        spaces=spaces,
        has_kinship=settings.kinship != "none",
        is_imported=is_store(settings.genotypes[0]),
    )


def _describe_kinship(sizes: Sizes) -> str:
    spaces, largest = sizes.spaces, max(sizes.bases)
    if not sizes.has_kinship:
        return "none"
    if spaces.summarises(largest):
        return f"in marker space, summarised by {spaces.rank:,} components"
    return "in marker space, whole" if spaces.in_marker_space(largest) else "in sample space"


def make_plan(settings: RunSettings, inputs: Inputs) -> Plan:
    """Refuses a run that is past the limit on samples, or cannot fit in this machine."""
    memory = available_memory()
    n_genotyped, n_variants = inputs.genotypes.samples.count, inputs.genotypes.n_variants
    analysed = np.zeros(n_genotyped, bool)
    for design in inputs.designs.values():
        analysed[design.samples] = True
    n_samples = int(analysed.sum())
    _check_size(settings, inputs, n_samples)
    sizes = _sizes(settings, inputs)
    stages = tuple(estimate_stages(sizes))
    task_bytes = int(max(stage.memory for stage in stages))
    task_bytes += _rotated_positions_bytes(inputs, n_samples)
    plan = Plan(
        n_genotyped=n_genotyped,
        n_samples=n_samples,
        n_variants=n_variants,
        n_genes=len(inputs.annotation.genes) if inputs.annotation else 0,
        n_regions=None if inputs.regions is None else len(inputs.regions),
        samples_by_trait={
            name: len(np.unique(own.samples)) for name, own in inputs.designs.items()
        },
        task_bytes=task_bytes,
        available_bytes=memory if settings.cluster.is_local else None,
        kinship=_describe_kinship(sizes),
        # Crosses and cis runs have other stages, whose work depends on what the files hold.
        stages=() if inputs.is_cross or inputs.places is not None else stages,
        cis_window=None if inputs.places is None else window_of(settings),
    )
    if plan.tasks_at_once is not None and plan.tasks_at_once < 1:
        raise InputError(
            f"{n_samples:,} samples need about {(task_bytes + _PROCESS_BYTES) / _GB:.1f} GB, and "
            f"this machine allows {memory / _GB:.1f} GB. Raise the job's limit or `ulimit -v`, or "
            "use a larger machine or a cluster."
        )
    return plan
