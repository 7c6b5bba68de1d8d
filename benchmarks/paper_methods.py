"""The methods that the paper compares, and susieR, on the loci of a finished run."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax

from benchmarks.calibration_susie import fit_susie
from gwfm.arrays import Flags, Floats
from gwfm.config.finemap import FinemapSettings
from gwfm.finemapping.genes.territories import find_territories
from gwfm.finemapping.ld import Correlations
from gwfm.finemapping.locus import finemap_locus
from gwfm.lmm.genotypes import fill_missing
from gwfm.lmm.wald import wald_statistic
from gwfm.pipeline.run.export import export
from gwfm.pipeline.run.result import RunResult
from gwfm.pipeline.simulate.folder import TRUTH
from gwfm.pipeline.simulate.score import score
from gwfm.store.genotypes.reader import GenotypeStore

RHO = 0.95
PAPER_SETTINGS = FinemapSettings(gamma=0.01, prior_variance=5.2, max_causal=6, set_rule="weights")


@dataclass(frozen=True)
class Choice:
    """A method's set, and the scores by which it ranks the genes."""

    in_set: Flags | None
    scores: Floats


@dataclass(frozen=True)
class PlantedLocus:
    """`shares` (variants, genes) is the nearest-gene assignment; `reported` is gwfm's answer."""

    trait: str
    z: Floats
    df: int
    genome_variants: int
    ld: Floats
    raw_ld: Floats
    shares: Floats
    causal: Flags
    reported: Choice

    @property
    def wald(self) -> Floats:
        return wald_statistic(self.z, self.df)

    def genes_of(self, variants: Flags) -> Flags:
        return self.shares[variants].any(axis=0)


def planted_loci(folder: Path, store: GenotypeStore, traits: list[str]) -> Iterator[PlantedLocus]:
    """The loci of `traits` that hold a causal variant, from a run with nearest-gene assignment."""
    results = folder / "results"
    scored = score(results, folder / TRUTH)
    tested = RunResult(str(results)).traits.set_index("trait")["n_tested"]
    for name, genes in scored.genes[scored.genes["trait"].isin(traits)].groupby("locus"):
        locus = export(results, str(name))
        positions = locus.variants["position"].to_numpy()
        rows = store.rows_in(genes["chrom"].iloc[0], positions[0], positions[-1])
        names = pd.Index(store.variants(rows.start, rows.stop)["variant"].to_pylist())
        dosages = store.dosages(rows.start, rows.stop)[names.get_indexer(locus.variants["variant"])]
        bounds = genes["start"].to_numpy(), genes["end"].to_numpy()
        planted = scored.causal.loc[scored.causal["locus"] == name, "gene_id"]
        trait = genes["trait"].iloc[0]
        yield PlantedLocus(
            trait=trait,
            z=locus.variants["z"].to_numpy(float),
            df=locus.df,
            genome_variants=int(tested[trait]),
            ld=locus.ld,
            raw_ld=np.corrcoef(fill_missing(dosages)[0]),
            shares=find_territories(*bounds, positions[-1]).nearest(positions).toarray(),
            causal=genes["gene_id"].isin(planted).to_numpy(),
            reported=Choice(genes["in_set"].to_numpy(bool), genes["probability"].to_numpy()),
        )


def top_k(locus: PlantedLocus) -> Choice:
    """Genes by their strongest variant. It has no rule for where to stop."""
    return Choice(None, (np.abs(locus.z)[:, None] * (locus.shares > 0)).max(axis=0))


def one_post(locus: PlantedLocus) -> Choice:
    """The credible set under one causal variant (Maller et al. 2012)."""
    probability = softmax(locus.wald**2 / 2)
    ranked = np.sort(probability)[::-1]
    last = ranked[np.searchsorted(np.cumsum(ranked), RHO)]
    return Choice(locus.genes_of(probability >= last * (1 - 1e-6)), probability @ locus.shares)


def conditional(locus: PlantedLocus) -> Choice:
    """Forward selection (Yang et al. 2012). The set ends at the locus's Bonferroni limit."""
    threshold = ndtri(0.025 / len(locus.z)) ** 2
    z, covariance, df = locus.z.copy(), locus.ld.copy(), locus.df
    # Variants that are never selected come last, by their own strength.
    scores = np.abs(z) / np.abs(z).max()
    chosen, significant = np.zeros(len(z), bool), True
    for step in range(min(len(z), 60)):
        variance = np.diag(covariance).copy()
        fit = np.where(variance > 0.01, z * z / np.maximum(variance, 0.01), 0)
        best = int(fit.argmax())
        if fit[best] == 0:
            break
        significant = significant and fit[best] * locus.df / (df - fit[best]) > threshold
        chosen[best], scores[best] = significant or step == 0, len(z) + 1 - step
        slopes = covariance[best] / variance[best]
        z, df = z - slopes * z[best], df - fit[best]
        covariance -= np.outer(slopes, covariance[best])
    return Choice(locus.genes_of(chosen), (scores[:, None] * (locus.shares > 0)).max(axis=0))


def caviar_gene(locus: PlantedLocus) -> Choice:
    """The paper's prior, likelihood and set rule, in gwfm's enumerator."""
    found = finemap_locus(locus.wald, Correlations(locus.ld), PAPER_SETTINGS, shares=locus.shares)
    return Choice(found.gene_in_set, found.gene_probability)


def susie(loci: list[PlantedLocus], whitened: bool) -> list[Choice]:
    """The genes of the variants in any of susie_rss's 95% credible sets."""
    fits = fit_susie((x.df + 1, x.wald, x.ld if whitened else x.raw_ld) for x in loci)
    return [
        Choice(locus.genes_of(fit[1:].any(axis=0)), fit[0] @ locus.shares)
        for locus, fit in zip(loci, fits, strict=True)
    ]
