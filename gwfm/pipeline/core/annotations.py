"""Genes, the gene map, priors and candidates, matched to each other and to the variants."""

import io
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gwfm.arrays import Flags, Floats, Ints
from gwfm.errors import InputError, some
from gwfm.finemapping.genes.assignment import GeneShares, mapped_shares
from gwfm.finemapping.genes.neighbours import Transcripts
from gwfm.io.annotation.alignment import align_genes
from gwfm.io.annotation.genes import GENE_COLUMNS, Annotation
from gwfm.pipeline.core.batches import table_reads
from gwfm.pipeline.core.work import content_key
from gwfm.store.folder import Folder
from gwfm.store.genotypes.reader import GenotypeStore

log = logging.getLogger(__name__)

# How far from its nearest gene a variant can be in a sound annotation, as in a gene desert: in
# mean spacings of genes, within bounds in bases. Past a chromosome's outer genes it is less.
_FARTHEST_IN_SPACINGS, _FARTHEST_BOUNDS, _SHARE_AT_THE_ENDS = 30, (1e6, 5e6), 1 / 3


@dataclass(frozen=True)
class Annotations:
    """`genes` is sorted by chromosome and start. `links` names genes by their row in it."""

    genes: pd.DataFrame
    links: pd.DataFrame | None
    priors: pd.DataFrame | None

    @cached_property
    def gene_columns(self) -> dict[str, NDArray[Any]]:
        return {str(name): column.to_numpy() for name, column in self.genes.items()}

    def columns_of(self, rows: Ints) -> dict[str, NDArray[Any]]:
        return {name: column[rows] for name, column in self.gene_columns.items()}

    def genes_on(self, chrom: str) -> Ints:
        return self._genes_by_chromosome.get(chrom, np.empty(0, np.intp))

    def transcripts_on(self, chrom: str) -> Transcripts:
        """Both ends of a gene whose strand is not known are put at its middle."""
        if chrom not in self._transcripts:
            genes = self.columns_of(self.genes_on(chrom))
            ends, strand = np.array([genes["start"], genes["end"]]), genes["strand"]
            known = [strand == "+", strand == "-"]
            ends = np.select(known, [ends, ends[::-1]], ends.sum(axis=0) // 2)
            self._transcripts[chrom] = Transcripts(*ends)
        return self._transcripts[chrom]

    @cached_property
    def _transcripts(self) -> dict[str, Transcripts]:
        return {}

    @cached_property
    def farthest(self) -> float:
        spans = self.genes.groupby("chrom")["end"].agg(np.ptp).sum()
        return float(np.clip(_FARTHEST_IN_SPACINGS * spans / len(self.genes), *_FARTHEST_BOUNDS))

    def out_of_reach(self, chrom: str, positions: Ints) -> Flags:
        """Which positions lie so far from every gene that the annotation must lack theirs."""
        genes = self.columns_of(self.genes_on(chrom))
        starts = np.append(genes["start"], np.inf)
        ends = np.append(-np.inf, np.maximum.accumulate(genes["end"]))
        after = np.searchsorted(starts, positions, side="right")
        distances = np.minimum(starts[after] - positions, positions - ends[after])
        is_outside = (after == 0) | (positions > ends[-1])
        return np.asarray(distances > self.farthest * np.where(is_outside, _SHARE_AT_THE_ENDS, 1))

    def priors_of(self, variants: Sequence[str]) -> Floats | None:
        """NaN for a variant that the file does not list."""
        if self.priors is None:
            return None
        return np.asarray(self._priors_by_variant.reindex(list(variants)), np.float64)

    def mapped_shares(self, variants: Sequence[str], chrom: str) -> GeneShares:
        """How the map shares these variants among the genes."""
        assert self.links is not None
        named = pd.DataFrame({"variant": variants, "index": np.arange(len(variants))})
        links = named.merge(self.links, on="variant")
        # Of several genes with one name, the variant means those on its own chromosome.
        links["near"] = self.gene_columns["chrom"][links["row"].to_numpy()] == chrom
        same_link = ["index", "gene"]
        links = links[links["near"] | ~links.groupby(same_link)["near"].transform("any")]
        weight = links["weight"] / links.groupby(same_link)["weight"].transform("size")
        index, row = links["index"].to_numpy(), links["row"].to_numpy()
        return mapped_shares(index, row, weight.to_numpy(), len(variants))

    @cached_property
    def _genes_by_chromosome(self) -> dict[str, Ints]:
        rows = self.genes.groupby("chrom", sort=False).indices
        return {str(chrom): np.asarray(indices) for chrom, indices in rows.items()}

    @cached_property
    def _priors_by_variant(self) -> pd.Series[float]:
        assert self.priors is not None
        return self.priors.set_index("variant")["prior"]


def annotate(
    genes: pd.DataFrame | None, gene_map: pd.DataFrame | None, priors: Mapping[str, float] | None
) -> Annotations:
    if genes is None:
        genes = pd.DataFrame(columns=GENE_COLUMNS, dtype=str).astype({"start": int, "end": int})
    genes = genes[GENE_COLUMNS].sort_values(["chrom", "start", "end", "gene_id"])
    genes = genes.reset_index(drop=True)
    links = None
    if gene_map is not None:
        unknown = gene_map["gene"][~gene_map["gene"].str.casefold().isin(_aliases(genes)["alias"])]
        if len(unknown) and len(genes):
            log.warning("Mapped genes kept without a place in --genes: %s", some(unknown.unique()))
        if len(unknown):
            names = unknown[~unknown.str.casefold().duplicated()]
            unplaced = pd.DataFrame({"gene": names, "gene_id": names})
            genes = pd.concat(
                [
                    genes,
                    unplaced.assign(
                        chrom="", start=0, end=0, strand=".", description="", synonyms=""
                    ),
                ]
            )
            genes = genes.reset_index(drop=True)
        aliased = gene_map.assign(alias=gene_map["gene"].str.casefold())
        links = aliased.merge(_aliases(genes), on="alias")[["variant", "gene", "row", "weight"]]
    table = None if priors is None else pd.DataFrame(priors.items(), columns=["variant", "prior"])
    return Annotations(genes, links, table)


def mark_candidates(
    annotations: Annotations, names: Sequence[str], source: str
) -> tuple[Annotations, list[str]]:
    """Add the column `candidate`, by name or id in any letter case. Also the names not found."""
    genes = annotations.genes
    aliases = _aliases(genes)
    known = set(aliases["alias"])
    unknown = [name for name in names if name.casefold() not in known]
    if len(unknown) == len(names):
        raise InputError(
            f"{source}: no candidate ({some(names)}) is among the genes ({some(genes['gene'])}). "
            "Use the names or ids of --genes or of the gene map, and check any --gene-type."
        )
    listed = aliases["row"][aliases["alias"].isin({name.casefold() for name in names})]
    return replace(annotations, genes=genes.assign(candidate=genes.index.isin(listed))), unknown


def annotate_store(
    store: GenotypeStore,
    annotation: Annotation | None,
    gene_map: pd.DataFrame | None = None,
    priors: Mapping[str, float] | None = None,
    candidates: tuple[Sequence[str], str] | None = None,
) -> Annotations:
    """`candidates` has the names and their source."""
    genes = None if annotation is None else align_genes(annotation, store)
    annotations = annotate(genes, gene_map, priors)
    if candidates is not None:
        annotations, unknown = mark_candidates(annotations, *candidates)
        if unknown:
            log.warning(
                "%s: %d candidates are not in --genes: %s",
                candidates[1],
                len(unknown),
                some(unknown),
            )
    return annotations


def require_genotyped(names: Sequence[str], source: str, store: GenotypeStore) -> None:
    ids = (store.variants(p.start, p.stop)["variant"] for p in table_reads(store.n_variants))
    require_known_variants(names, source, ids, "the genotypes")


def require_known_variants(
    names: Sequence[str], source: str, known: Iterable[Any], known_from: str
) -> None:
    """A list with another kind of id would be ignored in silence. `known` comes in pieces."""
    listed, matched, first = pa.array(map(str, names), pa.string()).unique(), 0, ""
    for ids in known:
        matched += pc.sum(pc.is_in(ids, listed)).as_py()
        first = first or some(ids)
    if not matched:
        raise InputError(
            f"{source}: none of its variants ({some(names)}) is in {known_from} ({first}). "
            "Use the same ids in both."
        )
    log.info("%s: %d variants match its %d ids", source, matched, len(listed))


def save_annotations(shelf: Folder, annotations: Annotations) -> dict[str, str]:
    """Store the tables, and return the key of each that is present."""
    keys = {}
    for name in ("genes", "links", "priors"):
        if (frame := getattr(annotations, name)) is not None:
            keys[name] = content_key(*(_plain(column) for _, column in frame.items()))
            if not shelf.exists(f"{keys[name]}.parquet"):
                shelf.write_bytes(f"{keys[name]}.parquet", frame.to_parquet(index=False))
    return keys


@lru_cache(maxsize=1)
def load_annotations(
    shelf: Folder, genes: str, links: str | None = None, priors: str | None = None
) -> Annotations:
    def read(key: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(shelf.read_bytes(f"{key}.parquet")))

    return Annotations(
        read(genes), read(links) if links else None, read(priors) if priors else None
    )


def _plain(column: pd.Series[Any]) -> Any:
    return column.to_numpy() if pd.api.types.is_numeric_dtype(column) else column.tolist()


def _aliases(genes: pd.DataFrame) -> pd.DataFrame:
    names = pd.concat([genes["gene"], genes["gene_id"]]).str.casefold()
    return pd.DataFrame({"alias": names.to_numpy(), "row": names.index}).drop_duplicates()
