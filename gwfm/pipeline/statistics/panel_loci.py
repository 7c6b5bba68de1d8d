"""The locus source of a run on summary statistics."""

from dataclasses import dataclass, replace

import numpy as np

from gwfm.arrays import Floats
from gwfm.config.run import RunSettings
from gwfm.errors import GwfmError
from gwfm.finemapping.locus import LocusPosterior
from gwfm.finemapping.panel_model import Tempered, allow_for_panel
from gwfm.lmm.wald import score_threshold
from gwfm.pipeline.core.annotations import Annotations
from gwfm.pipeline.run.loci import Locus
from gwfm.pipeline.run.locus_source import MAX_LOCUS_VARIANTS, Listing, WhitenedLocus
from gwfm.pipeline.run.search import read_searches
from gwfm.pipeline.run.variant_loci import VariantLocus, VariantScores, variant_locus
from gwfm.pipeline.statistics.evidence import candidates, panel_evidence, panel_notes, panel_rows
from gwfm.pipeline.statistics.sites import VARIANT_COLUMNS, StatisticsWorkspace

_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True, kw_only=True)
class PanelLocus(VariantLocus):
    """Users see the study's z and the panel's LD, and not what the model made of them."""

    study_z: Floats
    panel_r2: Floats

    def listing(self, posterior: LocusPosterior) -> Listing:
        listing = super().listing(posterior)
        r2 = np.where(np.isnan(self.panel_r2), listing.columns["lead_r2"], self.panel_r2)
        return replace(listing, columns=listing.columns | {"z": self.study_z, "lead_r2": r2})


@dataclass(frozen=True)
class PanelLoci:
    """`error` is the panel's, from all loci together."""

    space: StatisticsWorkspace
    error: float
    may_be_own: bool

    def whiten(
        self, locus: Locus, annotations: Annotations, settings: RunSettings
    ) -> WhitenedLocus | None:
        if len(locus.rows) > MAX_LOCUS_VARIANTS:
            raise GwfmError(
                f"it spans {len(locus.rows):,} variants, and the limit is {MAX_LOCUS_VARIANTS:,}. "
                "Fine-map parts of it with --loci."
            )
        if not locus.rows:
            return None
        table = self.space.sites.table(locus.rows.start, locus.rows.stop)
        chosen = candidates(table, score_threshold(locus.threshold, locus.trait.df))
        if not len(chosen):
            return None
        table = table.take(chosen)
        evidence = panel_evidence(table, self.space.store)
        model = allow_for_panel(evidence, self.error, self.may_be_own)
        z, rows, df = model.z, model.rows, locus.trait.df
        if model.is_own:
            z, rows, df = self._given_other_loci(locus, model)
        else:
            prior = model.prior(settings, locus.genome_variants)
            settings = prior.model_copy(update={"residual_variance": "known"})
        variants, frequency = table.select(VARIANT_COLUMNS), table["frequency"].to_numpy()
        scores = VariantScores(
            variants, locus.rows.start + chosen, frequency, evidence.z, z, rows, df
        )
        plain = variant_locus(locus, scores, annotations, settings)
        assert plain is not None
        if plain.significant_z is not None:
            # Tempering makes the place of a signal less sure, and not its existence.
            plain = replace(plain, significant_z=min(plain.significant_z, np.abs(z).max()))
        r2 = np.minimum(np.square(evidence.rows @ evidence.rows[plain.lead]), 1)
        notes = tuple(panel_notes(table["variant"].to_pylist(), evidence, model))
        return PanelLocus(
            **vars(replace(plain, settings=settings, notes=notes)),
            study_z=z if model.is_own else np.where(model.flipped, -evidence.z, evidence.z),
            panel_r2=np.where(evidence.has_ld & evidence.has_ld[plain.lead], r2, np.nan),
        )

    def _given_other_loci(self, locus: Locus, model: Tempered) -> tuple[Floats, Floats, int]:
        """The study's own LD is exact even between loci, so their leads can be covariates."""
        df = locus.trait.df
        signals = read_searches(self.space, [locus.search_key])[0].signals if locus.given else []
        leads = [signals[index] for index in locus.given if signals[index]["panel_row"] >= 0]
        if not leads:
            return model.z, model.rows, df
        vectors = panel_rows(self.space.store, np.array([lead["panel_row"] for lead in leads]))[0]
        basis, factor = np.linalg.qr(vectors.T)
        trait = np.linalg.lstsq(factor.T, np.array([lead["z"] for lead in leads]))[0]
        loadings = model.rows @ basis
        rows = model.rows - loadings @ basis.T
        variances = np.vecdot(rows, rows)
        lengths = np.sqrt(np.maximum(variances, 1e-30))
        left = df - len(leads)
        scale = np.sqrt(left / max(df - trait @ trait, _LEAST_VARIANCE * df))
        z = np.where(variances > _LEAST_VARIANCE, (model.z - loadings @ trait) / lengths, 0)
        return z * scale, rows / lengths[:, None], left
