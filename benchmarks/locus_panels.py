"""Real panels, and traits with one locus or none that are planted on them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed

from gwfm.arrays import Flags, Floats, Ints
from gwfm.finemapping.genes.territories import find_territories
from gwfm.io.annotation.genes import read_genes
from gwfm.io.genotypes.bed import write_bed
from gwfm.lmm.genotypes import fill_missing
from gwfm.lmm.kinship import KinshipSum
from gwfm.simulation.traits import Background

HERITABILITY = 0.35
CASE_SHARE = 0.25
MIN_MAF = 0.1
# A recessive effect needs homozygotes: at this frequency they are one sample in 25.
MIN_MAF_OUTBRED = 0.2
# The maize has no annotation, so it gets a gene at about the species' mean spacing.
MAIZE_GENE_SPACING = 60_000
CODINGS = {
    "additive": lambda dosage: dosage,
    "dominant": lambda dosage: dosage > 0.5,
    "recessive": lambda dosage: dosage > 1.5,
    "overdominant": lambda dosage: np.abs(dosage - 1) < 0.5,
}


@dataclass(frozen=True)
class Panel:
    """`dosages` is (variants, samples), in the order of `variants` and `ids`."""

    dosages: Floats
    variants: pd.DataFrame
    ids: list[str]
    genes: pd.DataFrame
    male: Flags | None = None

    @cached_property
    def is_inbred(self) -> bool:
        return bool(np.mean(self.dosages == 1) < 0.05)

    @cached_property
    def background(self) -> Background:
        kinship = KinshipSum(np.arange(len(self.ids)), 0.01, 0.1)
        kinship.add(self.dosages)
        return Background(kinship.lower / kinship.n_variants, HERITABILITY)

    def common_variants(self, count: int, rng: np.random.Generator) -> Ints:
        frequency = np.nanmean(self.dosages, axis=1) / 2
        least = MIN_MAF if self.is_inbred else MIN_MAF_OUTBRED
        common = np.minimum(frequency, 1 - frequency) >= least
        usable = common & (self.variants["chrom"] != "X").to_numpy()
        return rng.choice(np.flatnonzero(usable), count, replace=False)

    def plant(
        self, row: int, mode: str, share: float, binary: bool, rng: np.random.Generator
    ) -> Floats:
        """The minor allele of `row` explains `share` of the trait, or of its liability."""
        dosage = fill_missing(self.dosages[row : row + 1])[0][0].astype(float)
        effect = np.asarray(CODINGS[mode](dosage if dosage.mean() < 1 else 2 - dosage), float)
        if share == 1:
            return effect
        values = np.sqrt(share) * effect / effect.std()
        values += np.sqrt(1 - share) * self.background.draw(rng)
        return (values > np.quantile(values, 1 - CASE_SHARE)) * 1.0 if binary else values

    def nearest_genes(self, row: int) -> set[str]:
        chrom, position = self.variants.loc[row, ["chrom", "position"]]
        genes = self.genes[self.genes["chrom"] == chrom]
        territories = find_territories(genes["start"].to_numpy(), genes["end"].to_numpy(), position)
        return set(genes["gene_id"].iloc[territories.nearest(np.array([position])).indices])

    def write(self, folder: Path, hidden: Ints | None = None) -> list[object]:
        """The flags that give the panel, less the `hidden` variants, to `gwfm run`."""
        folder.mkdir(parents=True, exist_ok=True)
        kept = np.delete(np.arange(len(self.dosages)), [] if hidden is None else hidden)
        write_bed(folder / "panel", self.dosages[kept], self.variants.iloc[kept], self.ids)
        genes = self.genes.assign(start=self.genes["start"] - 1)
        genes[["chrom", "start", "end", "gene_id"]].to_csv(
            folder / "genes.bed", sep="\t", index=False, header=False
        )
        return ["--genotypes", folder / "panel.bed", "--genes", folder / "genes.bed"]


def load_panel(name: str, data: Path) -> Panel:
    if name == "mouse":
        return _plink(data / "mouse_hs/hs.bed", data / "mouse_hs/genes.GRCm38.bed.gz")
    if name == "Arabidopsis":
        folder = data / "arabidopsis"
        return _plink(folder / "atwell.bed", folder / "genes.TAIR10.bed.gz")
    folder = data / "breeders"
    if name == "maize-hybrids":
        calls = pd.read_csv(folder / "dropsMarkers.csv.gz", index_col=0, dtype={"Ind": str})
        return _maize(calls, pd.read_csv(folder / "dropsMap.csv.gz", index_col=0))
    calls = pd.read_table(folder / "mdp_numeric.txt.gz").set_index("taxa")
    return _maize(calls, pd.read_table(folder / "mdp_SNP_information.txt.gz", index_col=0))


def _variants(names: object, chromosomes: object, positions: object) -> pd.DataFrame:
    columns = {"variant": names, "chrom": chromosomes, "position": positions}
    return pd.DataFrame({**columns, "effect_allele": "A", "other_allele": "G"})


def _plink(path: Path, genes: Path) -> Panel:
    bed = open_bed(path)
    variants = _variants(bed.sid, bed.chromosome, bed.bp_position)
    male = bed.sex == 1 if bed.sex.any() else None
    return Panel(bed.read().T, variants, bed.iid.tolist(), read_genes(str(genes)).genes, male)


def _maize(calls: pd.DataFrame, places: pd.DataFrame) -> Panel:
    places = places.sort_values(["Chromosome", "Position"])
    chromosomes = places["Chromosome"].astype(str).to_numpy()
    variants = _variants(places.index, chromosomes, places["Position"].to_numpy())
    genes = pd.DataFrame(
        (f"g{chrom}_{start}", chrom, start, start + 4000)
        for chrom, last in variants.groupby("chrom")["position"].max().items()
        for start in range(1, last + MAIZE_GENE_SPACING, MAIZE_GENE_SPACING)
    ).set_axis(["gene_id", "chrom", "start", "end"], axis=1)
    dosages = np.ascontiguousarray(calls[places.index].to_numpy(np.float32).T)
    return Panel(dosages, variants, [f"line{row}" for row in range(len(calls))], genes)
