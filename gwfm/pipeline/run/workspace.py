"""What a task needs to find a run's stored work, and to rebuild a trait's model from it."""

import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from typing import ClassVar, Protocol

import numpy as np
import pyarrow as pa

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.basis import Basis
from gwfm.lmm.excess import genetic_margin
from gwfm.lmm.filters import Filters, Verdict, shows_modes
from gwfm.lmm.kinship import KinshipSum
from gwfm.lmm.markers import MarkerBasis
from gwfm.lmm.model import RotatedTrait, TraitModel
from gwfm.lmm.reml import VarianceFit
from gwfm.lmm.scan import Scores
from gwfm.lmm.spaces import LARGE_STUDY, MOST_IN_SAMPLE_SPACE, MOST_MODEL_CELLS, Spaces
from gwfm.lmm.whitening import Identity, Whitening
from gwfm.pipeline.core.batches import reads, split
from gwfm.pipeline.core.work import Item
from gwfm.pipeline.run.components import StoredComponents, Window, forget_components, plan_windows
from gwfm.pipeline.run.survey import SURVEYS, Survey, load_survey
from gwfm.store.folder import Folder
from gwfm.store.genotypes.reader import GenotypeStore, open_store
from gwfm.store.genotypes.source import in_unit
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import Row

# These three name the stored scans, so they are part of the run folder's format.
# A task's variants: enough to repay its set-up, which grows with the samples.
_BLOCK_VARIANTS = 65_536
_BLOCK_VARIANTS_PER_SAMPLE = 8
# With --loco, a smaller share of the genome than this is left out together with its neighbour.
_MIN_SEGMENT_SHARE = 0.01
_BLOCK_GENOTYPES, _FEWEST_BLOCK_VARIANTS = 2**29, 1024


@dataclass(frozen=True)
class Trait:
    """It has a value for `n_lines` genotypes. `samples_key` names the `n_basis` of its basis.

    `counts` are its samples, records and covariates before replicates were joined. A trial
    is also analysed at each kind of site, under the same name and with those `sites`.
    """

    name: str
    key: str
    samples_key: str
    n_lines: int
    n_basis: int
    n_covariates: int
    counts: tuple[int, int, int]
    sites: tuple[str, ...] = ()
    alpha_share: float = 1.0
    sex_chi_square: float = 0.0
    """Of the difference between the sexes, if they were inferred from the calls."""

    @classmethod
    def from_row(cls, row: Row) -> Trait:
        """Format 1 has a record for each sample, and calls its lines samples."""
        row = dict(row)
        if (n_samples := row.pop("n_samples", None)) is not None:
            row |= {"n_lines": n_samples, "counts": (n_samples, n_samples, row["n_covariates"])}
        row |= {"counts": tuple(row["counts"]), "sites": tuple(row.get("sites", ()))}
        return cls(**row)

    @property
    def design_name(self) -> str:
        return f"{self.key}-{self.samples_key}.npz"

    @property
    def df(self) -> int:
        return self.n_lines - self.n_covariates

    @property
    def memory_share(self) -> float:
        """Of a task's room for models, each of which has a row for every covariate."""
        return (1 + self.n_basis - self.df) * self.n_basis / MOST_MODEL_CELLS


@dataclass(frozen=True)
class Segment:
    """Variants that are scanned with one kinship matrix, which may leave them out."""

    rows: range
    left_out: bool = False

    @property
    def name(self) -> str:
        return f"without{self.rows.start}" if self.left_out else "whole"


WHOLE_GENOME = Segment(range(0))
"""For work that needs the full kinship matrix and scans nothing."""


class Sites(Protocol):
    """What is tested along the genome, a row each: a store's variants, or a cross's positions."""

    @property
    def chromosomes(self) -> Mapping[str, range]: ...

    @property
    def n_variants(self) -> int: ...

    @property
    def unplaced(self) -> range: ...

    def rows_in(self, chrom: str, start: int, end: int) -> range: ...

    def variants(self, start: int, stop: int) -> pa.Table: ...


