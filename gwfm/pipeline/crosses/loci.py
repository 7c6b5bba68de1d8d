"""The locus source of a cross: founders' effects at positions, weighed with any catalogue."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.special import betaincinv

from gwfm.arrays import Floats
from gwfm.config.run import RunSettings
from gwfm.finemapping import fitted
from gwfm.finemapping.genes.assignment import SMALLEST_SHARE, GeneShares
from gwfm.finemapping.genes.territories import Territories, find_territories
from gwfm.finemapping.prior import default_gamma, default_prior_variance
from gwfm.haplotypes.evidence import Evidence, Layer, Variants, repeats
from gwfm.haplotypes.scan import fit_log_p
from gwfm.io.crosses.catalogue import Catalogue
from gwfm.lmm.model import TraitModel
from gwfm.pipeline.core.annotations import Annotations
from gwfm.pipeline.crosses.knots import Knots, place_variants
from gwfm.pipeline.crosses.listing import FounderLocus
from gwfm.pipeline.crosses.workspace import CrossWorkspace
from gwfm.pipeline.run.loci import Locus
from gwfm.pipeline.run.locus_source import WhitenedLocus
from gwfm.pipeline.run.search import lead_codes
from gwfm.signals.tempering import tempering

_MOST_PRIOR = 0.5


@dataclass(frozen=True)
class FounderLoci:
    space: CrossWorkspace
    catalogue: Catalogue | None

    def whiten(
        self, locus: Locus, annotations: Annotations, settings: RunSettings
    ) -> WhitenedLocus:
        sites, region, model = self.space.sites, locus.region, self._model(locus)
        own, k = slice(locus.rows.start, locus.rows.stop), len(sites.founders)
        leads = np.array([signal["lead"] - own.start for signal in locus.own], int)
        knots = Knots.along(sites.position[own], region.start, region.end, leads)
        rows, frequencies = self._whitened(locus, model, knots)
        genes = annotations.genes_on(region.chrom)
        territories = gene_masses = None
        mass = np.diff(knots.edges)
        if len(genes):
            starts, ends = (annotations.gene_columns[name][genes] for name in ("start", "end"))
            territories = find_territories(starts, ends, region.end)
            gene_masses = knots.gene_masses(territories)
            mass = gene_masses.sum(axis=1)
        mass = mass / mass.sum()
        table, variants = self._variants(locus, knots, mass)

        lead_knots = knots.of(sites.position[own][leads])
        factor = fitted.TEMPERING_IN_A_CROSS**0.5
        evidence = Evidence(rows, k, model.residual * factor, model.df, mass, variants)
        layers = evidence.layers(lead_knots)
        columns = np.vstack([layer.columns for layer in layers])
        if len(leads) and (shape := tempering(model, columns, columns @ model.residual)) != 1:
            factor *= shape
            evidence = Evidence(rows, k, model.residual * factor, model.df, mass, variants)
            layers = evidence.layers(lead_knots)
        columns = np.vstack([layer.columns for layer in layers])
        z = np.einsum("vs,s->v", columns, model.residual * factor)
        df = model.df if settings.residual_variance == "unknown" else None
        variance = settings.prior_variance or default_prior_variance(z, df)
        weights = np.array([evidence.prior_weights(layer, variance) for layer in layers])
        if len(leads) and not settings.gamma:
            factors = fitted.PRIOR_BESIDE_A_QTL, fitted.PRIOR_IN_A_PAIR
            weights *= np.array([[factors[layer.is_of_a_pair]] for layer in layers])
        gamma = settings.gamma or default_gamma(len(locus.rows), locus.genome_variants)
        priors = np.minimum(
            gamma * len(locus.rows) * weights * ~repeats(layers), _MOST_PRIOR
        ).ravel()

        fit = evidence.fits() / factor**2
        rank = np.linalg.matrix_rank(rows[int(fit.argmax())], tol=0.03)
        places = sites.variants(own.start, own.stop).to_pandas().drop_duplicates("position")
        names = places.set_index("position")["variant"].reindex(knots.position).tolist()
        names = [
            name if isinstance(name, str) else self.space.place_name(region.chrom, place)
            for name, place in zip(names, knots.position.tolist(), strict=True)
        ]
        described = {
            "variant": names,
            "chrom": [region.chrom] * len(names),
            "position": knots.position,
        }
        shares = GeneShares(genes[:0], np.empty((len(z), 0)), genes[:0])
        if territories is not None and gene_masses is not None:
            shares = _shares(layers, gene_masses, territories, knots, table, variants)
        return FounderLocus(
            variants=pa.concat_tables([pa.table(described)] * len(layers)),
            z=z,
            rows=columns,
            df=model.df,
            priors=np.where(priors > 0, priors / (1 + priors), 0),
            shares=replace(shares, genes=genes[shares.genes]),
            gene_ids=annotations.gene_columns["gene_id"][genes[shares.genes]].tolist(),
            lead=int(lead_knots[0]) if len(leads) else int(fit.argmax()),
            significant_z=_significant_z(locus, int(rank), model.df),
            tempering=factor,
            founders=sites.founders,
            layers=layers,
            n_qtls=len(leads),
            rho=settings.rho,
            sigma=model.sigma,
            frequencies=frequencies,
            fit=fit,
            log_p=fit_log_p(fit, np.asarray(rank), model.df),
            n_lines=locus.trait.n_lines,
            centimorgans=knots.interpolated(sites.centimorgans[own]),
            catalogued=table,
            catalogue=variants,
        )

    def _model(self, locus: Locus) -> TraitModel:
        model = self.space.model(locus.trait, locus.segment, locus.h)
        if not locus.given:
            return model
        return model.given(model.whiten(lead_codes(self.space, locus.search_key)[locus.given])[0])

    def _whitened(self, locus: Locus, model: TraitModel, knots: Knots) -> tuple[Floats, Floats]:
        """At the knots: the whitened dosages, and each founder's frequency."""
        samples = model.basis.samples
        dosages = knots.interpolated(self.space.sites.dosages(locus.rows, samples))
        frequencies = dosages[:, :, model.present].mean(axis=2)
        frequencies[:, : len(self.space.sites.founders)] /= 2
        dosages -= dosages.mean(axis=2, keepdims=True)
        rows = model.project(model.basis.rotate(dosages.reshape(-1, len(samples))))
        return rows.reshape(dosages.shape), frequencies

    def _variants(
        self, locus: Locus, knots: Knots, mass: Floats
    ) -> tuple[pd.DataFrame, Variants | None]:
        if self.catalogue is None:
            return pd.DataFrame(), None
        region = locus.region
        return place_variants(
            knots, mass, *self.catalogue.between(region.chrom, region.start, region.end)
        )


