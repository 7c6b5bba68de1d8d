"""The genotypes and genes that traits are simulated on: the user's, or made up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from gwfm.arrays import Floats
from gwfm.config.simulate import MOST_SAMPLES, SimulateSettings
from gwfm.errors import InputError
from gwfm.io.annotation.alignment import align_genes
from gwfm.io.annotation.genes import read_genes
from gwfm.io.genotypes.formats import open_genotypes
from gwfm.pipeline.core.importing import store_of
from gwfm.simulation.genome import draw_genes, draw_sites
from gwfm.simulation.population import POPULATIONS
from gwfm.store.folder import Folder

CALLS_PER_BLOCK = 4_000_000
MOST_SIMULATED_CALLS = 1_000_000_000
MOST_SIMULATED_VARIANTS = 10_000_000
MOST_TRAIT_VALUES = 50_000_000


@dataclass(frozen=True)
class Panel:
    """`sites` has a row for each row of `dosages(start, stop)`, in genome order.

    Its flags say whether a site is `genotyped`, and whether it is `eligible` to be causal.
    """

    sites: pd.DataFrame
    genes: pd.DataFrame
    sample_ids: list[str]
    family_ids: list[str] | None
    dosages: Callable[[int, int], Floats]
    write: Callable[[Folder], dict[str, Any]] | None = None
    """For a cross: writes its files if they are new, and gives the settings that name them."""

    @property
    def n_samples(self) -> int:
        return len(self.sample_ids)

    @property
    def id_columns(self) -> dict[str, Any]:
        families = {} if self.family_ids is None else {"FID": self.family_ids}
        return families | {"IID": self.sample_ids}

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        step = max(CALLS_PER_BLOCK // self.n_samples, 1)
        for start in range(0, len(self.sites), step):
            stop = min(start + step, len(self.sites))
            yield slice(start, stop), self.dosages(start, stop)


@contextmanager
def open_panel(settings: SimulateSettings, rng: np.random.Generator) -> Iterator[Panel]:
    if settings.genes is None:
        yield _simulated_panel(settings, rng)
        return
    with TemporaryDirectory(prefix="gwfm-") as scratch:
        yield _users_panel(settings, settings.genes, f"{scratch}/genotypes.zarr")


def _simulated_panel(settings: SimulateSettings, rng: np.random.Generator) -> Panel:
    population = POPULATIONS[settings.design or "population"]
    samples = settings.samples or population.samples
    variants = settings.variants or population.variants
    check_size(samples, settings.traits)
    check_simulated_calls(samples, variants)
    genes = draw_genes(population.genome, rng)
    # Hidden variants get sites of their own, so they leave no telltale gap among the markers.
    sites = draw_sites(population.genome, variants, genes if settings.hide else genes[:0], rng)
    dosage = population.breed(sites, samples, rng)
    return Panel(
        sites.assign(eligible=sites["genotyped"] != settings.hide),
        genes,
        [f"s{number + 1}" for number in range(samples)],
        None,
        lambda start, stop: dosage[start:stop].astype(np.float32),
    )


def _users_panel(settings: SimulateSettings, genes: str, scratch_store: str) -> Panel:
    files = settings.genotypes
    samples = open_genotypes(files, settings.positions).samples
    if settings.samples or settings.alleles != "two" or settings.given_for_a_cross():
        raise InputError(
            f"{files[0]} is no cross, so it has no founders to breed --samples from or to give "
            "--alleles or variants. Drop those, or add --founders."
        )
    check_size(samples.count, settings.traits)
    annotation = read_genes(genes, settings.gene_type)
    store = store_of(files, scratch_store, settings.positions)
    ids = samples.ids or [f"s{number + 1}" for number in range(samples.count)]
    families = samples.family_ids if len(set(ids)) < len(ids) else None
    if families is not None and settings.hide:
        # The new genotype file has one id for each sample, so that must tell them apart.
        ids, families = [f"{fid}_{iid}" for fid, iid in zip(families, ids, strict=True)], None
    sites = store.variants(0, store.n_variants).to_pandas()
    return Panel(
        sites.assign(genotyped=True, eligible=sites["position"] > 0),
        align_genes(annotation, store),
        ids,
        families,
        store.dosages,
    )


def check_simulated_calls(samples: int, variants: int) -> None:
    if samples * variants > MOST_SIMULATED_CALLS or variants > MOST_SIMULATED_VARIANTS:
        raise InputError(
            f"{samples:,} samples x {variants:,} variants is over the limit of "
            f"{MOST_SIMULATED_CALLS:,} simulated calls or {MOST_SIMULATED_VARIANTS:,} variants. "
            "Lower --samples or --variants."
        )


def check_size(samples: int, traits: int) -> None:
    if samples > MOST_SAMPLES:
        raise InputError(
            f"--genotypes has {samples:,} samples, and traits can be simulated for at most "
            f"{MOST_SAMPLES:,}. Give a subset."
        )
    if samples * traits > MOST_TRAIT_VALUES:
        raise InputError(
            f"{samples:,} samples x {traits:,} traits is over the limit of "
            f"{MOST_TRAIT_VALUES:,} values. Lower --traits, and use several seeds."
        )