@dataclass(frozen=True)
class Workspace:
    """`survey_key` is None in a run folder of format 1, which took every dosage as it stood.

    `rank` is that of marker space, where it may be used. `block_variants` is set for large panels.
    """

    folder: RunFolder
    store_url: str
    kinship_key: str
    filters: Filters
    loco: bool
    survey_key: str | None
    rank: int | None = field(default=None, kw_only=True)
    block_variants: int | None = field(default=None, kw_only=True)
    least_present: ClassVar[float] = 0.0
    """The share of a basis's samples that a trait must have, to borrow it."""

    @cached_property
    def store(self) -> GenotypeStore:
        return open_store(self.store_url)

    @property
    def sites(self) -> Sites:
        return self.store

    def place_name(self, chrom: str, position: int) -> str:
        return f"{chrom}:{in_unit(position, self.store.unit)}"

    @property
    def spaces(self) -> Spaces:
        return Spaces(self.store.n_variants, self.rank)

    @property
    def windows(self) -> list[list[Window]]:
        stretches = [segment.rows for segment in self._chromosome_segments()]
        return plan_windows(stretches, self.rank or 1, self.store.n_samples)

    @cached_property
    def components(self) -> StoredComponents:
        shelf, n_parts, store = self.shelf("kinship"), len(self.windows), self.store
        is_summary = self.rank != store.n_variants
        return StoredComponents(shelf, self.kinship_key, n_parts, store.n_samples, is_summary)

    def members(self, trait: Trait) -> tuple[Ints, Floats | None]:
        """The samples of a trait's basis, and their weights."""
        design = self.shelf("designs").read_arrays(trait.design_name)
        return design["basis"], design.get("weights")

    def kinship_sum(self, samples: Ints, rows: range) -> KinshipSum:
        total = KinshipSum(samples, self.filters.min_maf, self.filters.max_missing)
        for piece in reads(rows, self.store.n_samples):
            total.add(self.dosages(piece.start, piece.stop))
        return total

    @property
    def survey(self) -> Survey:
        assert self.survey_key is not None
        return load_survey(self.shelf(SURVEYS), self.survey_key)

    def dosages(self, start: int, stop: int) -> Floats:
        """The store's, made right for samples with one copy of a sex chromosome."""
        return self._corrected(self.store.dosages(start, stop), np.arange(start, stop))

    def dosages_at(self, rows: Ints) -> Floats:
        return self._corrected(self.store.dosages_at(rows), rows)

    def _corrected(self, dosages: Floats, rows: Ints) -> Floats:
        for chrom, single in self.survey.single.items() if self.survey_key else ():
            own = self.store.chromosomes[chrom]
            if (chosen := (rows >= own.start) & (rows < own.stop)).any():
                dosages[chosen] = single.corrected(dosages[chosen])
        return dosages

    def shows_modes(self, trait: Trait, scores: Scores, rows: range) -> Flags:
        """Which of the scored `rows` are tested for dominance too."""
        fewest = self.filters.min_carriers
        flags = shows_modes(scores.carriers, scores.homozygotes, trait.n_lines, fewest)
        # Heterozygosity is what sex was inferred from, so it would mark the samples misjudged.
        return np.asarray(flags & ~self.judged_sex(rows) & (scores.verdict == Verdict.TESTED))

    def judged_sex(self, rows: range) -> Flags:
        """Which rows lie on a chromosome from whose calls sex was inferred."""
        flags = np.zeros(len(rows), bool)
        for chrom in self.survey.single if self.survey.is_sex_inferred else ():
            own = self.store.chromosomes[chrom]
            flags[max(own.start - rows.start, 0) : max(own.stop - rows.start, 0)] = True
        return flags

    def shelf(self, kind: str) -> Folder:
        return self.folder.work / kind

    def segments(self) -> list[Segment]:
        """They cover every variant. The last has the full kinship matrix, and may be empty."""
        return self._chromosome_segments() if self.loco else [Segment(range(self.sites.n_variants))]

    def _chromosome_segments(self) -> list[Segment]:
        store = self.sites
        smallest = _MIN_SEGMENT_SHARE * store.n_variants
        segments, start = [], 0
        for rows in store.chromosomes.values():
            if rows.stop - start >= smallest or rows.stop == store.unplaced.start:
                segments.append(Segment(range(start, rows.stop), left_out=True))
                start = rows.stop
        return [*segments, Segment(range(start, store.n_variants))]

    def segment_of(self, row: int) -> Segment:
        return next(segment for segment in self.segments() if row in segment.rows)

    def blocks(self, segment: Segment) -> list[range]:
        """The ranges that are scanned as one task and stored as one file."""
        size = max(_BLOCK_VARIANTS, _BLOCK_VARIANTS_PER_SAMPLE * self.store.n_samples)
        count = max(1, -(-len(segment.rows) // (self.block_variants or size)))
        return split(segment.rows, count if self.loco else count + count % 2)

    def basis_item(self, trait: Trait, segment: Segment) -> Item:
        name = f"{self.kinship_key}-{trait.samples_key}-{segment.name}.npz"
        return Item(self.shelf("bases"), name)

    def fit_item(self, trait: Trait, segment: Segment) -> Item:
        return Item(self.shelf("fits"), f"{trait.key}-{segment.name}.json")

    def has_excess(self, trait: Trait) -> bool:
        return self.spaces.summarises(trait.n_basis) and self.survey.scans_with_kinship

    def has_margin(self, trait: Trait) -> bool:
        """With the whole kinship, only at sizes where sample space would never be chosen."""
        is_large = trait.n_basis > LARGE_STUDY and self.spaces.in_marker_space(trait.n_basis)
        return self.has_excess(trait) or (is_large and self.survey.scans_with_kinship)

    def excess_item(self, trait: Trait) -> Item:
        return Item(self.shelf("fits"), f"{trait.key}-excess.npz")

    def scan_item(self, trait: Trait, block: range) -> Item:
        return Item(self.shelf("scans"), f"{block_name(trait, block)}.npz")

    def basis(self, trait: Trait, segment: Segment) -> Whitening:
        components = self.components if self.spaces.in_marker_space(trait.n_basis) else None
        with _BASIS_LOCK:
            return _load_basis(self.basis_item(trait, segment), components)

    def rotate(self, trait: Trait, segment: Segment) -> RotatedTrait:
        design = self.shelf("designs").read_arrays(trait.design_name)
        basis = self.basis(trait, segment)
        values, unit = design["values"], float(design.get("unit", 1))
        return RotatedTrait.of(basis, design["samples"], values, design["covariates"], unit)

    def save_fit(
        self, trait: Trait, segment: Segment, rotated: RotatedTrait, fit: VarianceFit
    ) -> None:
        """Rotating reads the whole basis, so the stages that follow are spared it."""
        shelf, absent = self.shelf("fits"), np.flatnonzero(~rotated.present).tolist()
        shelf.write_arrays(_rotation_name(trait, segment), rows=rotated.own_rows)
        facts = {**asdict(fit), "rotated": {"scale": rotated.scale, "absent": absent}}
        shelf.write_json(self.fit_item(trait, segment).name, facts)

    def fit(self, trait: Trait, segment: Segment) -> Row:
        return dict(self.shelf("fits").read_json(self.fit_item(trait, segment).name))

    def model(self, trait: Trait, segment: Segment, h: float | None = None) -> TraitModel:
        """With the scan's h, unless another is given."""
        return TraitModel.of(self.rotated(trait, segment), h or self.fit(trait, segment)["h"])

    def rotated(self, trait: Trait, segment: Segment) -> RotatedTrait:
        rotated = self.as_fitted(trait, segment)
        if not self.has_margin(trait):
            return rotated
        is_summary, n_markers = self.has_excess(trait), self.components.without(range(0))[2]
        excess = float(self.excess_item(trait).read()["variance"]) if is_summary else 0.0
        margin = genetic_margin(trait.n_lines, n_markers, is_summary)
        return replace(rotated, excess=excess, margin=margin)

    def as_fitted(self, trait: Trait, segment: Segment) -> RotatedTrait:
        # The format does not require a fit to have its rotation stored.
        if (stored := self.fit(trait, segment).get("rotated")) is None:
            return self.rotate(trait, segment)
        rows = self.shelf("fits").read_arrays(_rotation_name(trait, segment))["rows"]
        present = np.ones(trait.n_basis, bool)
        present[stored["absent"]] = False
        basis = self.basis(trait, segment)
        return RotatedTrait.from_rotated(basis, present, rows, stored["scale"])

    def scores(self, trait: Trait, rows: range) -> Scores:
        """The stored scan of any non-empty range of variants."""
        parts = []
        for block in (block for segment in self.segments() for block in self.blocks(segment)):
            if block.start < rows.stop and rows.start < block.stop:
                arrays = self.scan_item(trait, block).read()
                # Format 1 has no scores of heterozygosity.
                scores = Scores(**{"heterozygous": np.zeros_like(arrays["z"])} | arrays)
                parts.append(scores[max(rows.start - block.start, 0) : rows.stop - block.start])
        return Scores.joined(parts)


def _rotation_name(trait: Trait, segment: Segment) -> str:
    return f"{trait.key}-{segment.name}.npz"


def block_variants(n_genotyped: int) -> int | None:
    """A large panel is scanned in shorter blocks, or a cluster would get too few tasks."""
    size = max(_BLOCK_GENOTYPES // n_genotyped, _FEWEST_BLOCK_VARIANTS)
    return size if n_genotyped > MOST_IN_SAMPLE_SPACE else None


def block_name(trait: Trait, block: range) -> str:
    return f"{trait.key}-{block.start:010d}"


def forget_bases() -> None:
    _load_basis.cache_clear()
    forget_components()
    load_survey.cache_clear()


# Threads that want the same basis wait for one copy, which can be gigabytes.
_BASIS_LOCK = threading.Lock()


@lru_cache(maxsize=2)
def _load_basis(item: Item, components: StoredComponents | None) -> Whitening:
    arrays = item.read()
    if components is not None:
        rest = float(arrays.pop("rest"))
        return MarkerBasis(components.among(arrays["samples"]), rest=rest, **arrays)
    if arrays["vectors"].ndim == 1:
        return Identity(arrays["samples"], arrays["vectors"])
    return Basis(**arrays)
