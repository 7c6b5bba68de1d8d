"""One locus's matched statistics with the panel's LD, and what to tell the user of it."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError, some
from gwfm.finemapping.panel_model import SPREAD_OF_A_FAIR_PANEL, PanelEvidence, Tempered
from gwfm.io.genotypes.formats import open_genotypes
from gwfm.lmm.genotypes import centred, fill_missing
from gwfm.pipeline.core.batches import reads
from gwfm.pipeline.statistics.matching import has_ld, is_tested
from gwfm.store.genotypes.reader import GenotypeStore
from gwfm.store.genotypes.source import GenotypeSource

_FEWEST_IN_A_PANEL = 20
_NOTABLE_SPREAD = 2.0
# A further signal shows at about this z, once the spread is allowed for.
_VISIBLE_Z = 4.0


def open_panel(urls: tuple[str, ...], positions: str | None) -> GenotypeSource:
    panel = open_genotypes(urls, positions)
    if panel.samples.count < _FEWEST_IN_A_PANEL:
        raise InputError(
            f"{urls[0]} has {panel.samples.count} samples, and LD takes at least "
            f"{_FEWEST_IN_A_PANEL}. Give a larger panel: some hundreds are usual."
        )
    return panel


def panel_rows(store: GenotypeStore, rows: Ints) -> tuple[Floats, Floats]:
    """Genotypes of length 1, and 4pq as their variance gives it. A row of -1 gives zeros."""
    values, linked = np.zeros((len(rows), store.n_samples), np.float32), np.flatnonzero(rows >= 0)
    for piece in reads(range(len(linked)), store.n_samples):
        own = linked[piece.start : piece.stop]
        values[own] = centred(store.dosages_at(rows[own]), np.arange(store.n_samples))
    squares = np.vecdot(values, values)
    values /= np.sqrt(np.maximum(squares, 1e-12))[:, None]
    return values, np.clip(2 * squares.astype(float) / store.n_samples, 1e-6, 1)


def r2_with(store: GenotypeStore, rows: Ints, lead: Floats) -> Floats:
    """Of the panel's `rows` with one row of `panel_rows`, without scaling a copy of them."""
    parts = []
    for piece in reads(range(len(rows)), store.n_samples):
        dosages = fill_missing(store.dosages_at(rows[piece.start : piece.stop]))[0]
        products, sums = np.stack([lead, np.ones_like(lead)]) @ dosages.T
        squares = np.vecdot(dosages, dosages) - sums**2 / store.n_samples
        parts.append(products**2 / np.maximum(squares, 1e-3))
    return np.concatenate(parts)


def candidates(matched: pa.Table, significant_z: float) -> Ints:
    """The rows that have LD, or are too strong to be left out for lack of it."""
    match, z = matched["match"].to_numpy(), matched["z"].to_numpy()
    return np.flatnonzero(has_ld(match) | (is_tested(match) & (np.abs(z) >= significant_z)))


def panel_evidence(matched: pa.Table, store: GenotypeStore) -> PanelEvidence:
    rows, heterozygosity = panel_rows(store, matched["panel_row"].to_numpy())
    sizes = matched["n"].to_numpy().astype(float)
    return PanelEvidence(matched["z"].to_numpy(), rows, sizes, heterozygosity, store.n_samples)


def least_error(panel_size: int, n_samples: int | None) -> float:
    """What the panel's size alone brings, even if its people are all in the study."""
    return max(1 / panel_size - (1 / n_samples if n_samples else 0), 0)


def effective_size(error: float, panel_size: int) -> int:
    """Of a panel from the study's population that would have this error."""
    return round(min(SPREAD_OF_A_FAIR_PANEL / max(error, 1e-12), panel_size))


def panel_notes(names: Sequence[str], evidence: PanelEvidence, model: Tempered) -> Iterator[str]:
    strongest = np.argsort(-np.abs(evidence.z), kind="stable")
    ordered = [names[index] for index in strongest]
    for flags, finding in (
        (~evidence.has_ld, "significant but without LD in the panel, so judged by z alone"),
        (model.flipped, "signs reversed, as the alleles seem flipped"),
        (model.wrong, "at odds with their neighbours, and given the z that those predict"),
    ):
        if flags.any():
            yield f"{finding} ({flags.sum():,}): {some(compress(ordered, flags[strongest]))}"
    if model.is_one_signal:
        yield (
            "the panel's LD does not fit here, so one causal variant is assumed and the sets cover "
            "only the strongest signal"
        )
    elif model.spread >= _NOTABLE_SPREAD:
        yield (
            f"the panel's error could hide a further signal below |z| = "
            f"{_VISIBLE_Z * np.sqrt(model.spread):.0f}, and the sets allow for that"
        )
