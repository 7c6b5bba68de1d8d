"""Genes put on the genotypes' chromosomes, unless the two are seen to be of different builds."""

import logging
from collections.abc import Mapping

import pandas as pd

from gwfm.errors import InputError, some
from gwfm.io.annotation.builds import recognised_build
from gwfm.io.annotation.chromosomes import match_chromosomes
from gwfm.io.annotation.genes import Annotation
from gwfm.store.genotypes.reader import GenotypeStore

log = logging.getLogger(__name__)

_FIX = "Use genes from the genotypes' build, or lift one of them over."
# Variants this far past the last gene on most chromosomes point to another build or species.
_SUSPECT_OVERHANG = 1.2


def align_genes(annotation: Annotation, store: GenotypeStore) -> pd.DataFrame:
    """The genes on the store's chromosomes, with its labels and in its order, then by start."""
    genes = annotation.genes
    labels = [*genes["chrom"].unique(), *annotation.chromosome_lengths]
    matches = match_chromosomes(labels, store.chromosomes, annotation.url, annotation.aliases)
    _check_build(annotation, store, matches)
    genes = genes.assign(chrom=genes["chrom"].map(matches)).dropna(subset="chrom")
    if genes.empty:
        raise InputError(
            f"{annotation.url} has genes only on {some(annotation.genes['chrom'].unique())}, and "
            f"the genotypes are on {some(store.chromosomes)}. Give genes for the whole genome."
        )
    covered = set(genes["chrom"].unique())
    if bare := [chrom for chrom in store.chromosomes if chrom not in covered]:
        log.warning("%s has no genes on chromosome %s", annotation.url, some(bare))
    order = {chrom: index for index, chrom in enumerate(store.chromosomes)}
    genes = genes.assign(order=genes["chrom"].map(order)).sort_values(["order", "start", "end"])
    return genes.drop(columns="order").reset_index(drop=True)


def _check_build(annotation: Annotation, store: GenotypeStore, matches: Mapping[str, str]) -> None:
    """Stop where the builds are seen to differ. `matches` maps the genes' labels to the store's."""
    theirs = recognised_build(annotation.build, annotation.chromosome_lengths)
    ours = recognised_build(store.build, store.chromosome_lengths)
    if theirs and ours and theirs != ours:
        raise InputError(f"{annotation.url} is on {theirs}, but the genotypes on {ours}. {_FIX}")
    for label, length in annotation.chromosome_lengths.items():
        if label in matches:
            _check_length(annotation.url, length, store, matches[label])
    ends = annotation.genes.groupby("chrom")["end"].max()
    overhanging = [
        store.last_positions[matches[str(label)]] > _SUSPECT_OVERHANG * end
        for label, end in ends.items()
        if label in matches
    ]
    if 2 * sum(overhanging) > len(overhanging):
        log.warning(
            "On most chromosomes the variants go far beyond the last gene in %s. "
            "Check that it is complete, and of the same species and build",
            annotation.url,
        )


def _check_length(url: str, length: int, store: GenotypeStore, chrom: str) -> None:
    stated = f"{url} gives chromosome {chrom} a length of {length:,}"
    last = store.last_positions[chrom]
    if last > length:
        raise InputError(f"{stated}, but there is a variant at {last:,}. {_FIX}")
    declared = store.chromosome_lengths.get(chrom, length)
    # PLINK makes up a contig's length from its last variant, so a shorter one proves nothing.
    if declared > length + 1:
        raise InputError(f"{stated}, but the genotypes give it {declared:,}. {_FIX}")
    if last + 1000 < declared < length:
        log.warning("%s, but the genotypes give it %s. Check the builds", stated, f"{declared:,}")
