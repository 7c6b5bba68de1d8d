"""What the survey stage found, as the later stages read it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from gwfm.arrays import Floats, Ints
from gwfm.panel.ancestry import Ancestry
from gwfm.panel.sex import Hemizygosity
from gwfm.panel.structure import Structure
from gwfm.store.folder import Folder

SURVEYS = "surveys"
Kinship = Literal["genome", "loco", "region", "supplied", "none"]


@dataclass(frozen=True)
class Survey:
    """`lines` gives each sample the one that stands for its genotype.

    `single` has the samples with one copy of each sex chromosome. `male` is 1, 0 or NaN for each
    sample, or None if sex cannot matter. `independence` is that of `signals.threshold`.
    """

    structure: Structure
    kinship: Kinship
    lines: Ints
    single: dict[str, Hemizygosity]
    male: Floats | None
    is_sex_inferred: bool
    ancestry: Ancestry
    independence: float

    @property
    def is_own_short_kinship(self) -> bool:
        """A short region's kinship would take the signal out of a scan, so only tests use it."""
        return self.kinship == "region" and self.structure.is_short

    @property
    def scans_with_kinship(self) -> bool:
        return self.kinship != "none" and not self.is_own_short_kinship

    @property
    def has_both_sexes(self) -> bool:
        return self.male is not None and bool((self.male == 1).any() and (self.male == 0).any())


@lru_cache(maxsize=2)
def load_survey(shelf: Folder, key: str) -> Survey:
    held = shelf.read_arrays(f"{key}.npz")
    single = zip(held["sex_chromosomes"], held["single"], held["is_halved"], strict=True)
    return Survey(
        Structure(*held["structure"].tolist()),
        held["kinship"].item(),
        held["lines"],
        {str(chrom): Hemizygosity(samples, bool(halved)) for chrom, samples, halved in single},
        held.get("male"),
        bool(held["is_sex_inferred"]),
        Ancestry(held["axes"], held["values"], held["lines"]),
        float(held["independence"]),
    )
