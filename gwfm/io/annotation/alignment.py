"""Genes put on the genotypes' chromosomes, unless the two are seen to be of different builds."""

import logging
from collections.abc import Mapping
from itertools import compress

import numpy as np
import pandas as pd

from gwfm.errors import InputError, some
from gwfm.io.annotation.builds import recognised_build
from gwfm.io.annotation.chromosomes import match_chromosomes
from gwfm.io.annotation.genes import Annotation
from gwfm.store.genotypes.reader import GenotypeStore

log = logging.getLogger(__name__)

_FIX = "Use genes from the genotypes' build, or lift one of them over."
# A list of a few genes, or of one region's, says nothing of a chromosome's length.
_GENES_ON_A_WHOLE_ONE, _START_OF_A_WHOLE_ONE, _VARIANTS_TO_SPAN = 100, 4, 200
# The last variant's position over the last gene's. Builds of one species differ by less.
_LONGER, _SHORTER = 1.08, (0.3, 0.88)


def align_genes(annotation: Annotation, store: GenotypeStore) -> pd.DataFrame:
    """The genes on the store's chromosomes, with its labels and in its order, then by start."""
    if store.unit != "bp":
        raise InputError(
            f"The genotypes have only a map in centimorgans, so the genes of {annotation.url} "
            "cannot be placed. Give the markers' physical map with --positions, or leave --genes "
            "out."
        )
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
    _check_extents(annotation, store, matches)


def _check_extents(
    annotation: Annotation, store: GenotypeStore, matches: Mapping[str, str]
) -> None:
    """Where a file states no lengths, its genes still show how long its chromosomes are."""
    extents = annotation.genes.groupby("chrom")["end"].agg(["min", "max", "size"])
    extents = extents[
        extents.index.isin(list(matches)) & (extents["size"] >= _GENES_ON_A_WHOLE_ONE)
    ]
    extents = extents[extents["min"] < extents["max"] / _START_OF_A_WHOLE_ONE]
    ours = [matches[label] for label in extents.index]
    ratios = np.array([store.last_positions[chrom] for chrom in ours]) / extents["max"].to_numpy()
    is_dense = np.array(
        [len(store.chromosomes[chrom]) >= _VARIANTS_TO_SPAN for chrom in ours], bool
    )
    longer = ratios > _LONGER
    shorter = is_dense & (ratios > _SHORTER[0]) & (ratios < _SHORTER[1])
    if longer.sum() >= 2 and 4 * (longer | shorter).sum() >= len(ours):
        raise InputError(
            f"The variants go far beyond the last gene of {annotation.url} on chromosome "
            f"{some(compress(ours, longer))}. It is of another species or build, numbers the "
            "chromosomes differently, or is cut short. Give the genotypes' own genes, or none."
        )
    if len(ours) > 2 and 2 * shorter.sum() > len(ours):
        log.warning(
            "On most chromosomes the genes of %s go far beyond the last variant. "
            "Check that it is of the same species and build",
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
