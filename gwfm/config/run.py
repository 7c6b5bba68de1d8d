"""Settings of `gwfm run`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gwfm.config.base import Location, Locations, Names, Unkeyed
from gwfm.config.crosses import CrossSettings
from gwfm.config.finemap import FinemapSettings
from gwfm.config.statistics import StatisticsSettings
from gwfm.config.study import StudySettings


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


class RunSettings(StudySettings, CrossSettings, StatisticsSettings, FinemapSettings):
    """With `loco` and `kinship` both None, the genotypes decide how kinship is modelled."""

    genotypes: Unkeyed[Locations] = ()
    phenotypes: Unkeyed[Location | None] = None  # type: ignore[assignment]
    genes: Unkeyed[Location | None] = None  # type: ignore[assignment]
    trait: Unkeyed[Names] = ()
    transform: Literal["none", "rank-normal"] = "none"
    region: Unkeyed[str | None] = None
    loci: Unkeyed[Location | None] = None
    cis_window: Unkeyed[int | None] = Field(None, ge=0, le=10**10)
    assignment: Literal["spread", "nearest"] = "spread"
    residual_variance: Literal["unknown", "known"] = "unknown"
    gene_map: Unkeyed[Location | None] = None
    candidate_genes: Unkeyed[Location | None] = None
    priors: Unkeyed[Location | None] = None
    weights: Unkeyed[str | None] = None
    environment: Unkeyed[str | None] = None
    kinship: Unkeyed[Annotated[Literal["none"], BeforeValidator(_lower)] | Location | None] = Field(
        None, union_mode="left_to_right"
    )
    kinship_rank: Unkeyed[int | None] = Field(None, ge=64, le=16_384)
    loco: Unkeyed[bool | None] = None
    alpha: float = Field(0.05, gt=0, lt=1)
    min_maf: float = Field(0.01, ge=0, le=0.5)
    min_carriers: int = Field(8, ge=1)
    max_missing: float = Field(0.1, ge=0, lt=1)
    cache: Unkeyed[Location | None] = None
    associations: Unkeyed[bool] = True
    report: Unkeyed[bool] = True

    @model_validator(mode="after")
    def _check_exclusions(self) -> Self:
        if not self.genotypes and self.statistics is None:
            raise ValueError("--genotypes is required. Give it as a flag or in the config file.")
        if self.statistics is None and (self.reference or self.samples):
            raise ValueError(
                "--reference and --samples describe summary statistics. Add --statistics."
            )
        if self.region is not None and self.loci is not None:
            raise ValueError("--region and --loci both say where to fine-map. Give only one.")
        if self.loco and self.kinship is not None:
            raise ValueError(
                "--loco takes a chromosome out of gwfm's own kinship, which --kinship replaces. "
                "Give only one."
            )
        if self.kinship_rank and self.kinship is not None:
            raise ValueError(
                "--kinship-rank shapes gwfm's own kinship, which --kinship replaces. Give only one."
            )
        if self.genes is None and (self.candidate_genes or self.gene_type):
            raise ValueError("--candidate-genes and --gene-type choose among genes. Add --genes.")
        return self

    @property
    def kinship_file(self) -> str | None:
        return None if self.kinship == "none" else self.kinship
