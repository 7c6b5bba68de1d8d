"""Writes the GAW17 replica as ordinary input files. It is not the GAW17 data."""

from pathlib import Path

import numpy as np

from gwfm.errors import InputError
from gwfm.io.genotypes.bed import write_bed
from gwfm.io.text.tsv import tsv_bytes
from gwfm.pipeline.core.batches import reads
from gwfm.simulation.replica_design import PEOPLE, VARIANTS
from gwfm.simulation.replica_genotypes import Cohort, draw_cohort
from gwfm.simulation.replica_phenotypes import draw_phenotypes
from gwfm.store.folder import Folder

_FEWEST_PEOPLE, _FEWEST_VARIANTS = 50, 600


def write_replica(
    out: str,
    *,
    seed: int,
    replicates: int = 1,
    samples: int | None = None,
    variants: int | None = None,
) -> list[str]:
    """Write one set of genotypes and its replicates of the phenotypes; return the files' names."""
    n_people, n_variants = samples or PEOPLE, variants or VARIANTS
    if n_people < _FEWEST_PEOPLE or n_variants < _FEWEST_VARIANTS:
        raise InputError(
            f"The GAW17 replica needs --samples of at least {_FEWEST_PEOPLE} and --variants of at "
            f"least {_FEWEST_VARIANTS}, to hold its causal genes."
        )
    cohort_rng, *replicate_rngs = np.random.default_rng(seed).spawn(1 + replicates)
    cohort, folder = draw_cohort(cohort_rng, n_people, n_variants), Folder(out)
    names = write_cohort(folder, cohort)
    for number, rng in enumerate(replicate_rngs, 1):
        names.append("phenotypes.tsv" if number == 1 else f"phenotypes.{number}.tsv")
        folder.write_bytes(names[-1], tsv_bytes(draw_phenotypes(cohort, rng)))
    return names


def write_cohort(folder: Folder, cohort: Cohort) -> list[str]:
    variants, ids = cohort.variants, cohort.people["IID"].tolist()
    genes = cohort.genes.assign(start=cohort.genes["start"] - 1)[["chrom", "start", "end", "gene"]]
    folder.write_bytes("genes.bed", tsv_bytes(genes, header=False))
    causal = variants.dropna(subset="outcome")
    truth = causal.assign(frequency=causal["allele_count"] / (2 * len(ids)))
    folder.write_bytes("truth.tsv", tsv_bytes(truth))
    blocks = (cohort.dosages(rows) for rows in reads(range(len(variants)), len(ids)))
    alleles = variants.assign(effect_allele="T", other_allele="C")
    write_bed(Path(folder.locate("genotypes")), blocks, alleles, ids)
    return ["genotypes.bed", "genotypes.bim", "genotypes.fam", "genes.bed", "truth.tsv"]
