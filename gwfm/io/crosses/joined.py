"""Genotypes of any format, joined with their founders' genotypes and a genetic map."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError, some
from gwfm.haplotypes.chains import ALLELE_A, ALLELE_B, UNKNOWN
from gwfm.io.annotation.chromosomes import chromosome_key, match_chromosomes
from gwfm.io.crosses.cross import Cross, as_alleles, as_calls, in_map_order
from gwfm.io.genotypes.marker_map import CHROMOSOME_NAMES, MARKER_NAMES, POSITION_NAMES
from gwfm.io.genotypes.records import NO_ALLELE
from gwfm.io.text.table import Table, read_table
from gwfm.store.genotypes.reader import GenotypeStore

log = logging.getLogger(__name__)

_CENTIMORGAN_NAMES = ("cm", "geneticmapcm", "mapcm", "positioncm", "poscm", "cmcox", "sexavgcm")
_ROWS_AT_ONCE = 1 << 16
_LEAST_SHARED = 0.1
# Beyond this many, a chromosome's markers add only time and their errors.
_MOST_MARKERS = 20_000
_OTHER_ALLELE = np.array([UNKNOWN, ALLELE_B, ALLELE_A], np.int8)


def join_founders(store: GenotypeStore, founders: GenotypeStore, url: str, map_url: str) -> Cross:
    """`url` is the file that the `founders` came from."""
    if founders.samples.ids is None:
        raise InputError(f"{url} does not name the founders. Give them in a format with ids.")
    labels = match_chromosomes(founders.chromosomes, store.chromosomes, url)
    found = [_shared(store, founders, ours, theirs) for theirs, ours in labels.items()]
    markers = pd.concat([own for own, _ in found], ignore_index=True)
    alleles = np.concatenate([own for _, own in found])
    if len(markers) < _LEAST_SHARED * min(store.n_variants, founders.n_variants):
        raise InputError(
            f"{url} has only {len(markers):,} of the genotypes' {store.n_variants:,} variants, by "
            "position and alleles. Give the founders on the same build and strand."
        )
    markers["cM"] = _centimorgans(markers, map_url)
    differs = (alleles == ALLELE_A).any(axis=1) & (alleles == ALLELE_B).any(axis=1)
    markers = markers[differs].dropna()
    step = 1 + markers.groupby("chrom")["cM"].transform("size") // _MOST_MARKERS
    markers = in_map_order(markers[markers.groupby("chrom").cumcount() % step == 0], map_url)
    if not len(markers):
        raise InputError(
            f"No variant both differs among the founders of {url} and is in {map_url}."
        )
    log.info("%s: %d markers tell its %d founders apart", url, len(markers), alleles.shape[1])
    x_chromosomes = [chrom for chrom in store.chromosomes if chromosome_key(chrom) == "X"]
    alleles, markers = alleles[markers.index], markers.reset_index(drop=True)
    return Cross(url, None, founders.samples.ids, markers, alleles, x_chromosomes)


def _shared(
    store: GenotypeStore, founders: GenotypeStore, ours: str, theirs: str
) -> tuple[pd.DataFrame, Ints]:
    """A chromosome's variants that both have, with the founders' alleles as the samples count."""
    left, right = (
        each.variants(rows.start, rows.stop).to_pandas().assign(row=rows)
        for each, rows in (
            (store, store.chromosomes[ours]),
            (founders, founders.chromosomes[theirs]),
        )
    )
    pairs = left.merge(right, on="position", suffixes=("", "_founders"))
    a, b, c, d = (
        pairs[f"{role}_allele{side}"].str.upper()
        for side in ("", "_founders")
        for role in ("effect", "other")
    )

    def agree(first: pd.Series[str], second: pd.Series[str]) -> pd.Series[bool]:
        unknown = [NO_ALLELE, "0"]
        return (first == second) | first.isin(unknown) | second.isin(unknown)

    same, swapped = agree(a, c) & agree(b, d), agree(a, d) & agree(b, c)
    pairs = pairs.assign(is_swapped=~same)[same | swapped].drop_duplicates("row")
    rows = pairs["row_founders"].to_numpy()
    pieces = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    alleles = as_alleles(np.concatenate([as_calls(founders.dosages_at(own)) for own in pieces]))
    alleles = np.where(pairs["is_swapped"].to_numpy()[:, None], _OTHER_ALLELE[alleles], alleles)
    return pairs.rename(columns={"variant": "name"})[["name", "chrom", "position"]], alleles


def _centimorgans(markers: pd.DataFrame, url: str) -> Floats:
    """By position if the map has bases, between its points; and otherwise by the markers' names."""
    table = _read_genetic_map(url)
    chromosome, position = table.find(CHROMOSOME_NAMES), table.find(POSITION_NAMES)
    genetic, name = table.find(_CENTIMORGAN_NAMES), table.find(MARKER_NAMES)
    if genetic is None:
        # R/qtl2's gmap calls centimorgans "pos".
        genetic, position = position, None
    if genetic is None or (name is None and None in (chromosome, position)):
        raise InputError(
            f"{url} has the columns {some(table.header or (), 8)}. A genetic map needs a column "
            "cM, and either chromosome and position (in bases) or marker."
        )
    points = pd.DataFrame({"cM": table.numbers(genetic)})
    if chromosome is None or position is None:
        assert name is not None
        by_name = points["cM"].groupby(table.texts(name)).first()
        return np.asarray(by_name.reindex(markers["name"]))
    labels = match_chromosomes(table.texts(chromosome), markers["chrom"].unique(), url)
    points["chrom"] = pd.Series(table.texts(chromosome)).map(labels)
    points["position"] = table.numbers(position, whole=True)
    found = np.full(len(markers), np.nan)
    for chrom, own in in_map_order(points.dropna(), url).groupby("chrom"):
        own = own.sort_values("position")
        rows = (markers["chrom"] == chrom).to_numpy()
        found[rows] = _interpolate(markers["position"].to_numpy()[rows], own, url)
    return found


def _read_genetic_map(url: str) -> Table:
    table = read_table(url, {*_CENTIMORGAN_NAMES, *CHROMOSOME_NAMES, *POSITION_NAMES})
    if table.header is None and table.width in (4, 6):
        plink = ["chromosome", "marker", "cM", "position", "allele1", "allele2"]
        return replace(table, header=plink[: table.width])
    return table


def _interpolate(positions: Ints, points: pd.DataFrame, url: str) -> Floats:
    """Beyond the map's ends, at its mean rate."""
    bases, genetic = points["position"].to_numpy(), np.maximum.accumulate(points["cM"].to_numpy())
    if not np.ptp(genetic) or bases[-1] < positions[-1] / 1000:
        raise InputError(
            f"{url}: on chromosome {points['chrom'].iloc[0]} the map has no length, or its "
            "positions are not in bases. Give centimorgans and bases."
        )
    beyond = positions - np.clip(positions, bases[0], bases[-1])
    return np.asarray(
        np.interp(positions, bases, genetic) + beyond * np.ptp(genetic) / np.ptp(bases)
    )
