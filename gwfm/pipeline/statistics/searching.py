"""The search stage of a run on summary statistics: its signals, and the trust in its panel."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import partial

import numpy as np

from gwfm.arrays import Ints
from gwfm.errors import some
from gwfm.finemapping.panel_model import fit_panel
from gwfm.io.annotation.regions import Region
from gwfm.lmm.overview import neg_log10_p, quantiles, visible_variants
from gwfm.lmm.wald import p_value, score_log_p, score_threshold
from gwfm.pipeline.core.batches import grouped
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import content_key, missing
from gwfm.pipeline.run.loci import merged
from gwfm.pipeline.run.near_misses import CLOSE
from gwfm.pipeline.run.search import Search, read_searches, search_items, store_findings
from gwfm.pipeline.run.workspace import Trait
from gwfm.pipeline.statistics.evidence import (
    effective_size,
    least_error,
    panel_evidence,
    panel_rows,
    r2_with,
)
from gwfm.pipeline.statistics.matching import Match, has_ld, is_tested
from gwfm.pipeline.statistics.sites import StatisticsWorkspace
from gwfm.signals.from_statistics import select_signals
from gwfm.signals.span import Span, bridged, marker_gap, span
from gwfm.store.runs.results import Results, Row

# However dense, a human GWAS has about a million independent tests, which gives the usual 5e-8.
_MOST_TESTS = 1_000_000
# A locus's padding grows with the number of variants only up to this, as LD does not lengthen.
_DENSEST = 3_000_000
# The panel is taken to be this poor while loci are laid out, before its error is known.
_ERROR_BEFOREHAND = 0.02
# With exact LD, a variant this far short of significance can gain it beside another signal.
_OWN_CANDIDATE_SHARE = 0.6
_CANDIDATE_CELLS = 50_000_000
_LOCI_FOR_TRUST, _VARIANTS_FOR_TRUST = 20, 2000
_NEAR_MISS_FACTOR = 10


def search_statistics(
    space: StatisticsWorkspace,
    stages: Stages,
    trait: Trait,
    alpha: float,
    may_be_own: bool,
    counts: Mapping[str, int],
) -> Search:
    key = content_key(asdict(trait), alpha)
    pending = missing([trait], lambda trait: search_items(space, trait, key))
    task = partial(_search, space, trait, key, alpha, may_be_own, dict(counts))
    stages.run("Locus search", [task for _ in pending])
    return read_searches(space, [key])[0]


class _Genome:
    """The tested variants. `linked` are the rows of those that have LD."""

    def __init__(
        self, space: StatisticsWorkspace, trait: Trait, alpha: float, may_be_own: bool
    ) -> None:
        self.space, self.df, self.may_be_own = space, trait.df, may_be_own
        columns = space.sites.whole_columns("z", "position", "panel_row", "match")
        self.z, self.positions, self.panel_row, self.match = columns
        self.tested = np.flatnonzero(is_tested(self.match))
        self.linked = np.flatnonzero(has_ld(self.match))
        self.threshold = alpha / min(len(self.tested), _MOST_TESTS)
        self.needed = score_threshold(self.threshold, self.df)
        self.density = min(len(self.linked), _DENSEST)
        self.gap = marker_gap(self.density)
        self.names = list(space.sites.chromosomes)
        self.stops = np.array([rows.stop for rows in space.sites.chromosomes.values()])

    def chromosome_of(self, rows: Ints | int) -> Ints:
        return np.asarray(np.searchsorted(self.stops, rows, side="right"))

    def signals(self) -> list[Row]:
        """Those with LD, and then the significant variants without LD that lie beyond them."""
        bar = self.needed * (_OWN_CANDIDATE_SHARE if self.may_be_own else 1)
        strong = np.flatnonzero(np.abs(self.z[self.linked]) >= bar)
        cuts = np.flatnonzero(np.diff(self.chromosome_of(self.linked[strong]))) + 1
        groups = [strong] if self.may_be_own else np.split(strong, cuts)
        found = [signal for group in groups if len(group) for signal in self._select(group)]
        for own in grouped(found, lambda signal: self._chrom(signal["lead"])).values():
            spans = [Span(signal["first"], signal["last"], ()) for signal in own]
            shares = [signal["score"] ** 2 / self.df for signal in own]
            for signal, wider in zip(own, bridged(spans, shares, self.density), strict=True):
                signal |= {"first": wider.first, "last": wider.last}
        lacking = np.flatnonzero(is_tested(self.match) & (self.panel_row < 0))
        lacking = lacking[np.abs(self.z[lacking]) >= self.needed]
        for row in lacking[np.argsort(-np.abs(self.z[lacking]), kind="stable")].tolist():
            self._include(row, found)
        return [self._describe(signal) for signal in found]

    def _select(self, places: Ints) -> Iterator[Row]:
        """`places` index `linked`."""
        store = self.space.store
        step = 1 + len(places) * store.n_samples // _CANDIDATE_CELLS
        strength = np.abs(self.z[self.linked[places]])
        strength = np.append(strength, np.zeros(-len(places) % step)).reshape(-1, step)
        places = places[np.arange(0, len(places), step) + strength.argmax(axis=1)]
        rows, own = self.linked[places], self.may_be_own
        vectors = panel_rows(store, self.panel_row[rows])[0]
        error, df = (0.0, self.df) if own else (_ERROR_BEFOREHAND, None)
        picks = select_signals(self.z[rows], vectors, places, self.gap, self.needed, error, df)
        for pick in picks:
            lead = int(rows[pick.index])
            first, last = self._span(lead)
            if pick.beside is not None:
                first, last = min(first, rows[pick.beside]), max(last, rows[pick.beside])
            yield {"lead": lead, "first": int(first), "last": int(last), "score": pick.z}

    def _span(self, lead: int) -> tuple[int, int]:
        """The window around the lead grows until its run of linked variants ends within it."""
        store, own = self.space.store, self.space.sites.chromosomes[self._chrom(lead)]
        rows = self.linked[slice(*np.searchsorted(self.linked, [own.start, own.stop]))]
        at, vector = int(np.searchsorted(rows, lead)), panel_rows(store, self.panel_row[[lead]])[0]
        r2, start, stop, first, last = np.zeros(len(rows), np.float32), at, at, at, at
        while True:
            low, high = max(first - self.gap, 0), min(last + self.gap + 1, len(rows))
            new = np.append(np.arange(low, start), np.arange(stop, high))
            if not len(new):
                return int(rows[first]), int(rows[last])
            r2[new] = r2_with(store, self.panel_row[rows[new]], vector[0])
            start, stop = min(low, start), max(high, stop)
            ends = span(r2[start:stop], at - start, store.n_samples - 1, self.density)
            first, last = start + ends[0], start + ends[1]

    def _include(self, row: int, found: list[Row]) -> None:
        """Stretch the nearest locus to a variant without LD, or give it one of its own."""
        own = self.space.sites.chromosomes[self._chrom(row)]
        near = [signal for signal in found if signal["lead"] in own]
        gaps = [max(signal["first"] - row, row - signal["last"]) for signal in near]
        if gaps and min(gaps) <= self.gap:
            signal = near[int(np.argmin(gaps))]
            signal |= {"first": min(signal["first"], row), "last": max(signal["last"], row)}
            return
        ends = span(np.zeros(len(own)), row - own.start, self.df, self.density)
        first, last = (own.start + end for end in ends)
        found.append({"lead": row, "first": first, "last": last, "score": float(self.z[row])})

    def _chrom(self, row: int) -> str:
        return self.names[int(self.chromosome_of(row))]

    def _describe(self, signal: Row) -> Row:
        lead, score = signal["lead"], signal.pop("score")
        return signal | {
            "chrom": self._chrom(lead),
            "start": int(self.positions[signal["first"]]),
            "end": int(self.positions[signal["last"]]),
            "log_p": float(score_log_p(np.array(score), self.df)),
            "explained": min(score**2 / self.df, 1),
            "rivals": {},
            "z": float(self.z[lead]),
            "panel_row": int(self.panel_row[lead]),
        }

    def error(self, signals: list[Row]) -> float:
        """The median over the strongest loci, each weighing as its signals' chi-square."""
        sites, store = self.space.sites, self.space.store
        regions = merged([Region(s["chrom"], s["start"], s["end"]) for s in signals], self.names)
        loci = [
            self.linked[slice(*np.searchsorted(self.linked, [rows.start, rows.stop]))]
            for rows in (sites.rows_in(r.chrom, r.start, r.end) for r in regions)
        ]
        loci = sorted((rows for rows in loci if len(rows)), key=lambda r: -np.abs(self.z[r]).max())
        fits = []
        for rows in loci[:_LOCI_FOR_TRUST]:
            distances = np.abs(rows - rows[np.abs(self.z[rows]).argmax()])
            rows = np.sort(rows[np.argsort(distances, kind="stable")[:_VARIANTS_FOR_TRUST]])
            table = sites.table(rows[0], rows[-1] + 1).take(rows - rows[0])
            fit = fit_panel(panel_evidence(table, store))
            fits.append(
                (0 if self.may_be_own and fit.is_exact else fit.error, fit.mismatch.chi_square)
            )
        least = least_error(store.n_samples, self.df + 1)
        if not fits:
            return least
        errors, weights = np.transpose(fits)
        return max(float(np.quantile(errors, 0.5, weights=weights, method="inverted_cdf")), least)

    def near_misses(self) -> Iterator[Row]:
        """The index leaves out those that lie in a locus."""
        bar = score_threshold(min(_NEAR_MISS_FACTOR * self.threshold, 0.5), self.df)
        rows = self.tested[np.abs(self.z[self.tested]) >= bar]
        is_apart = (np.diff(rows) > self.gap) | (np.diff(self.chromosome_of(rows)) > 0)
        for run in np.split(rows, np.flatnonzero(is_apart) + 1) if len(rows) else ():
            row = int(run[np.abs(self.z[run]).argmax()])
            is_echo = abs(self.z[row]) >= self.needed
            yield {
                "chrom": self._chrom(row),
                "position": int(self.positions[row]),
                "variant": self._name(row),
                "p": float(p_value(score_log_p(self.z[row], self.df))),
                "reason": "it echoes a stronger signal" if is_echo else CLOSE,
            }

    def _name(self, row: int) -> str:
        return str(self.space.sites.table(row, row + 1)["variant"][0])

    def notes(self) -> Iterator[str]:
        lost = np.flatnonzero((self.match == Match.UNPLACED) & (np.abs(self.z) >= self.needed))
        if len(lost):
            names = some(map(self._name, lost[np.argsort(-np.abs(self.z[lost]))].tolist()), 10)
            yield (
                f"significant, but with no position on a chromosome of the panel ({len(lost):,}): "
                f"{names}"
            )


