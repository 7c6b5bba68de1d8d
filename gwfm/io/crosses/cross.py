"""A cross as its files describe it, and its calls as a source of genotypes."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError, some
from gwfm.haplotypes.chains import ALLELE_A, ALLELE_B, CALL_H, NO_CALL, NOT_A, NOT_B, UNKNOWN
from gwfm.haplotypes.cross_types import CrossType
from gwfm.haplotypes.grid import in_order
from gwfm.io.genotypes import records
from gwfm.io.genotypes.marker_map import open_map
from gwfm.io.text.table import Sheet
from gwfm.store.genotypes.source import (
    CENTIMORGANS,
    PER_CENTIMORGAN,
    Block,
    GenotypeSource,
    Samples,
    block_rows,
    encode_dosages,
)

log = logging.getLogger(__name__)

# By call. A dominant marker's is stored as its mean dosage in an intercross.
_DOSAGES = np.array([np.nan, 0, 1, 2, 2 / 3, 4 / 3], np.float32)
_SURE_DOSAGE = 0.25
_LONGEST_CENTIMORGANS = 2000
_MOST_OUT_OF_ORDER = 0.25
_FEW_OUT_OF_ORDER = 2


@dataclass(frozen=True)
class Cross:
    """`markers` has name, chrom, cM and position, in the genetic map's order. `alleles` follow it.

    `kind` is None if the files leave it open. `info` is the samples' cross_info, as it was given.
    """

    url: str
    kind: CrossType | None
    founders: list[str]
    markers: pd.DataFrame
    alleles: Ints
    x_chromosomes: list[str]
    info: Ints | None = None
    traits: Sheet | None = None
    covariates: Sheet | None = None


class CrossSource(GenotypeSource):
    """`calls` follow the cross's markers. The counted allele is the one that the file calls B."""

    def __init__(
        self, cross: Cross, calls: Ints, samples: Samples, files: list[str], positions: str | None
    ) -> None:
        markers = cross.markers
        if positions is not None:
            markers = _with_physical_map(markers, positions)
        if not len(markers := markers.dropna()):
            raise no_markers(cross.url)
        if "position" not in markers:
            self.build = CENTIMORGANS
            starts = markers.groupby("chrom")["cM"].transform("min").clip(upper=0)
            markers = markers.assign(position=(markers["cM"] - starts) * PER_CENTIMORGAN)
        markers = markers.assign(position=markers["position"].round().clip(lower=1).astype(int))
        markers = in_map_order(markers, cross.url)
        rows = markers.index.to_numpy()
        self.cross = replace(cross, markers=markers.reset_index(drop=True))
        self.cross = replace(self.cross, alleles=cross.alleles[rows])
        self.calls, self.samples = calls[rows], samples
        self.files = [*files, *filter(None, [positions])]
        self.n_variants, self.chromosomes = len(markers), list(markers["chrom"].unique())

    def blocks(self) -> Iterator[Block]:
        markers, size = self.cross.markers, block_rows(self.samples.count)
        order = np.lexsort((markers["position"], pd.factorize(markers["chrom"])[0]))
        for rows in np.split(order, range(size, len(order), size)):
            own = markers.iloc[rows]
            names, labels = (pa.array(own[name].tolist()) for name in ("name", "chrom"))
            alleles = (pa.repeat(allele, len(rows)) for allele in "BA")
            variants = records.variant_table(names, labels, own["position"].to_numpy(), *alleles)
            yield Block(variants, encode_dosages(_DOSAGES[self.calls[rows]]))


def as_calls(dosages: Floats) -> Ints:
    """An imputed dosage that is far from any genotype is no call."""
    nearest = np.rint(dosages)
    calls = np.where(np.abs(dosages - nearest) <= _SURE_DOSAGE, nearest + 1, NO_CALL)
    for call in (NOT_B, NOT_A):
        calls[np.abs(dosages - _DOSAGES[call]) < 1e-4] = call
    return calls.astype(np.int8)


def as_alleles(calls: Ints) -> Ints:
    """A founder is inbred, so a heterozygous call tells nothing."""
    alleles = np.full(len(_DOSAGES), UNKNOWN, np.int8)
    alleles[[CALL_H - 1, CALL_H + 1]] = ALLELE_A, ALLELE_B
    return np.asarray(alleles[calls])


def parents_alleles(n_markers: int) -> Ints:
    return np.tile(np.array([ALLELE_A, ALLELE_B], np.int8), (n_markers, 1))


def no_markers(url: str) -> InputError:
    return InputError(
        f"{url}: no marker is in both the genotypes and the maps. Use the same names in all "
        "files, and check which of them are transposed."
    )


def in_map_order(markers: pd.DataFrame, url: str) -> pd.DataFrame:
    """Sorted by centimorgans, ties as given. Refuses maps that contradict each other."""
    markers = markers.iloc[np.lexsort((markers["cM"], pd.factorize(markers["chrom"])[0]))]
    reversed_on, n_strays = [], 0
    for chrom, own in markers.groupby("chrom", sort=False):
        if (length := np.ptp(own["cM"])) > _LONGEST_CENTIMORGANS:
            raise InputError(
                f"{url}: chromosome {chrom} is {length:,.0f} long in the genetic map. Give that "
                "map in centimorgans, and not in bases."
            )
        positions = own.sort_values(["cM", "position"])["position"].to_numpy()
        strays = len(own) - len(in_order(positions))
        if strays > max(_MOST_OUT_OF_ORDER * len(own), _FEW_OUT_OF_ORDER):
            reversed_on.append(chrom)
        n_strays += strays
    if reversed_on:
        raise InputError(
            f"{url}: the maps are out of order. On chromosome {some(reversed_on)}, the genetic and "
            "the physical map put the markers in different orders. Check that neither column was "
            "sorted on its own, and that both run in one direction."
        )
    if n_strays:
        log.info("%s: %d markers are out of order in the physical map", url, n_strays)
    return markers


def _with_physical_map(markers: pd.DataFrame, url: str) -> pd.DataFrame:
    physical, names = open_map(url), pa.array(markers["name"].tolist())
    placed = physical.markers(names, physical.find(names))["position"].to_numpy()
    return markers.assign(position=np.where(placed > 0, placed, np.nan))
