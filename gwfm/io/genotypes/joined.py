"""Several genotype files of the same samples, read as one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from gwfm.arrays import Ints
from gwfm.errors import InputError, some
from gwfm.store.genotypes.sorting import natural_key
from gwfm.store.genotypes.source import Block, GenotypeSource, Samples


class JoinedSource(GenotypeSource):
    """Samples take the order of the first file."""

    def __init__(self, sources: Sequence[GenotypeSource]) -> None:
        self._sources = sources
        self._columns = [_columns_for(sources[0], source) for source in sources]
        self.samples = sources[0].samples
        self.files = list(dict.fromkeys(url for source in sources for url in source.files))
        self.build = next((source.build for source in sources if source.build), None)
        self.chromosome_lengths = {
            label: length
            for source in sources
            for label, length in source.chromosome_lengths.items()
        }
        if all(source.n_variants is not None for source in sources):
            self.n_variants = sum(source.n_variants or 0 for source in sources)
        if all(source.chromosomes is not None for source in sources):
            labels = {label for source in sources for label in source.chromosomes or ()}
            self.chromosomes = sorted(labels, key=natural_key)

    def blocks(self) -> Iterator[Block]:
        first_seen_in: dict[tuple[object, ...], str] = {}
        for source, columns in zip(self._sources, self._columns, strict=True):
            started: set[str] = set()
            for block in source.blocks():
                for variant in _chromosome_starts(block, started):
                    _refuse_overlap(variant, source.files[0], first_seen_in)
                if columns is not None:
                    block = replace(block, calls=block.calls.take(columns, axis=1))
                yield block


def _chromosome_starts(block: Block, started: set[str]) -> Iterator[tuple[object, ...]]:
    """The first placed variant of each chromosome that is not yet in `started`."""
    placed = block.variants.filter(pc.greater(block.variants["position"], 0))
    labels = pc.unique(placed["chrom"])
    for variant in placed.take(pc.index_in(labels, placed["chrom"])).to_pylist():
        if variant["chrom"] not in started:
            started.add(variant["chrom"])
            alleles = sorted([variant["effect_allele"], variant["other_allele"]])
            yield variant["chrom"], variant["position"], *alleles


def _refuse_overlap(
    variant: tuple[object, ...], url: str, first_seen_in: dict[tuple[object, ...], str]
) -> None:
    earlier = first_seen_in.setdefault(variant, url)
    if earlier != url:
        raise InputError(
            f"{earlier} and {url} both hold the variant {':'.join(map(str, variant))}. "
            "Give each variant once: leave out one file, or narrow the pattern."
        )


def _columns_for(first: GenotypeSource, source: GenotypeSource) -> Ints | None:
    """The columns of `source` in the order of `first`, or None if they are in it already."""
    ours, theirs = first.samples, source.samples
    with_families = ours.family_ids is not None and theirs.family_ids is not None
    wanted, held = _names(ours, with_families), _names(theirs, with_families)
    if wanted == held:
        return None
    column = {name: index for index, name in enumerate(held)}
    if len(wanted) == len(held) == len(column) and column.keys() == set(wanted):
        return np.array([column[name] for name in wanted])
    odd = sorted(set(wanted) ^ set(held))
    examples = f"; only one of them has {some(odd)}" if ours.ids and theirs.ids and odd else ""
    raise InputError(
        f"{first.files[0]} and {source.files[0]} hold different samples ({ours.count:,} and "
        f"{theirs.count:,}{examples}). Keep the same samples, with the same ids, in every file."
    )


def _names(samples: Samples, with_families: bool) -> list[str]:
    if samples.ids is None:
        return [f"column {index}" for index in range(samples.count)]
    if with_families and samples.family_ids is not None:
        return list(map(" ".join, zip(samples.family_ids, samples.ids, strict=True)))
    return samples.ids