def _search(
    space: StatisticsWorkspace,
    trait: Trait,
    key: str,
    alpha: float,
    may_be_own: bool,
    counts: Mapping[str, int],
) -> None:
    genome = _Genome(space, trait, alpha, may_be_own)
    signals, z = genome.signals(), genome.z[genome.tested]
    expected, observed, inflation = quantiles(z, trait.df)
    shown = genome.tested[visible_variants(z)]
    Results(space.folder).write_overview(
        trait.key,
        chromosome=genome.chromosome_of(shown).astype(np.int32),
        position=genome.positions[shown],
        neg_log10_p=neg_log10_p(genome.z[shown], trait.df).astype(np.float32),
        expected=expected,
        observed=observed,
    )
    error, size = genome.error(signals), space.store.n_samples
    row = {
        "trait": trait.name,
        "n_samples": trait.n_lines,
        "n_covariates": 0,
        "heritability": math.nan,
        "heritability_at_boundary": False,
        "inflation": inflation,
        "threshold": genome.threshold,
        "n_variants": len(genome.z),
        "n_tested": len(z),
        "n_missing_calls": len(genome.z) - len(z) - counts["low_frequency"],
        "n_low_frequency": counts["low_frequency"],
        "n_few_carriers": 0,
        "n_collinear": 0,
        "n_unplaced": counts["unplaced"],
        "notes": "; ".join(genome.notes()),
        "n_records": trait.n_lines,
        "n_genotypes": trait.n_lines,
        "kinship": "none",
        "panel_samples": size,
        "effective_panel_samples": effective_size(error, size),
        "panel_error": error,
        "n_with_ld": len(genome.linked),
        **{f"n_{name}": counts[name] for name in (*(kind.label for kind in Match), "indels")},
    }
    content = {"row": row, "signals": signals, "near_misses": list(genome.near_misses())}
    store_findings(space, trait, key, content)
