"""Which variants' signs would have to change for z to count the alleles that the LD counts."""

import logging
from collections.abc import Iterator, Mapping

import numpy as np

from gwfm.arrays import Flags
from gwfm.errors import InputError
from gwfm.io.genotypes.plink_tables import read_sites
from gwfm.io.statistics.summary import Statistics
from gwfm.store.folder import Folder

log = logging.getLogger(__name__)


def other_orientations(statistics: Statistics, ld_url: str | None) -> dict[str, Flags]:
    """For each allele that a bare matrix may count, the variants whose z counts the other."""
    return {allele: turned for allele, turned in _orientations(statistics, ld_url) if turned.any()}


def counts_another(statistics: Statistics, counted: Mapping[str, str]) -> Flags:
    """Which variants' signs refer to an allele other than the one in `counted`."""
    if statistics.effect_alleles is None:
        return np.zeros(len(statistics.z), bool)
    pairs = zip(statistics.variants, statistics.effect_alleles, strict=True)
    return np.array([counted.get(name, own).upper() != own.upper() for name, own in pairs])


def _orientations(statistics: Statistics, ld_url: str | None) -> Iterator[tuple[str, Flags]]:
    if statistics.counts_reference is not None:
        yield "the ALT alleles", statistics.counts_reference
    if statistics.frequencies is not None:
        yield "the minor alleles", statistics.frequencies > 0.5
    if ld_url is None or statistics.effect_alleles is None:
        return
    parent, _, name = ld_url.rpartition("/")
    folder = Folder(parent or "/")
    stem = name.removesuffix(".gz").removesuffix(".zst").rpartition(".")[0]
    for sites in (stem.removesuffix(".unphased") + suffix for suffix in (".bim", ".pvar")):
        if folder.exists(sites):
            counted = _counted_in(folder.locate(sites), statistics.variants)
            yield f"the alleles of {sites}", counts_another(statistics, counted)


def _counted_in(url: str, variants: list[str]) -> dict[str, str]:
    counted: dict[str, str] = {}
    try:
        for sites in read_sites(url):
            frame = sites.variants.select(["variant", "effect_allele"]).to_pandas()
            counted.update(frame[frame["variant"].isin(variants)].to_numpy().tolist())
    except InputError as error:
        # The user did not name this file, so its faults stop nothing.
        log.warning("Alleles were not taken from beside the LD. %s", error)
    return counted
