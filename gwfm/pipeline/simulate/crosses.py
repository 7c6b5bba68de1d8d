"""A cross to simulate on: the user's own, new samples from its founders, or a made-up one."""

import string
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gwfm.arrays import Floats, Ints
from gwfm.config.crosses import CrossSettings
from gwfm.config.simulate import SimulateSettings
from gwfm.errors import InputError
from gwfm.haplotypes.cross_types import CROSS_TYPES, Breeding
from gwfm.haplotypes.grid import in_order, with_positions
from gwfm.io.annotation.alignment import align_genes
from gwfm.io.annotation.genes import read_genes
from gwfm.io.crosses.catalogue import Catalogue
from gwfm.io.crosses.cross import Cross, parents_alleles
from gwfm.io.crosses.writer import write_qtl2
from gwfm.pipeline.crosses.founders import chromosomes_of
from gwfm.pipeline.crosses.probabilities import CrossFiles, scratch_cross
from gwfm.pipeline.crosses.study import open_catalogue
from gwfm.pipeline.simulate.panel import Panel, check_simulated_calls, check_size
from gwfm.simulation import crosses
from gwfm.simulation.genome import MORGANS_PER_BASE, Genome, draw_genes, draw_sites
from gwfm.store.folder import Folder

CROSS_FILE = "cross.zip"
_MISSING_CALLS = 0.01
_CATALOGUED_SITES = 1000
"""On a chromosome, that may be causal."""
_LEAST_ALLELIC_SPREAD = 1e-9


@dataclass(frozen=True)
class MadeUpCross:
    kind: str
    genome: Genome
    morgans_per_base: float
    samples: int
    variants: int
    info: int = 0


_MOUSE = Genome(19, 130_000_000, 1_100)
CROSS_DESIGNS = {
    "do": MadeUpCross("do", _MOUSE, MORGANS_PER_BASE, 400, 7_000, 12),
    "magic": MadeUpCross("magic19", Genome(5, 24_000_000, 600), 4e-8, 500, 1_250),
    "intercross": MadeUpCross("f2", _MOUSE, MORGANS_PER_BASE, 300, 300),
}


def made_up_cross(settings: SimulateSettings, rng: np.random.Generator) -> Panel:
    design = CROSS_DESIGNS[str(settings.design)]
    kind, genes = CROSS_TYPES[design.kind], draw_genes(design.genome, rng)
    n_samples, n_markers = settings.samples or design.samples, settings.variants or design.variants
    check_simulated_calls(n_samples, n_markers)
    markers = draw_sites(design.genome, n_markers, genes[:0], rng).rename(
        columns={"variant": "name"}
    )
    markers["cM"] = 100 * design.morgans_per_base * markers["position"]
    alleles, k = parents_alleles(n_markers), kind.n_founders
    if not kind.has_parents_codes:
        alleles = crosses.alleles_of(rng.permutation(crosses.draw_splits(n_markers, k, rng)))
    cross = Cross("", kind, list(string.ascii_uppercase[:k]), markers, alleles, [])
    breeding = Breeding(kind, k, np.array([[design.info]]), np.zeros(1, bool))
    return _bred(cross, breeding, genes, None, n_samples, settings, rng)


def users_cross(settings: SimulateSettings, genes_url: str, rng: np.random.Generator) -> Panel:
    files = CrossFiles(**settings.model_dump(include=set(CrossFiles.model_fields)))
    with scratch_cross(files) as (cross, breeding, store, as_store):
        genes = align_genes(read_genes(genes_url, settings.gene_type), store)
        catalogue = None
        if settings.founder_variants is not None:
            catalogue = open_catalogue(settings.founder_variants, cross, as_store)
        if settings.samples is not None:
            return _bred(cross, breeding, genes, catalogue, settings.samples, settings, rng)
        check_size(store.n_samples, settings.traits)
        by_name = {own.name: own for own in chromosomes_of(cross, store)}
        sites, founders = list(_sites(cross, genes, catalogue, settings, rng)), []
        for table, _ in sites:
            markers = by_name[table["chrom"].iloc[0]].markers(store, breeding)
            joined, _, added = with_positions(markers, table["cM"].to_numpy())
            founders.append(
                crosses.draw_founders(breeding, joined, added, files.genotype_error, rng)
            )
        ids = store.samples.ids or [f"s{number + 1}" for number in range(store.n_samples)]
    inputs = files.model_dump(exclude_defaults=True)
    return _panel(sites, founders, genes, ids, lambda _: inputs)


