"""From the posterior of a cross's locus to its positions, variants and founders' effects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwfm.arrays import Flags, Floats, Ints
from gwfm.finemapping.locus import LocusPosterior
from gwfm.haplotypes.evidence import Layer, Variants
from gwfm.haplotypes.scan import Profile, fit_log_p
from gwfm.pipeline.run.locus_source import Listing, WhitenedLocus
from gwfm.store.runs.results import Row

HETEROZYGOTE = "heterozygote"
MOST_CATALOGUED = 5000
"""Of a locus's catalogued variants, the most probable are listed."""
# Within the positions of the set, the variants that hold this share of their probability are in it.
_SHARE_LISTED = 0.99
# A layer with this much probability counts as a QTL of the locus.
_LIKELY = 0.25


@dataclass(frozen=True, kw_only=True)
class FounderLocus(WhitenedLocus):
    """Its columns are the knots of each layer in turn. The other arrays are by knot.

    The layers saw the trait, in units of `sigma`, times `tempering`. `catalogued` describes the
    variants of the `catalogue`.
    """

    founders: list[str]
    layers: list[Layer]
    n_qtls: int
    tempering: float
    sigma: float
    frequencies: Floats
    fit: Floats
    log_p: Floats
    n_lines: int
    centimorgans: Floats
    catalogued: pd.DataFrame
    catalogue: Variants | None

    def listing(self, posterior: LocusPosterior) -> Listing:
        n_knots = len(self.fit)
        probability = posterior.variant_probability.reshape(-1, n_knots)
        signal = posterior.variant_signal.reshape(-1, n_knots)
        in_set = posterior.variant_in_set.reshape(-1, n_knots)
        totals = probability[: max(len(self.layers) - 1, 1)].sum(axis=1)
        likely = np.flatnonzero(totals >= min(_LIKELY, float(totals.max())))
        best = likely[probability[likely].argmax(axis=0)], np.arange(n_knots)
        effects = np.array([layer.effects for layer in self.layers])[best][:, : len(self.founders)]
        raises = effects > (effects.max(axis=1) + effects.min(axis=1))[:, None] / 2
        uncatalogued = np.array([layer.uncatalogued for layer in self.layers])
        best[0][self.lead] = 0
        columns = self.rows.reshape(len(self.layers), n_knots, -1)[best]
        table: pd.DataFrame = (
            self.variants.slice(0, n_knots)
            .to_pandas()
            .assign(
                effect_allele=self._named(raises),
                other_allele=self._named(~raises),
                frequency=np.vecdot(self.frequencies[:, : len(self.founders)], raises),
                z=np.sqrt(self.fit),
                log_p=self.log_p,
                lead_r2=np.minimum(np.square(columns @ self.rows[self.lead]), 1),
                probability=np.minimum((probability * uncatalogued).sum(axis=0), 1),
                signal=signal.max(axis=0),
                in_set=in_set.any(axis=0),
                founders="",
                knot=np.arange(n_knots),
            )
        )
        if self.catalogue is not None:
            catalogued = self._catalogued(self.catalogue, table, probability, best[0])
            table = pd.concat([table, catalogued])
            table["in_set"] &= _leading(table["probability"].to_numpy())
        order = np.argsort(table["position"].to_numpy(), kind="stable")
        lead = int(np.flatnonzero(order == self.lead)[0])
        lod = Profile(self.fit, np.ones(1, int), self.df).lod(self.n_lines)[self.lead]
        facts: Row = {"lod": float(lod), "mode": self._mode() if self.significant_z else None}
        facts |= self._interval(likely)
        listed = {str(name): column.to_numpy()[order] for name, column in table.items()}
        shares = self._shares_by_knot(probability)[listed.pop("knot")]
        extras = self.signal_genes(listed["probability"], listed["signal"], shares)
        extras["founder_effects"] = self._effects(probability, signal)
        return Listing(listed, lead, facts, extras)

    def _shares_by_knot(self, probability: Floats) -> Floats:
        """(knots, genes), with each layer weighed by its `probability` there."""
        by_layer = self.shares.shares.reshape(*probability.shape, len(self.gene_ids))
        weights = probability / np.maximum(probability.sum(axis=0), 1e-300)
        return np.asarray(np.einsum("lk,lkg->kg", weights, by_layer))

    def _interval(self, likely: Ints) -> Row:
        """It spans each QTL's equal-tailed interval, and so no signal that is only possible."""
        if not 0 < self.n_qtls <= len(self.layers):
            return {}
        positions, ends = self.variants["position"].to_numpy(), []
        for layer in (self.layers[index] for index in likely):
            mass = np.cumsum(np.exp(layer.log_mass - layer.log_mass.max()))
            low, high = np.searchsorted(mass, np.array([1 - self.rho, 1 + self.rho]) / 2 * mass[-1])
            # A knot stands for the bases halfway to its neighbours.
            ends += [positions[max(low - 1, 0) : low + 1].mean()]
            ends += [positions[high : min(high + 2, len(mass))].mean()]
        return {"interval_start": int(min(ends)), "interval_end": int(max(ends))}

    def _named(self, chosen: Flags) -> list[str]:
        distinct, which = np.unique(chosen, axis=0, return_inverse=True)
        names = ["+".join(np.array(self.founders)[row]) or "." for row in distinct]
        return [names[index] for index in which.tolist()]

    def _catalogued(
        self, variants: Variants, knots: pd.DataFrame, probability: Floats, layers: Ints
    ) -> pd.DataFrame:
        shares = np.array([layer.variant_shares for layer in self.layers])
        by_layer = probability[:, variants.knot] * shares
        rows = np.sort(np.argsort(-by_layer.sum(axis=0), kind="stable")[:MOST_CATALOGUED])
        knot, splits = variants.knot[rows], variants.splits[variants.split[rows]]
        z = np.array([each.variant_z for each in self.layers])[layers[knot], rows] / self.tempering
        of_its_knot = "chrom", "lead_r2", "signal", "in_set", "knot"
        shared = {name: knots[name].to_numpy()[knot] for name in of_its_knot}
        return self.catalogued.iloc[rows].assign(
            frequency=np.vecdot(self.frequencies[knot, : len(self.founders)], splits),
            z=z,
            log_p=fit_log_p(z * z, np.ones(1, int), self.df),
            probability=by_layer[:, rows].sum(axis=0),
            founders=self._named(splits == 1),
            **shared,
        )

    def _mode(self) -> str:
        """Dominance is fitted only between two founders, and named if it is clear."""
        effects, errors = self.layers[0].effects[self.lead], self.layers[0].errors[self.lead]
        if len(effects) == len(self.founders) or abs(effects[-1]) < 2.5 * errors[-1]:
            return "additive"
        degree = effects[-1] / max(abs(effects[1] - effects[0]), 1e-12)
        if not 0.5 < abs(degree) < 2:
            return "overdominant" if abs(degree) >= 2 else "additive"
        return "dominant" if degree > 0 else "recessive"

    def _effects(self, probability: Floats, signal: Ints) -> Row:
        """At the likeliest position of each signal, or at the lead if none stands out."""
        peaks = {
            number: divmod(int(np.argmax(probability * (signal == number))), len(self.fit))
            for number in range(1, int(signal.max()) + 1)
        }
        rows = [row for item in (peaks or {0: (0, self.lead)}).items() for row in self._at(*item)]
        return {name: [row[name] for row in rows] for name in rows[0]}

    def _at(self, signal: int, place: tuple[int, int]) -> Iterator[Row]:
        layer, knot = self.layers[place[0]], place[1]
        scale = self.sigma / self.tempering
        for index, name in enumerate([*self.founders, HETEROZYGOTE][: layer.effects.shape[1]]):
            yield {
                "signal": signal,
                "position": self.variants["position"][knot].as_py(),
                "centimorgans": float(self.centimorgans[knot]),
                "founder": name,
                "frequency": float(self.frequencies[knot, index]),
                "effect": float(scale * layer.effects[knot, index]),
                "se": float(scale * layer.errors[knot, index]),
            }


def _leading(probability: Floats) -> Flags:
    ranked = np.sort(probability)[::-1]
    last = np.searchsorted(np.cumsum(ranked)[:-1], _SHARE_LISTED * ranked.sum())
    return np.asarray(probability >= ranked[last])
