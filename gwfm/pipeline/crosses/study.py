"""From a run's settings to its cross: founders, map, breeding and any catalogue of variants."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gwfm.arrays import Flags
from gwfm.config.crosses import CrossSettings
from gwfm.config.run import RunSettings
from gwfm.errors import InputError
from gwfm.haplotypes.chains import ALLELE_B, UNKNOWN
from gwfm.haplotypes.cross_types import Breeding, CrossType, cross_type
from gwfm.io.crosses.breeding import breeding_of, kind_of, read_cross_info
from gwfm.io.crosses.catalogue import Catalogue, SqliteCatalogue, StoreCatalogue, is_sqlite
from gwfm.io.crosses.cross import Cross, CrossSource
from gwfm.io.crosses.joined import join_founders
from gwfm.pipeline.crosses.founders import chromosomes_of, infer_directions
from gwfm.store.genotypes.reader import GenotypeStore
from gwfm.store.genotypes.source import CENTIMORGANS, GenotypeSource

AsStore = Callable[[str], GenotypeStore]
"""From a file of genotypes to a store of them."""

_MARKERS_CHECKED, _FEWEST_TO_JUDGE, _LEAST_AGREEMENT = 400, 10, 0.7


def is_cross(settings: CrossSettings, source: GenotypeSource) -> bool:
    return isinstance(source, CrossSource) or settings.founders is not None


def check_settings(settings: RunSettings, source: GenotypeSource) -> None:
    """What can be refused before the import."""
    if is_cross(settings, source) and (settings.gene_map or settings.priors):
        raise InputError(
            "--gene-map and --priors name genotyped variants, and a cross is mapped over all "
            "positions. Leave them out, or use --candidate-genes or --founder-variants."
        )
    if not isinstance(source, CrossSource):
        if settings.founders is None and (unused := settings.given_for_a_cross()):
            raise InputError(
                f"{unused[0]} is for a cross, and {source.files[0]} does not say who its founders "
                "are. Add --founders, --genetic-map and --cross-type, or give R/qtl2's files."
            )
        return
    if settings.founders is not None:
        raise InputError(f"{source.cross.url} has its own founders and map. Drop --founders.")
    if settings.founder_variants and source.build == CENTIMORGANS:
        raise InputError(
            f"{source.cross.url} has only a map in centimorgans, so --founder-variants cannot be "
            "placed. Give the markers' physical map with --positions."
        )
    _breeding(settings, source.cross, source, np.zeros(source.samples.count, bool))


def stated_kind(settings: CrossSettings, source: GenotypeSource) -> CrossType:
    if isinstance(source, CrossSource):
        return kind_of(source.cross, settings.cross_type)
    return cross_type(str(settings.cross_type), "--cross-type")


def open_cross(
    settings: CrossSettings,
    source: GenotypeSource,
    store: GenotypeStore,
    as_store: AsStore,
    male: Flags,
) -> tuple[Cross, Breeding]:
    if isinstance(source, CrossSource):
        cross = source.cross
    else:
        assert settings.founders is not None and settings.genetic_map is not None
        founders = as_store(settings.founders)
        cross = join_founders(store, founders, settings.founders, settings.genetic_map)
    breeding = _breeding(settings, cross, source, male)
    is_told = cross.info is not None or settings.cross_info is not None
    if breeding.kind.name == "f2" and not is_told:
        directions = infer_directions(chromosomes_of(cross, store), store, male)
        breeding = replace(breeding, info=directions)
    return cross, breeding


def _breeding(
    settings: CrossSettings, cross: Cross, source: GenotypeSource, male: Flags
) -> Breeding:
    given = settings.cross_info
    info = cross.info if given is None else read_cross_info(given, source.samples)
    kind = kind_of(cross, settings.cross_type)
    if kind.has_parents_codes and not isinstance(source, CrossSource) and kind.name in ("bc", "f2"):
        raise InputError(
            f"--founders cannot be joined to the cross type {kind.name}. Leave it out, as gwfm "
            "recognises such a cross in any genotypes, or give it in R/qtl's files."
        )
    return breeding_of(cross, kind, info, male)


def open_catalogue(url: str, cross: Cross, as_store: AsStore) -> Catalogue:
    chromosomes = list(cross.markers["chrom"].unique())
    catalogue: Catalogue
    if is_sqlite(url):
        catalogue = SqliteCatalogue.open(url, cross.founders, chromosomes)
    else:
        store = as_store(url).url
        catalogue = StoreCatalogue.open(store, url, cross.founders, chromosomes)
    _check_against_markers(catalogue, cross, url)
    return catalogue


def _check_against_markers(catalogue: Catalogue, cross: Cross, url: str) -> None:
    """Where it has a variant at a marker, the two must split the founders alike."""
    verdicts = []
    step = 1 + len(cross.markers) // _MARKERS_CHECKED
    for marker, alleles in zip(
        cross.markers[::step].itertuples(), cross.alleles[::step], strict=True
    ):
        place = int(str(marker.position))
        shares = catalogue.between(str(marker.chrom), place, place)[1]
        known = (alleles != UNKNOWN) & np.isin(shares, (0, 1))
        differs = known & (shares != (alleles == ALLELE_B))
        if known.any():
            verdicts.append(bool((~differs.any(axis=1) | (differs == known).all(axis=1)).any()))
    if len(verdicts) >= _FEWEST_TO_JUDGE and np.mean(verdicts) < _LEAST_AGREEMENT:
        raise InputError(
            f"{url} splits the founders as the markers do at only {sum(verdicts)} of "
            f"{len(verdicts)} sites that both have. Check the founders' names and their order."
        )
