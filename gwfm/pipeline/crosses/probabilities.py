"""`gwfm.founder_probabilities`: the hidden Markov model's posterior, as a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Unpack

import numpy as np
import pandas as pd

from gwfm.config.base import Location, Locations
from gwfm.config.crosses import CrossSettings
from gwfm.config.keywords import CrossKeywords, PathLike
from gwfm.config.load import load_settings
from gwfm.errors import InputError, some
from gwfm.haplotypes.cross_types import Breeding
from gwfm.haplotypes.hmm import posteriors
from gwfm.io.crosses.cross import Cross
from gwfm.io.genotypes.formats import open_genotypes
from gwfm.pipeline.core.importing import store_of
from gwfm.pipeline.core.work import content_key
from gwfm.pipeline.crosses.founders import chromosomes_of
from gwfm.pipeline.crosses.study import AsStore, is_cross, open_cross
from gwfm.store.genotypes.reader import GenotypeStore


class CrossFiles(CrossSettings):
    genotypes: Locations
    positions: Location | None = None


@contextmanager
def scratch_cross(files: CrossFiles) -> Iterator[tuple[Cross, Breeding, GenotypeStore, AsStore]]:
    """Its stores last as long as the block."""
    source = open_genotypes(files.genotypes, files.positions)
    if not is_cross(files, source):
        raise InputError(f"{source.files[0]} is no cross. Give its founders, map and cross type.")
    with TemporaryDirectory(prefix="gwfm-") as scratch:

        def as_store(url: str) -> GenotypeStore:
            return store_of([url], f"{scratch}/{content_key(url)}.zarr")

        store = store_of(files.genotypes, f"{scratch}/genotypes.zarr", files.positions, source)
        male = np.array(store.samples.sexes or [0] * store.n_samples) == 1
        yield *open_cross(files, source, store, as_store, male), store, as_store


def founder_probabilities(
    genotypes: PathLike | Sequence[PathLike],
    chrom: str | int,
    *,
    positions: PathLike | None = None,
    **settings: Unpack[CrossKeywords],
) -> pd.DataFrame:
    """The probability of each pair of founders, for each sample at each marker of a chromosome.

    The index is (id, marker). A male's single X is written with a Y.
    """
    given = {"genotypes": genotypes, "positions": positions, **settings}
    files = load_settings(CrossFiles, "run", None, given)
    with scratch_cross(files) as (cross, breeding, store, _):
        found = {own.name: own for own in chromosomes_of(cross, store)}
        if (chromosome := found.get(str(chrom))) is None:
            raise InputError(
                f"{cross.url} has no chromosome {chrom}. Give one of {some(found, 30)}."
            )
        markers = chromosome.markers(store, breeding)
        ids = store.samples.ids or list(map(str, range(1, store.n_samples + 1)))
    shape, states = (len(ids), len(markers.calls)), {}
    for each in posteriors(breeding, markers, np.arange(shape[1]), files.genotype_error):
        for (low, high), values in zip(
            each.pairs.tolist(), each.probability.transpose(1, 2, 0), strict=True
        ):
            state = each.is_hemizygous, high, low
            if state not in states:
                states[state] = np.zeros(shape)
            states[state][each.samples] = values
    names, glue = cross.founders, "/" * (max(map(len, cross.founders)) > 1)
    columns = {
        glue.join([names[low], "Y" if single else names[high]]): states[single, high, low].ravel()
        for single, high, low in sorted(states)
    }
    index = pd.MultiIndex.from_product([ids, chromosome.table["name"]], names=["id", "marker"])
    return pd.DataFrame(columns, index)
