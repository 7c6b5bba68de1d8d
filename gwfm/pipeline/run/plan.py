"""What a run will do and the memory that it needs, known before it starts."""

from dataclasses import dataclass

import numpy as np

from gwfm.cluster.memory import available_memory
from gwfm.config.run import RunSettings
from gwfm.errors import InputError
from gwfm.io.crosses.cross import CrossSource
from gwfm.pipeline.core.batches import rows_per_read
from gwfm.pipeline.crosses.founders import MOST_POSITIONS
from gwfm.pipeline.run.inputs import Inputs
from gwfm.pipeline.run.scan import SCORES_PER_TASK

MAX_SAMPLES = 2_000_000
"""Of one run's traits together: LAPACK counts its workspace, 2 n^2, in 32 bits."""

_GB = 1e9
_PROCESS_BYTES = 0.5 * _GB
# The matrix, its eigenvectors and LAPACK's workspace, in single precision.
_BYTES_PER_PAIR = 16
# Copies of a block of genotypes, and of a task's scores, that are alive at once.
_BYTES_PER_GENOTYPE = 20
_BYTES_PER_SCORE = 60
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
                "Stages    import, survey, kinship, REML, scan, locus search, fine-mapping, merge",
                f"Memory    {memory}",
            ]
        )


def _rotated_positions_bytes(inputs: Inputs, n_samples: int) -> int:
    """A cross's scan holds every founder's dosage at every position."""
    source = inputs.genotypes
    n_founders = len(source.cross.founders) if isinstance(source, CrossSource) else _USUAL_FOUNDERS
    n_positions = min(source.n_variants or MOST_POSITIONS, MOST_POSITIONS) + _POSITIONS_IN_GAPS
    return 4 * n_founders * n_positions * n_samples * inputs.is_cross


def make_plan(settings: RunSettings, inputs: Inputs) -> Plan:
    """Refuses a run that is past the limit on samples, or cannot fit in this machine."""
    memory = available_memory()
    n_genotyped, n_variants = inputs.genotypes.samples.count, inputs.genotypes.n_variants
    analysed = np.zeros(n_genotyped, bool)
    for design in inputs.designs.values():
        analysed[design.samples] = True
    n_samples = int(analysed.sum())
    if n_samples > MAX_SAMPLES:
        raise InputError(
            f"{settings.phenotypes or settings.genotypes[0]}: {n_samples:,} samples have a "
            f"trait, and the limit is {MAX_SAMPLES:,}. Analyse a subset, or give summary "
            "statistics to `gwfm run --statistics`."
        )
    task_bytes = (
        _BYTES_PER_PAIR * min(n_samples,12000)**2 * (settings.kinship != "none")
        + _BYTES_PER_GENOTYPE * n_genotyped * rows_per_read(n_genotyped)
        + _rotated_positions_bytes(inputs, n_samples)
        + _BYTES_PER_SCORE * max(SCORES_PER_TASK, n_variants or 0)
    )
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
    )
    if plan.tasks_at_once is not None and plan.tasks_at_once < 1:
        raise InputError(
            f"{n_samples:,} samples need about {(task_bytes + _PROCESS_BYTES) / _GB:.1f} GB, and "
            f"this machine allows {memory / _GB:.1f} GB. Raise the job's limit or `ulimit -v`, or "
            "use a larger machine or a cluster."
        )
    return plan
