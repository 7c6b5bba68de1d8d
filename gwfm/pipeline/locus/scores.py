"""What the enumerator is given for one locus, whether its LD is the study's own or a panel's."""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats
from gwfm.config.locus import LocusSettings
from gwfm.finemapping.ld import LD, Correlations, UnitVectors
from gwfm.finemapping.panel_model import PanelEvidence, Tempered, allow_for_panel
from gwfm.pipeline.locus.agreement import ContradictionError, likeliest_scores, make_consistent
from gwfm.pipeline.locus.inputs import LocusData
from gwfm.pipeline.locus.reference import ReferenceLocus
from gwfm.pipeline.statistics.evidence import least_error, panel_notes

# Only the unit in which the nugget is measured, since the error itself is fitted.
_USUAL_PANEL = 500
_SMALLEST_EIGENVALUE = 1e-6


@dataclass(frozen=True)
class LocusScores:
    z: Floats
    ld: LD
    df: int | None
    settings: LocusSettings
    notes: tuple[str, ...]


def matrix_scores(data: LocusData, settings: LocusSettings) -> LocusScores:
    """A matrix that contradicts z is taken for a panel's, unless there is a better remedy."""
    size, refusal = settings.panel_size, None
    if size is None:
        try:
            data = make_consistent(data, settings)
        except ContradictionError as contradiction:
            refusal = contradiction if settings.ld_check else None
            if refusal is not None and refusal.has_remedy:
                raise
        else:
            df = None if settings.samples is None else settings.samples - 1
            ld = Correlations(data.ld, data.resolution)
            return LocusScores(data.z, ld, df, settings, data.notes)
    ones = np.ones(len(data.z))
    z = likeliest_scores(data, settings)
    evidence = PanelEvidence(z, _unit_rows(data.ld), ones, ones, size or _USUAL_PANEL)
    model = allow_for_panel(evidence, least_error(size, settings.samples) if size else 0)
    if refusal is not None and model.is_one_signal:
        raise refusal
    cause = "" if size else "z and LD disagree, so "
    note = f"{cause}the LD is taken to be a reference panel's, and the sets allow for its error"
    return _tempered(data, evidence, model, settings, note)


def reference_scores(locus: ReferenceLocus, settings: LocusSettings) -> LocusScores:
    evidence, size = locus.evidence, locus.n_samples
    model = allow_for_panel(evidence, least_error(evidence.panel_size, size), locus.may_be_own)
    if not model.is_own:
        return _tempered(locus.data, evidence, model, settings)
    assert size is not None
    notes = (*locus.data.notes, *panel_notes(locus.data.variants, evidence, model))
    return LocusScores(model.z, UnitVectors(model.rows), size - 1, settings, notes)


def _tempered(
    data: LocusData, evidence: PanelEvidence, model: Tempered, settings: LocusSettings, *notes: str
) -> LocusScores:
    notes = (*data.notes, *notes, *panel_notes(data.variants, evidence, model))
    return LocusScores(model.z, UnitVectors(model.rows), None, model.prior(settings, None), notes)


def _unit_rows(ld: Floats) -> Floats:
    values, vectors = np.linalg.eigh(ld)
    kept = values > _SMALLEST_EIGENVALUE
    rows = vectors[:, kept] * np.sqrt(values[kept])
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)
