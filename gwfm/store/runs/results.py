"""The results of `gwfm run` and `gwfm merge` as stored: an index, and one file a trait or locus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from gwfm.errors import InputError
from gwfm.store.folder import Folder
from gwfm.store.genotypes.source import in_unit
from gwfm.store.runs.folder import RunFolder

INDEX = "index.json"
ASSOCIATIONS = "associations"
EXCLUDED = "excluded"

Row = dict[str, Any]


@dataclass(frozen=True)
class TraitEntry:
    """`key` identifies the trait's data and scan. `row` is its line of traits.tsv.

    `peaks` are rows for near_misses.tsv, unless they lie in a locus. Format 1 has none.
    """

    key: str
    row: Row
    peaks: list[Row] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.row["trait"])


@dataclass(frozen=True)
class LocusEntry:
    """`source` is the folder of the run that has its genotypes, if that is not this one."""

    id: str
    key: str
    trait: str
    chrom: str
    start: int
    end: int
    search_key: str
    source: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Index:
    """`identity` holds everything that must agree between runs for their loci to share a table."""

    identity: Row
    chromosomes: list[str]
    traits: list[TraitEntry]
    loci: list[LocusEntry]

    @property
    def unit(self) -> str:
        return str(self.identity.get("unit", "bp"))

    def near_misses(self) -> list[Row]:
        """The traits' peaks that lie in none of their loci."""
        loci: dict[tuple[str, str], list[LocusEntry]] = {}
        for locus in self.loci:
            loci.setdefault((locus.trait, locus.chrom), []).append(locus)
        return [
            {"trait": trait.name, **peak, "position": in_unit(peak["position"], self.unit)}
            for trait in self.traits
            for peak in trait.peaks
            if not any(
                locus.start <= peak["position"] <= locus.end
                for locus in loci.get((trait.name, peak["chrom"]), ())
            )
        ]

    def as_row(self) -> Row:
        """Unlike `asdict`, this copies nothing."""
        entries = {"traits": list(map(vars, self.traits)), "loci": list(map(vars, self.loci))}
        return {**vars(self), **entries}


@dataclass(frozen=True)
class Results:
    folder: RunFolder

    @property
    def loci(self) -> Folder:
        return self.folder.work / "loci"

    @property
    def overviews(self) -> Folder:
        return self.folder.work / "overviews"

    def index(self) -> Index:
        command = self.folder.record()["command"]
        if command not in ("run", "merge", "colocalize"):
            raise InputError(
                f"{self.folder.url} holds the results of `gwfm {command}`, which has no loci. "
                "Give the folder of a `gwfm run`."
            )
        if not self.folder.work.exists(INDEX):
            raise InputError(
                f"{self.folder.url} has no loci yet, or its work/ folder was removed. "
                "Repeat the run's command to finish it."
            )
        content = self.folder.work.read_json(INDEX)
        traits = [TraitEntry(**trait) for trait in content["traits"]]
        loci = [LocusEntry(**locus) for locus in content["loci"]]
        return Index(content["identity"], content["chromosomes"], traits, loci)

    def write_index(self, index: Index) -> None:
        self.folder.work.write_json(INDEX, index.as_row())

    def finished_keys(self) -> set[str]:
        return {name.removesuffix(".json") for name in self.loci.names()}

    def read_loci(self, entries: Sequence[LocusEntry]) -> Iterator[Row]:
        """Each has `locus` (a row), `genes` and `variants` (columns) and `details`."""
        return self.loci.read_all_json([f"{entry.key}.json" for entry in entries])

    def write_locus(self, key: str, result: Row) -> None:
        self.loci.write_numbers(f"{key}.json", result)

    def read_overview(self, trait_key: str) -> dict[str, NDArray[Any]]:
        """The points of the trait's Manhattan and QQ plots; see `lmm.overview`."""
        return self.overviews.read_arrays(f"{trait_key}.npz")

    def write_overview(self, trait_key: str, **arrays: Any) -> None:
        self.overviews.write_arrays(f"{trait_key}.npz", **arrays)
