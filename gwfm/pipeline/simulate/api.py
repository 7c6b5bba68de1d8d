"""Simulate a study whose causal variants are known, and write it as ordinary input files."""

from contextlib import AbstractContextManager, nullcontext
from typing import Unpack

import numpy as np
import pandas as pd

from gwfm.arrays import Flags, Floats, Ints
from gwfm.config.load import ConfigPath, load_settings
from gwfm.config.simulate import SimulateKeywords, SimulateSettings
from gwfm.errors import InputError
from gwfm.finemapping.genes.territories import find_territories
from gwfm.io.genotypes.formats import open_genotypes
from gwfm.io.text.tsv import read_tsv, tsv_bytes
from gwfm.lmm.genotypes import centred, fill_missing
from gwfm.lmm.kinship import KinshipSum
from gwfm.pipeline.crosses.study import is_cross
from gwfm.pipeline.simulate.crosses import CROSS_DESIGNS, made_up_cross, users_cross
from gwfm.pipeline.simulate.folder import (
    TRUTH,
    Simulation,
    checked_folder,
    claim,
    finish,
    write_study,
)
from gwfm.pipeline.simulate.panel import Panel, check_simulated_calls, open_panel
from gwfm.pipeline.simulate.replica import write_replica
from gwfm.simulation.replica_design import PEOPLE, VARIANTS
from gwfm.simulation.traits import Background, CausalPool, PlantedTrait, draw_trait
from gwfm.store.folder import Folder

MOST_MISSING = 0.1
KINSHIP_MIN_MAF = 0.01
REPLICA_COLUMNS = {
    "outcome": ("disease", "Q1", "Q2", "Q4"),
    "covariate": ("age", "sex", "smoking"),
    "population": "population",
}


def simulate(config: ConfigPath | None = None, **settings: Unpack[SimulateKeywords]) -> Simulation:
    """Simulate traits, and genotypes too unless some are given.

    Keywords are the fields of `SimulateSettings`, and override the TOML file `config`.
    """
    chosen = load_settings(SimulateSettings, "simulate", config, settings)
    folder = checked_folder(chosen)
    if chosen.design == "gaw17":
        return _simulate_replica(folder, chosen)
    panel_rng, gene_rng, trait_rng = np.random.default_rng(chosen.seed).spawn(3)
    with _open(chosen, panel_rng) as panel:
        kinship, frequency, usable = _survey(panel)
        background = Background(kinship, chosen.heritability)
        candidates = _candidate_table(panel, frequency, usable, chosen, gene_rng)
        traits = _draw_traits(panel, candidates, background, chosen, trait_rng)
        values = {name: trait.values for name, trait in traits.items()}
        planted = [effect.candidate for trait in traits.values() for effect in trait.effects]
        hidden = candidates.index[planted if chosen.hide else []].to_numpy()
        claim(folder, chosen)
        phenotypes = pd.DataFrame(panel.id_columns | values)
        inputs = write_study(folder, panel, phenotypes, hidden, chosen)
    truth = _truth_table(traits, candidates, chosen.hide or panel.write is not None)
    folder.write_bytes(TRUTH, tsv_bytes(truth))
    return finish(folder, "run", inputs, truth)


def _open(settings: SimulateSettings, rng: np.random.Generator) -> AbstractContextManager[Panel]:
    if settings.design in CROSS_DESIGNS:
        return nullcontext(made_up_cross(settings, rng))
    if settings.genes and is_cross(
        settings, open_genotypes(settings.genotypes, settings.positions)
    ):
        return nullcontext(users_cross(settings, settings.genes, rng))
    return open_panel(settings, rng)


def _simulate_replica(folder: Folder, settings: SimulateSettings) -> Simulation:
    check_simulated_calls(settings.samples or PEOPLE, settings.variants or VARIANTS)
    sizes = settings.model_dump(include={"replicates", "samples", "variants"})
    write_replica(folder.url, seed=settings.seed, **sizes)
    claim(folder, settings)
    inputs = {
        "genotypes": (folder.locate("genotypes.bed"),),
        "phenotypes": folder.locate("phenotypes.tsv"),
        "genes": folder.locate("genes.bed"),
    }
    return finish(folder, "graph", inputs | REPLICA_COLUMNS, read_tsv(folder.read_bytes(TRUTH)))