def _bred(
    cross: Cross,
    parents: Breeding,
    genes: pd.DataFrame,
    catalogue: Catalogue | None,
    n_samples: int,
    settings: SimulateSettings,
    rng: np.random.Generator,
) -> Panel:
    """Only the autosomes are bred."""
    check_size(n_samples, settings.traits)
    info = parents.info[np.arange(n_samples) % len(parents.info)]
    if parents.kind.info == "generation":
        info[:, 0] = np.median(parents.info[:, 0])
    breeding = replace(parents, info=info, male=np.zeros(n_samples, bool))
    sites = list(_sites(cross, genes, catalogue, settings, rng))
    founders = crosses.breed(breeding, [table["cM"].to_numpy() for table, _ in sites], rng)
    ids = [f"s{number + 1}" for number in range(n_samples)]
    panel = _panel(sites, founders, genes, ids, None)
    typed = panel.sites["genotyped"].to_numpy()
    blocks = (dosages[typed[rows]] for rows, dosages in panel.blocks())
    error = settings.genotype_error
    calls = np.vstack([crosses.genotype(own, error, _MISSING_CALLS, rng) for own in blocks])
    rows = panel.sites["row"][typed].to_numpy(int)
    typed_cross = replace(
        cross, markers=cross.markers.iloc[rows], alleles=cross.alleles[rows], x_chromosomes=[]
    )
    return replace(panel, write=partial(_write, typed_cross, breeding, calls, ids, settings))


def _write(
    cross: Cross,
    breeding: Breeding,
    calls: Ints,
    ids: list[str],
    settings: CrossSettings,
    folder: Folder,
) -> dict[str, Any]:
    with folder.writer(CROSS_FILE) as handle:
        write_qtl2(handle, cross, breeding, calls, ids)
    inputs = {"genotypes": (folder.locate(CROSS_FILE),), "positions": None}
    return inputs | {"founder_variants": settings.founder_variants}


def _sites(
    cross: Cross,
    genes: pd.DataFrame,
    catalogue: Catalogue | None,
    settings: SimulateSettings,
    rng: np.random.Generator,
) -> Iterator[tuple[pd.DataFrame, Floats]]:
    """Each autosome's markers and sites that may be causal, with the founders' values."""
    autosomes = cross.markers[~cross.markers["chrom"].isin(cross.x_chromosomes)]
    if autosomes.empty:
        raise InputError(f"{cross.url} has no autosome, and traits are simulated only on those.")
    for chrom, markers in autosomes.groupby("chrom", sort=False):
        markers = markers.iloc[in_order(markers["position"].to_numpy())]
        own = genes[genes["chrom"] == chrom]
        hidden, values = _causal_sites(
            str(chrom), markers, own, len(cross.founders), catalogue, rng
        )
        if settings.alleles == "series":
            # From a stream of its own, so that both kinds of trait can share one cross.
            values = rng.spawn(1)[0].standard_normal(values.shape)
            values -= values.min(axis=1, keepdims=True)
            values /= values.max(axis=1, keepdims=True) + _LEAST_ALLELIC_SPREAD
        hidden["cM"] = np.interp(hidden["position"], markers["position"], markers["cM"])
        typed = markers[["name", "position", "cM"]].rename(columns={"name": "variant"})
        table = pd.concat([typed.assign(row=markers.index), hidden], ignore_index=True)
        table = table.assign(chrom=chrom, genotyped=table["row"].notna())
        values = np.vstack([crosses.splits_of(cross.alleles[markers.index], rng), values])
        order = np.argsort(table["position"].to_numpy(), kind="stable")
        yield table.iloc[order], values[order]


def _causal_sites(
    chrom: str,
    markers: pd.DataFrame,
    genes: pd.DataFrame,
    n_founders: int,
    catalogue: Catalogue | None,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, Floats]:
    """One in each gene between the outer markers, or else some of the catalogue's variants."""
    start, end = markers["position"].iloc[[0, -1]].tolist()
    if catalogue is None:
        positions = np.sort(rng.integers(genes["start"], genes["end"], endpoint=True))
        positions = positions[(positions >= start) & (positions <= end)]
        table = pd.DataFrame(
            {"variant": [f"{chrom}:{at}" for at in positions], "position": positions}
        )
        return table, crosses.draw_splits(len(positions), n_founders, rng)
    table, shares = catalogue.between(chrom, start, end)
    rows = np.flatnonzero(np.isin(shares, (0, 1)).all(axis=1))
    rows = np.sort(rng.permutation(rows)[:_CATALOGUED_SITES])
    return table.iloc[rows][["variant", "position"]].astype({"position": int}), shares[rows]


def _panel(
    sites: list[tuple[pd.DataFrame, Floats]],
    founders: list[Ints],
    genes: pd.DataFrame,
    ids: list[str],
    write: Any,
) -> Panel:
    table = pd.concat([own for own, _ in sites], ignore_index=True)
    values, pairs = np.vstack([own for _, own in sites]), np.concatenate(founders, axis=1)
    return Panel(
        table.assign(eligible=~table["genotyped"], effect_allele="B"),
        genes,
        ids,
        None,
        lambda start, stop: crosses.dosages_of(values[start:stop], pairs[:, start:stop]),
        write,
    )