def _significant_z(locus: Locus, rank: int, df: int) -> float | None:
    if not locus.own:
        return None
    share = betaincinv(
        max(df - rank, 1) / 2, max(rank, 1) / 2, locus.threshold * locus.trait.alpha_share
    )
    return float(np.sqrt(df * (1 - share) * fitted.TEMPERING_IN_A_CROSS))


def _shares(
    layers: list[Layer],
    gene_masses: csr_array,
    territories: Territories,
    knots: Knots,
    table: pd.DataFrame,
    variants: Variants | None,
) -> GeneShares:
    """A knot's genes are those of its stretch, and those of its variants as far as these weigh."""
    genes = np.flatnonzero(gene_masses.sum(axis=0))
    spread = gene_masses[:, genes].toarray()
    spread /= spread.sum(axis=1, keepdims=True)
    by_layer = [layer.uncatalogued[:, None] * spread for layer in layers]
    nearest = territories.nearest(knots.position)[:, genes]
    counts = np.bincount(nearest.indices, minlength=len(genes))
    if variants is not None:
        nearest = territories.nearest(table["position"].to_numpy(np.int64))[:, genes]
        counts = counts + np.bincount(nearest.indices, minlength=len(genes))
        places = variants.knot, np.arange(len(table))
        for shares, layer in zip(by_layer, layers, strict=True):
            own = csr_array((layer.variant_shares, places), (len(spread), len(table)))
            shares += (own @ nearest).toarray()
    shares = np.vstack(by_layer)
    kept = shares.max(axis=0) > SMALLEST_SHARE
    return GeneShares(genes[kept], shares[:, kept], counts[kept])