def _survey(panel: Panel) -> tuple[Floats, Floats, Flags]:
    """The genotyped sites' kinship (lower triangle); each site's frequency and if it is usable."""
    kinship = KinshipSum(np.arange(panel.n_samples), KINSHIP_MIN_MAF, MOST_MISSING)
    genotyped = panel.sites["genotyped"].to_numpy()
    frequency, usable = np.empty(len(genotyped)), np.empty(len(genotyped), bool)
    for rows, dosages in panel.blocks():
        kinship.add(dosages[genotyped[rows]])
        filled, missing_share = fill_missing(dosages)
        frequency[rows] = filled.mean(axis=1) / 2
        usable[rows] = (missing_share <= MOST_MISSING) & (np.ptp(filled, axis=1) > 0)
    return kinship.lower / max(kinship.n_variants, 1), frequency, usable


def _candidate_table(
    panel: Panel,
    frequency: Floats,
    usable: Flags,
    settings: SimulateSettings,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The sites that may be causal, indexed by row of the panel, each with its nearest gene."""
    sites = panel.sites.assign(frequency=frequency, marker=panel.sites["genotyped"].cumsum())
    minor = np.minimum(frequency, 1 - frequency)
    wanted = usable & (minor >= settings.min_maf) & (minor <= settings.max_maf)
    has_genes = sites["chrom"].isin(panel.genes["chrom"])
    sites = sites[(sites["eligible"] & has_genes).to_numpy(bool) & wanted]
    if sites.empty and any(settings.causal):
        raise InputError(
            f"No placed variant has a minor allele frequency from {settings.min_maf:g} to "
            f"{settings.max_maf:g} and nine calls in ten. Change --min-maf or --max-maf."
        )
    nearest = np.zeros(len(sites), int)
    for chrom, rows in sites.groupby("chrom", observed=True).indices.items():
        on_chromosome = np.flatnonzero(panel.genes["chrom"] == chrom)
        positions = sites["position"].to_numpy()[rows]
        nearest[rows] = on_chromosome[_nearest(positions, panel.genes.iloc[on_chromosome], rng)]
    genes = panel.genes.iloc[nearest]
    return sites.assign(gene=genes["gene"].to_numpy(), gene_id=genes["gene_id"].to_numpy())


def _nearest(positions: Ints, genes: pd.DataFrame, rng: np.random.Generator) -> Ints:
    """Each position's nearest gene, drawn at random from those that are equally near."""
    starts, ends = genes["start"].to_numpy(), genes["end"].to_numpy()
    owners = find_territories(starts, ends, int(positions[-1])).nearest(positions)
    return np.asarray(owners.indices[rng.integers(owners.indptr[:-1], owners.indptr[1:])])


def _draw_traits(
    panel: Panel,
    table: pd.DataFrame,
    background: Background,
    settings: SimulateSettings,
    rng: np.random.Generator,
) -> dict[str, PlantedTrait]:
    everyone = np.arange(panel.n_samples)

    def read(candidate: int) -> Floats:
        row = int(table.index[candidate])
        return np.asarray(centred(panel.dosages(row, row + 1), everyone)[0], float)

    chromosome, gene = (pd.factorize(table[name])[0] for name in ("chrom", "gene_id"))
    candidates = CausalPool(chromosome, table["marker"].to_numpy(), gene, read)
    return {
        f"trait{number + 1}": draw_trait(int(causal), candidates, background, settings, rng)
        for number, causal in enumerate(np.resize(settings.causal, settings.traits))
    }


def _truth_table(
    traits: dict[str, PlantedTrait], candidates: pd.DataFrame, hidden: bool
) -> pd.DataFrame:
    """A row for each causal variant. A trait with none gets one row, with only its name."""
    described = ["variant", "chrom", "position", "effect_allele", "frequency", "gene", "gene_id"]
    effects = [(name, effect) for name, trait in traits.items() for effect in trait.effects]
    planted = candidates.iloc[[effect.candidate for _, effect in effects]][described].assign(
        trait=pd.array([name for name, _ in effects], "str"),
        beta=[effect.beta for _, effect in effects],
        ncp=[effect.ncp for _, effect in effects],
        hidden=hidden,
    )
    planted = planted.astype({"position": "Int64", "hidden": "boolean"})
    return pd.DataFrame({"trait": list(traits)}).merge(planted, how="left", on="trait")
