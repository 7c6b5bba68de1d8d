"""Settings of `gwfm simulate`."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, model_validator

from gwfm.config.base import Location, Locations, Names
from gwfm.config.crosses import CrossSettings
from gwfm.config.keywords import CrossKeywords, PathLike

Design = Literal["population", "f2", "do", "magic", "intercross", "gaw17"]
Distribution = Literal["normal", "lognormal", "binary"]
MOST_SAMPLES = 20_000
_REPLICA_SETTINGS = {"out", "seed", "design", "samples", "variants", "replicates"}


def _as_counts(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


Counts = Annotated[tuple[NonNegativeInt, ...], BeforeValidator(_as_counts)]


class SimulateSettings(CrossSettings):
    """docs/simulation.md explains each. A value of None depends on the design."""

    out: Location
    seed: int = Field(1, ge=0)

    genotypes: Locations = ()
    positions: Location | None = None
    genes: Location | None = None
    gene_type: Names = ()

    design: Design | None = None
    samples: int | None = Field(None, ge=20, le=MOST_SAMPLES)
    variants: int | None = Field(None, ge=100)
    replicates: int = Field(1, ge=1, le=1000)

    traits: int = Field(10, ge=1)
    causal: Counts = Field((1,), min_length=1)
    hide: bool = False
    min_ncp: float = Field(6.0, gt=0)
    max_ncp: float = Field(9.0, gt=0)
    share: Annotated[tuple[PositiveFloat, ...], BeforeValidator(_as_counts)] = Field(
        (), max_length=2
    )
    alleles: Literal["two", "series"] = "two"
    min_maf: float = Field(0.1, ge=0, lt=0.5)
    max_maf: float = Field(0.5, gt=0, le=0.5)
    window: int = Field(40, ge=1)
    max_ld: float = Field(0.5, gt=0, le=1)
    heritability: float = Field(0.35, ge=0, lt=1)
    distribution: Distribution = "normal"
    case_share: float = Field(0.1, gt=0, lt=1)

    @model_validator(mode="after")
    def _one_source_of_genotypes(self) -> Self:
        if not self.genotypes:
            if self.genes or self.positions or self.gene_type:
                raise ValueError(
                    "--genes, --gene-type and --positions describe your own genotypes. "
                    "Add --genotypes, or drop them to simulate the genome too."
                )
            if self.founders or self.given_for_a_cross():
                raise ValueError("The settings of a cross describe your own. Add --genotypes.")
            if self.alleles != "two" and self.design not in ("do", "magic"):
                raise ValueError("--alleles is for a cross of many founders, such as --design do.")
        elif self.design or self.variants:
            raise ValueError(
                "--design and --variants describe simulated genotypes. "
                "Drop them, or drop --genotypes."
            )
        elif self.genes is None:
            raise ValueError("--genotypes needs --genes, to name the causal genes.")
        return self

    @model_validator(mode="after")
    def _fit_the_design(self) -> Self:
        if self.design != "gaw17":
            if self.replicates > 1:
                raise ValueError("--replicates is for --design gaw17. Use --traits.")
        elif unused := sorted(self.model_fields_set - _REPLICA_SETTINGS):
            flags = ", ".join("--" + name.replace("_", "-") for name in unused)
            raise ValueError(f"--design gaw17 has traits of its own. Drop {flags}.")
        return self

    @model_validator(mode="after")
    def _ordered_ranges(self) -> Self:
        if max(self.share, default=0) * max(self.causal) >= 1:
            raise ValueError("A trait's effects cannot explain all of it. Lower --share.")
        for name, low, high in (
            ("ncp", self.min_ncp, self.max_ncp),
            ("maf", self.min_maf, self.max_maf),
        ):
            if low > high:
                raise ValueError(f"--min-{name} {low:g} is above --max-{name} {high:g}. Set both.")
        return self


class SimulateKeywords(CrossKeywords, total=False):
    """The same settings as keywords, for type checkers and editors."""

    out: PathLike
    seed: int | None
    genotypes: PathLike | Sequence[PathLike]
    positions: PathLike | None
    genes: PathLike | None
    gene_type: str | Sequence[str]
    design: Design | None
    samples: int | None
    variants: int | None
    replicates: int
    traits: int
    causal: int | Sequence[int]
    hide: bool
    min_ncp: float
    max_ncp: float
    share: float | Sequence[float]
    alleles: Literal["two", "series"]
    min_maf: float
    max_maf: float
    window: int
    max_ld: float
    heritability: float
    distribution: Distribution
    case_share: float
