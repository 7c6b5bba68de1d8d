"""The inputs that every analysis of genotypes and traits takes."""

from pydantic import Field

from gwfm.config.base import Location, Locations, Names, Settings, Unkeyed
from gwfm.config.cluster import ClusterSettings


class StudySettings(Settings):
    genotypes: Unkeyed[Locations]
    phenotypes: Unkeyed[Location]
    genes: Unkeyed[Location]
    out: Unkeyed[Location]
    positions: Unkeyed[Location | None] = None
    covariates: Unkeyed[Location | None] = None
    covariate: Unkeyed[Names] = ()
    categorical: Unkeyed[Names] = ()
    gene_type: Unkeyed[Names] = ()
    missing: Unkeyed[Names] = ()
    chunk_variants: Unkeyed[int | None] = Field(None, ge=1)
    cluster: Unkeyed[ClusterSettings] = ClusterSettings()
