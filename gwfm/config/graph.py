"""Settings of `gwfm graph`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gwfm.config.base import Affects, Location, Names, Unkeyed, Value
from gwfm.config.study import StudySettings

_Phasing = Annotated[Value, Affects("phasing")]
_Pruning = Annotated[Value, Affects("pruning")]


class GraphSettings(StudySettings):
    """docs/graph.md explains each setting."""

    outcome: Unkeyed[Names] = Field(min_length=1)
    population: Unkeyed[str | None] = None
    variants: Unkeyed[Location | None] = None
    scoring: _Pruning[Literal["averaged", "paper"]] = "averaged"
    penalty: Annotated[float, Affects("linkage", "pruning")] = Field(1.0, gt=0)
    reach: Annotated[int, Affects("linkage", "pruning")] = Field(50, ge=1, le=1000)

    transform: Unkeyed[Literal["none", "rank-normal"]] = "rank-normal"
    false_variants: Annotated[float, Affects("conclusion")] = Field(0.75, gt=0)
    expected_causal: _Pruning[float | None] = Field(None, gt=0)
    effect_sd: _Pruning[float] = Field(0.5, ge=0.01, le=10)
    gene_prior: _Pruning[bool] = True
    pathway_genes: Unkeyed[Location | None] = None
    pathway_odds: Unkeyed[float] = Field(10.0, ge=1)

    phased: _Phasing[bool] = False
    write_vcf: Annotated[bool, Affects("conclusion")] = False
    phasing_penalty: _Phasing[float] = Field(0.25, gt=0)
    phasing_reach: _Phasing[int] = Field(15, ge=1, le=100)
    window: _Phasing[int] = Field(250, ge=2, le=2000)
    sweeps: _Phasing[int | None] = Field(None, ge=1)
    proposals: _Phasing[int] = Field(40, ge=1)
    genotype_error: _Phasing[float] = Field(0.0, ge=0, lt=0.5)

    cache: Unkeyed[Location | None] = None
    report: Unkeyed[bool] = True
    seed: int = Field(1, ge=0)

    @model_validator(mode="after")
    def _check_exclusions(self) -> Self:
        if self.phased and self.genotype_error:
            raise ValueError("--phased keeps the calls as given, so it takes no --genotype-error.")
        if self.scoring == "paper" and self.pathway_genes is not None:
            raise ValueError(
                "The paper's scoring has no prior for --pathway-genes to change. Give only one."
            )
        return self
