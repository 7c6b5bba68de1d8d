"""The stored components of the kinship in marker space: how they are cut, made and read.

A task makes those of a stretch of the genome, and writes them a block of samples to a file. Every
later product reads a block of samples at a time.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.lmm.components import Codes, Components, Summary
from gwfm.lmm.filters import Filters
from gwfm.lmm.genotypes import fill_missing, row_squares
from gwfm.lmm.kinship import standardised
from gwfm.lmm.ld import Read
from gwfm.pipeline.core.batches import evenly, light_reads, split
from gwfm.pipeline.core.work import Arrays, Item
from gwfm.store.folder import Folder

MOST_MARKERS = 2**17
"""Of more variants, an evenly spaced so many are summarised."""
CACHED_BYTES = 2**31
WINDOW_CELLS = 2**26
_WINDOW_MARKERS = 1024
_MOST_PARTS = 32
_BLOCK_SAMPLES = 16_384
_SAMPLES_FOR_LOADINGS = 16_384
# The share of the markers for which the excess variance is large enough.
_LINKAGE_QUANTILE = 0.9


@dataclass(frozen=True)
class Window:
    """Some of the store's `rows`, which become `count` components at most."""

    rows: Ints
    count: int


def plan_windows(stretches: Sequence[range], rank: int, n_samples: int) -> list[list[Window]]:
    """The windows of each task. None crosses from one of the `stretches` into the next."""
    n_variants = stretches[-1].stop
    markers = evenly(n_variants, max(MOST_MARKERS, rank))
    width = min(_WINDOW_MARKERS, max(WINDOW_CELLS * len(markers) // (n_samples * rank), 1))
    windows = []
    for stretch in stretches:
        own = range(*np.searchsorted(markers, [stretch.start, stretch.stop]))
        for piece in split(own, max(-(-len(own) // width), 1)):
            first, stop = (end * rank // len(markers) for end in (piece.start, piece.stop))
            windows.append(Window(markers[piece.start : piece.stop], stop - first))
    return [windows[part.start : part.stop] for part in split(range(len(windows)), _MOST_PARTS)]


@dataclass(frozen=True)
class StoredComponents:
    shelf: Folder
    key: str
    n_parts: int
    n_samples: int
    is_summary: bool

    @property
    def blocks(self) -> list[range]:
        return split(range(self.n_samples), 2 * -(-self.n_samples // (2 * _BLOCK_SAMPLES)))

    def items(self, part: int) -> list[Item]:
        """The codes of each block, and then what describes them."""
        names = [*range(len(self.blocks)), "facts"]
        return [Item(self.shelf, f"components{part}-{name}-{self.key}.npz") for name in names]

    def make(self, part: int, windows: list[Window], read: Read, filters: Filters) -> None:
        codes, facts = zip(*(self._made(window, read, filters) for window in windows), strict=True)
        *items, last = self.items(part)
        for item, block in zip(items, self.blocks, strict=True):
            joined = np.hstack([own[block.start : block.stop] for own in codes])
            item.write(codes=np.ascontiguousarray(joined))
        last.write(**_joined(facts))

    def _made(self, window: Window, read: Read, filters: Filters) -> tuple[Ints, Arrays]:
        limits = filters.min_maf, filters.max_missing
        if window.count >= len(window.rows):
            rows = standardised(read(window.rows), *limits)[0]
            linkage: Floats = np.empty(0)
            n_markers, rest = len(rows), 0.0
        else:
            rows, n_markers, linkage = self._summarised(window, read, limits)
            rest = max(n_markers - float(row_squares(rows).sum()) / self.n_samples, 0)
        coded = Codes.of(rows, may_round=self.is_summary)
        facts: dict[str, Any] = {"means": coded.means, "scales": coded.scales, "linkage": linkage}
        facts |= {"places": np.full(len(rows), window.rows[0]), "starts": window.rows[:1]}
        return coded.codes, facts | {"n_markers": np.array([n_markers]), "rests": np.array([rest])}

    def _summarised(
        self, window: Window, read: Read, limits: tuple[float, float]
    ) -> tuple[Floats, int, Floats]:
        chosen = evenly(self.n_samples, _SAMPLES_FOR_LOADINGS)
        pieces = light_reads(range(len(window.rows)), self.n_samples)
        some = np.vstack([read(window.rows[p.start : p.stop]).take(chosen, axis=1) for p in pieces])
        markers, usable, deviations = standardised(some, *limits)
        summary, rows = Summary.of(markers, window.count), window.rows[usable]
        loadings = summary.loadings / deviations
        components = np.zeros((len(loadings), self.n_samples), np.float32)
        for piece in light_reads(range(len(rows)), self.n_samples, 2 * len(loadings)):
            own = slice(piece.start, piece.stop)
            components += loadings[:, own] @ fill_missing(read(rows[own]))[0]
        components -= components.mean(axis=1, keepdims=True)
        return components, len(rows), summary.linkage

    def among(self, samples: Ints) -> Components:
        starts, opened = np.array([block.start for block in self.blocks]), _opened(self)
        return Components(opened, starts, opened.facts["means"], samples)

    def without(self, left_out: range) -> tuple[Floats, float, int]:
        """The components' scales in K, the share of K that they leave, and its markers."""
        facts = _opened(self).facts
        kept, windows = (
            (rows < left_out.start) | (rows >= left_out.stop)
            for rows in (facts["places"], facts["starts"])
        )
        n_markers = int(facts["n_markers"][windows].sum())
        rest = float(facts["rests"][windows].sum()) / max(n_markers, 1)
        return facts["scales"] * kept / np.sqrt(max(n_markers, 1)), rest, n_markers

    @property
    def spread(self) -> float:
        """How far the markers in most LD exceed the mean, in what the components leave."""
        linkage = _opened(self).facts["linkage"]
        if not len(linkage):
            return 1.0
        return max(float(np.quantile(linkage, _LINKAGE_QUANTILE) / linkage.mean()), 1.0)


class _Blocks(Sequence[Ints]):
    """Keeps the first blocks that are read, as every product goes round them all in turn."""

    def __init__(self, stored: StoredComponents) -> None:
        self._items = list(zip(*map(stored.items, range(stored.n_parts)), strict=True))
        self._held: dict[int, Ints] = {}
        self._lock = threading.Lock()

    @cached_property
    def facts(self) -> Arrays:
        return _joined([item.read() for item in self._items[-1]])

    def __len__(self) -> int:
        return len(self._items) - 1

    def __getitem__(self, number: Any) -> Any:
        with self._lock:
            if (block := self._held.get(number)) is None:
                parts = [item.read()["codes"] for item in self._items[number]]
                block = np.ascontiguousarray(np.hstack(parts))
                if (len(self._held) + 1) * block.nbytes <= CACHED_BYTES:
                    self._held[number] = block
        return block


_opened = lru_cache(maxsize=1)(_Blocks)
forget_components = _opened.cache_clear


def _joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
