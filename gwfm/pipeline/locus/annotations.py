"""Priors, the gene map and candidate genes, matched to the variants of one locus."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gwfm.arrays import Flags, Floats, Ints
from gwfm.config.keywords import PathLike
from gwfm.errors import InputError, Problems, some
from gwfm.finemapping.genes.assignment import GeneShares, assign_genes
from gwfm.finemapping.ld import UnitVectors
from gwfm.io.annotation.variant_lists import NOT_A_PRIOR, read_gene_map, read_names, read_priors
from gwfm.pipeline.core.annotations import (
    Annotations,
    annotate,
    mark_candidates,
    require_known_variants,
)
from gwfm.pipeline.locus.inputs import LocusData, as_numbers, source_name

Priors = PathLike | Mapping[str, float] | ArrayLike
GeneMap = PathLike | Mapping[str, str] | pd.DataFrame
CandidateGenes = PathLike | Sequence[str]


@dataclass
class LocusAnnotations:
    """`shares` is (variants, genes)."""

    shares: Floats
    genes: list[str] = field(default_factory=list)
    n_variants: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    priors: Floats | None = None
    candidates: Flags | None = None
    notes: list[str] = field(default_factory=list)


def annotate_locus(
    data: LocusData,
    priors: Priors | None,
    gene_map: GeneMap | None,
    candidates: CandidateGenes | None,
) -> LocusAnnotations:
    problems, found = Problems(), LocusAnnotations(np.empty((len(data.z), 0)))
    with problems.collect():
        if priors is not None:
            found.priors = _priors(priors, data)
            if count := np.isnan(found.priors).sum():
                found.notes.append(
                    f"{count} of {len(data.z)} variants have no prior and take gamma"
                )
    with problems.collect():
        if gene_map is not None:
            _map_genes(found, data, gene_map, candidates)
        elif candidates is not None:
            raise InputError("--candidate-genes needs --gene-map, to give each gene its variants.")
    problems.raise_if_any()
    return found


def _priors(priors: Priors, data: LocusData) -> Floats:
    source = source_name(priors, "priors")
    if isinstance(priors, str | os.PathLike):
        priors = read_priors(source)
    elif isinstance(priors, pd.Series) and not isinstance(priors.index, pd.RangeIndex):
        priors = {str(name): value for name, value in priors.items()}
    if isinstance(priors, Mapping):
        require_known_variants(list(priors), source, [data.variants], data.z_source)
        values = as_numbers([priors.get(name, np.nan) for name in data.variants], source)
    else:
        values = as_numbers(priors, source)
        if values.shape != (len(data.z) + len(data.dropped),):
            raise InputError(f"priors has shape {values.shape}. Give one for each z-score.")
        values = values[data.rows]
    if (wrong := (values < 0) | (values >= 1)).any():
        raise InputError(f"{source}: {values[wrong][0]:g} {NOT_A_PRIOR}")
    return values


def _map_genes(
    found: LocusAnnotations, data: LocusData, gene_map: GeneMap, candidates: CandidateGenes | None
) -> None:
    source = source_name(gene_map, "gene_map")
    links = read_gene_map(source) if isinstance(gene_map, str | os.PathLike) else _links(gene_map)
    require_known_variants(links["variant"].tolist(), source, [data.variants], data.z_source)
    in_order = pd.DataFrame({"variant": data.variants}).drop_duplicates().merge(links)
    annotations = _with_candidates(found, annotate(None, in_order, None), candidates)
    _keep(found, annotations, annotations.mapped_shares(data.variants, ""))


def place_genes(
    found: LocusAnnotations,
    genes: pd.DataFrame,
    positions: Ints,
    ld: UnitVectors,
    z: Floats,
    candidates: CandidateGenes | None,
) -> None:
    """Share the variants among their chromosome's `genes`, as `gwfm run` does."""
    annotations = _with_candidates(found, annotate(genes, None, None), candidates)
    columns = annotations.gene_columns
    if genes.empty or annotations.out_of_reach(columns["chrom"][0], positions).all():
        raise InputError("--genes has no gene near this locus. Check its build and chromosomes.")
    shares = assign_genes("spread", positions, columns["start"], columns["end"], ld, z)
    _keep(found, annotations, shares)


def _with_candidates(
    found: LocusAnnotations, annotations: Annotations, candidates: CandidateGenes | None
) -> Annotations:
    if candidates is None:
        return annotations
    source = source_name(candidates, "candidate_genes")
    names = read_names(source) if isinstance(candidates, str | os.PathLike) else candidates
    annotations, unknown = mark_candidates(annotations, names, source)
    if unknown:
        found.notes.append(f"candidates with no variant in the locus: {some(unknown)}")
    return annotations


def _keep(found: LocusAnnotations, annotations: Annotations, shares: GeneShares) -> None:
    genes = annotations.columns_of(shares.genes)
    found.shares, found.n_variants = shares.shares, shares.nearest_counts
    found.genes, found.candidates = list(genes["gene"]), genes.get("candidate")


def _links(gene_map: Mapping[str, str] | pd.DataFrame) -> pd.DataFrame:
    if not isinstance(gene_map, pd.DataFrame):
        gene_map = pd.DataFrame(dict(gene_map).items(), columns=["variant", "gene"])
    if not {"variant", "gene"} <= set(gene_map.columns):
        raise InputError("gene_map needs the columns variant and gene, and may add weight.")
    links = gene_map.dropna(subset=["gene"]).astype({"variant": str, "gene": str})
    weights = as_numbers(links["weight"], "gene_map") if "weight" in links else np.ones(len(links))
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("gene_map has a weight that is missing or negative. Give 0 or more.")
    links = links[["variant", "gene"]].assign(weight=weights)
    return links.groupby(["variant", "gene"], sort=False, as_index=False).max()
