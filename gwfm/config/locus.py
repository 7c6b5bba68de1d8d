"""Settings of `gwfm locus`."""

from typing import Literal

from pydantic import Field

from gwfm.config.base import Location, Locations
from gwfm.config.finemap import FinemapSettings


class LocusSettings(FinemapSettings):
    out: Location | None = None
    reference: Locations = ()
    region: str | None = None
    genes: Location | None = None
    panel_size: int | None = Field(None, ge=20)
    samples: int | None = Field(None, ge=4)
    statistic: Literal["wald", "score"] | None = None
    gene_map: Location | None = None
    candidate_genes: Location | None = None
    priors: Location | None = None
    histogram: bool = False
    ld_check: bool = True
    threads: int | None = Field(None, ge=1)
