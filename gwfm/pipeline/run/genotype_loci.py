"""The locus source of a run on genotypes: score statistics, and LD whitened by the mixed model."""

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.config.run import RunSettings
from gwfm.errors import GwfmError
from gwfm.lmm.filters import Verdict
from gwfm.lmm.genotypes import centred, row_squares
from gwfm.lmm.ld import whiten_variants
from gwfm.lmm.model import TraitModel
from gwfm.lmm.scan import Scanner, Scores
from gwfm.pipeline.core.annotations import Annotations
from gwfm.pipeline.core.batches import reads
from gwfm.pipeline.run.designs import read_design, rotate_design
from gwfm.pipeline.run.loci import Locus
from gwfm.pipeline.run.locus_source import MAX_LOCUS_VARIANTS, WhitenedLocus
from gwfm.pipeline.run.search import lead_codes
from gwfm.pipeline.run.variant_loci import VariantScores, variant_locus
from gwfm.pipeline.run.workspace import Segment, Workspace
from gwfm.signals.modes import Effect, coded_as_leads
from gwfm.signals.tempering import tempering


def _scan_h(locus: Locus) -> float | None:
    """A cis run stores no fits or scans. Its signals carry the h that gives them again."""
    return locus.own[0].get("scan_h") if locus.own else None


class GenotypeLoci:
    """Whitens each locus in the model that found its signals."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._latest: tuple[tuple[str, Segment], TraitModel] | None = None
        self._leads: Floats | None = None

    def _model(self, locus: Locus) -> TraitModel:
        key = locus.search_key, locus.segment
        if self._latest is None or self._latest[0] != key:
            self._latest = key, self._fitted(locus, locus.h)
            self._leads = None
        model = self._latest[1]
        if locus.given and self._leads is None:
            self._leads = model.whiten(lead_codes(self._space, locus.search_key))[0]
        return model if self._leads is None else model.given(self._leads[locus.given])

    def _fitted(self, locus: Locus, h: float | None) -> TraitModel:
        space, trait = self._space, locus.trait
        if h is None or _scan_h(locus) is None:
            return space.model(trait, locus.segment, h)
        rotated = rotate_design(space.basis(trait, locus.segment), read_design(space, trait))
        return TraitModel.of(rotated, h)

    def _scan(self, locus: Locus, model: TraitModel) -> Scores:
        space = self._space
        if (h := _scan_h(locus)) is None:
            return space.scores(locus.trait, locus.rows)
        scanner = Scanner([model if h == locus.h else self._fitted(locus, h)], space.filters, 0)
        pieces = reads(locus.rows, space.store.n_samples)
        return Scores.joined([scanner.scan(space.dosages(p.start, p.stop))[0] for p in pieces])

    def whiten(
        self, locus: Locus, annotations: Annotations, settings: RunSettings
    ) -> WhitenedLocus | None:
        return variant_locus(locus, self.scores(locus), annotations, settings)

    def scores(self, locus: Locus) -> VariantScores:
        if len(locus.rows) > MAX_LOCUS_VARIANTS:
            raise GwfmError(
                f"it spans {len(locus.rows):,} variants, and the limit is {MAX_LOCUS_VARIANTS:,}. "
                "Fine-map parts of it with --loci."
            )
        space, store, model = self._space, self._space.store, self._model(locus)
        scores = self._scan(locus, model)
        kept = scores.verdict == Verdict.TESTED
        effects = [Effect(**signal["effect"]) for signal in locus.own if "effect" in signal]
        has_modes = space.shows_modes(locus.trait, scores, locus.rows) if effects else kept
        tested = np.flatnonzero(kept)

        def read(numbers: Ints) -> Floats:
            dosages = space.dosages_at(locus.rows.start + tested[numbers])
            if any(effect.d for effect in effects):
                dosages = self._in_modes(locus, model, dosages, effects, has_modes[tested[numbers]])
            return centred(dosages, model.basis.samples)

        pieces = reads(range(len(tested)), store.n_samples)
        found = whiten_variants(model, [np.arange(p.start, p.stop) for p in pieces], read)
        kept[tested] = found.usable
        z, rows = found.z, found.rows
        return VariantScores(
            variants=store.variants(locus.rows.start, locus.rows.stop).filter(kept),
            store_rows=locus.rows.start + np.flatnonzero(kept),
            frequency=scores.frequency[kept],
            scan_z=scores.z[kept],
            z=z * tempering(model, rows, z, found.whitened) if effects else z,
            rows=rows,
            df=model.df,
        )

    def _in_modes(
        self,
        locus: Locus,
        model: TraitModel,
        dosages: Floats,
        effects: list[Effect],
        has_modes: Flags,
    ) -> Floats:
        samples = model.basis.samples[model.present]
        leads = self._space.dosages_at(np.array([signal["lead"] for signal in locus.own]))
        variants, leads = centred(dosages, samples), centred(leads, samples)
        lengths = np.sqrt(np.outer(row_squares(variants), row_squares(leads)))
        return coded_as_leads(dosages, variants @ leads.T / (lengths + 1e-9), effects, has_modes)
