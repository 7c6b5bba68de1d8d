"""Settings that describe a cross."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gwfm.config.base import Location, Settings, Unkeyed


class CrossSettings(Settings):
    """They reach the results through the founders' probabilities, which have their own key."""

    founders: Unkeyed[Location | None] = None
    genetic_map: Unkeyed[Location | None] = None
    cross_type: Unkeyed[str | None] = None
    cross_info: Unkeyed[Annotated[int | Location, Field(union_mode="left_to_right")] | None] = None
    founder_variants: Unkeyed[Location | None] = None
    genotype_error: Unkeyed[float] = Field(0.002, ge=1e-6, le=0.2)

    @model_validator(mode="after")
    def _check_joining(self) -> Self:
        if (self.founders is None) != (self.genetic_map is None) or (
            self.founders and not self.cross_type
        ):
            raise ValueError("--founders, --genetic-map and --cross-type go together. Give all.")
        return self

    def given_for_a_cross(self) -> list[str]:
        names = ("cross_type", "cross_info", "founder_variants")
        return ["--" + name.replace("_", "-") for name in names if getattr(self, name) is not None]
