"""Each statistic's variant in the panel, by position and alleles, and what became of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Flags, Floats, Ints
from gwfm.errors import InputError, some
from gwfm.finemapping.consistency import score_statistics
from gwfm.lmm.filters import Filters, Verdict, count_alleles, judge
from gwfm.pipeline.core.batches import reads
from gwfm.store.genotypes.reader import GenotypeStore

# Nearer to a half than this, a frequency does not tell which allele is which.
_CLEAR_FREQUENCY = 0.4
# Frequencies are not the effect allele's if this share of them is this far from the panel's.
_ODD_SHARE, _ODD_DIFFERENCE = 0.1, 0.3
# So many variants, with so few on the other strand, show that the strands are the same.
_FEWEST_FOR_STRAND, _STRAY_SHARE = 20, 0.002
_FEWEST_PANEL_CARRIERS = 2
_MOST_PANEL_MISSING = 0.5
_LEAST_OVERLAP = 0.2
_LEAST_OF_THE_PANEL = 0.8
_BASES = pa.array(["A", "C", "G", "T"])
_LARGEST_Z = 1000.0


class Match(IntEnum):
    """The first five have LD. The next four lack it but can be causal. The rest are left out."""

    SAME_ALLELES = 0
    SWAPPED = 1
    STRAND_FLIPPED = 2
    AMBIGUOUS_BY_FREQUENCY = 3
    AMBIGUOUS_AS_WRITTEN = 4
    AMBIGUOUS_UNRESOLVED = 5
    RARE_IN_PANEL = 6
    OTHER_ALLELES = 7
    NOT_IN_PANEL = 8
    DUPLICATE = 9
    LOW_FREQUENCY = 10
    NO_STATISTIC = 11
    UNPLACED = 12

    @property
    def label(self) -> str:
        return self.name.lower()


def has_ld(match: Ints) -> Flags:
    return np.asarray(match <= Match.AMBIGUOUS_AS_WRITTEN)


def is_tested(match: Ints) -> Flags:
    return np.asarray(match <= Match.NOT_IN_PANEL)


@dataclass(frozen=True)
class Matcher:
    """`url` names the statistics, which are of `n_samples`. Their column n peaks at `file_size`."""

    url: str
    store: GenotypeStore
    n_samples: int
    file_size: int | None
    filters: Filters

    @property
    def may_be_own(self) -> bool:
        """Whether the panel's size is that of the study, or of it and a few without the trait."""
        return _LEAST_OF_THE_PANEL * self.store.n_samples <= self.n_samples <= self.store.n_samples

    def match(self, given: pa.Table, chrom: str | None) -> pa.Table:
        """`given` is sorted and on one chromosome, or unplaced.

        Alleles, z and frequency become the panel's way round, and `is_turned` says where they
        changed. z becomes a score. `panel_row` is -1 where there is no LD.
        """
        positions = given["position"].to_numpy()
        span = self.store.rows_in(chrom or "", int(positions[0]), int(positions[-1]))
        panel = self.store.variants(span.start, span.stop)
        rows, match, turned, ambiguous = _pair(given, panel)
        found = rows >= 0
        theirs, verdict = np.full(len(rows), np.nan), np.zeros(len(rows), np.int8)
        theirs[found], verdict[found] = self._panel_counts(span.start + rows[found])
        ours = given["frequency"].to_numpy().astype(np.float64)
        ours = self._resolve(ours, theirs, match, turned, ambiguous)
        match[found & (verdict != Verdict.TESTED)] = Match.RARE_IN_PANEL
        sizes, z = self._scores(given)
        match[_is_repeat(given, rows, np.where(np.isnan(z), 0, sizes))] = Match.DUPLICATE
        is_rare = np.minimum(ours, 1 - ours) < max(self.filters.min_maf - 1e-6, 1e-12)
        match[is_rare | ((verdict != Verdict.TESTED) & self.may_be_own)] = Match.LOW_FREQUENCY
        match[np.isnan(z)] = Match.NO_STATISTIC
        if chrom is None:
            match[~np.isnan(z)] = Match.UNPLACED
        linked = has_ld(match)
        turned &= linked
        ours = np.where(turned, 1 - ours, ours)
        own = panel.take(pa.array(rows, mask=~linked))
        effect, other = (
            pc.coalesce(own[name], given[name], "") for name in ("effect_allele", "other_allele")
        )
        longest = np.maximum(*(pc.utf8_length(each).to_numpy() for each in (effect, other)))
        return pa.table(
            {
                "variant": pc.coalesce(given["variant"], own["variant"], "."),
                "chrom": pa.repeat(chrom, len(z)) if chrom else given["chrom"].fill_null(""),
                "position": positions,
                "effect_allele": effect,
                "other_allele": other,
                "frequency": np.where(np.isnan(ours) & linked, theirs, ours).astype(np.float32),
                "z": np.where(turned, -z, z),
                "n": sizes.astype(np.float32),
                "match": match,
                "is_indel": (longest > 1) | _is_in(effect, "I", "D", "-") | _is_in(other, "-"),
                "is_turned": turned,
                "panel_row": np.where(linked, span.start + rows, -1),
            }
        )

    def _scores(self, given: pa.Table) -> tuple[Floats, Floats]:
        sizes = given["n"].to_numpy().astype(np.float64) / (self.file_size or 1) * self.n_samples
        # A few sizes far above the study's would make all the others count as partial.
        sizes = np.where(np.isnan(sizes), self.n_samples, np.clip(sizes, 3, 1.5 * self.n_samples))
        z = given["z"].to_numpy()
        if (huge := np.abs(z) > _LARGEST_Z).any():
            raise InputError(
                f"{self.url}: {some(given['variant'].filter(huge))} has |z| above {_LARGEST_Z:g}. "
                "Check the columns, or remove the variant."
            )
        is_wald = given["is_wald"].to_numpy() | (z * z >= sizes - 1)
        return sizes, np.where(is_wald, score_statistics(z, sizes - 1), z)

    def _panel_counts(self, rows: Ints) -> tuple[Floats, Ints]:
        """The frequencies, and whether they give LD. The study's own genotypes filter as usual."""
        size, filters = self.store.n_samples, self.filters
        if not self.may_be_own:
            filters = Filters(0, _FEWEST_PANEL_CARRIERS, _MOST_PANEL_MISSING)
        frequency, verdict = np.empty(len(rows)), np.empty(len(rows), np.int8)
        for piece in reads(range(len(rows)), size):
            own = slice(piece.start, piece.stop)
            dosages = self.store.dosages_at(rows[own])
            counts = count_alleles(dosages, np.ones((1, size), np.float32))
            frequency[own] = counts.frequency[0]
            verdict[own] = judge(counts, np.array([size]), filters)[0]
        return frequency, verdict

    def _resolve(
        self, ours: Floats, theirs: Floats, match: Ints, turned: Flags, ambiguous: Flags
    ) -> Floats:
        """Settle A/T and C/G variants in `match` and `turned`. Gives the usable frequencies."""
        plain = has_ld(match) & ~ambiguous
        written = np.where(turned, 1 - ours, ours)
        are_odd = np.sum(np.abs(written - theirs)[plain] > _ODD_DIFFERENCE)
        if are_odd > _ODD_SHARE * plain.sum():
            ours = written = np.full(len(ours), np.nan)
        nearest_half = np.minimum(np.abs(written - 0.5), np.abs(theirs - 0.5))
        is_clear = ambiguous & (nearest_half > 0.5 - _CLEAR_FREQUENCY)
        crossed = is_clear & ((written > 0.5) != (theirs > 0.5))
        n_seen = plain.sum() + is_clear.sum()
        n_strays = np.sum(match == Match.STRAND_FLIPPED) + crossed.sum()
        turned ^= crossed
        match[ambiguous] = Match.AMBIGUOUS_UNRESOLVED
        if n_seen >= _FEWEST_FOR_STRAND and n_strays <= _STRAY_SHARE * n_seen:
            match[ambiguous & (~np.isnan(ours) | self.may_be_own)] = Match.AMBIGUOUS_AS_WRITTEN
        match[is_clear] = Match.AMBIGUOUS_BY_FREQUENCY
        return ours


def _is_in(texts: pa.Array, *values: str) -> Flags:
    return np.asarray(pc.is_in(texts, pa.array(values)), bool)


def _equal(first: pa.Array, second: pa.Array, if_unknown: bool) -> Flags:
    return np.asarray(pc.equal(first, second).fill_null(if_unknown), bool)


def _complement(alleles: pa.Array) -> pa.Array:
    """Of single bases. Other alleles become one that matches nothing, and nulls stay."""
    bases = _BASES[::-1].take(pc.index_in(alleles, _BASES))
    return pc.if_else(pc.is_valid(alleles), bases.fill_null("?"), alleles)


def _pair(given: pa.Table, panel: pa.Table) -> tuple[Ints, Ints, Flags, Flags]:
    """Each variant's best row at its position or -1, how it matches, its sign and its ambiguity."""
    positions, places = given["position"].to_numpy(), panel["position"].to_numpy()
    firsts = np.searchsorted(places, positions)
    counts = np.searchsorted(places, positions, side="right") - firsts
    owners = np.repeat(np.arange(len(positions)), counts)
    rows = np.arange(len(owners)) + np.repeat(firsts - np.cumsum(counts) + counts, counts)
    names = ("effect_allele", "other_allele")
    effect, other = (given[name].take(owners).combine_chunks() for name in names)
    first, second = (pc.ascii_upper(panel[name].take(rows)).combine_chunks() for name in names)

    def fits(one: pa.Array, two: pa.Array) -> list[Flags]:
        ways = ((first, second), (second, first))
        return [_equal(one, a, True) & _equal(two, b, True) for a, b in ways]

    ways = fits(effect, other)
    # Some studies write an indel's longer allele as I and its shorter as D.
    longer = np.subtract(*(pc.utf8_length(each).to_numpy() for each in (first, second)))
    coded = longer * (_is_in(effect, "I").astype(int) - _is_in(effect, "D"))
    ways = [ways[0] | (coded > 0), ways[1] | (coded < 0)]
    ways += fits(_complement(effect), _complement(other))
    way = np.select(ways, [0, 1, 2, 3], 4)
    has_same_id = _equal(given["variant"].take(owners), panel["variant"].take(rows), False)
    order = np.lexsort((way, ~has_same_id, way // 2, owners))
    best = order[np.flatnonzero(np.diff(owners[order], prepend=-1))]
    best = best[way[best] < 4]

    kinds = np.array([Match.SAME_ALLELES, Match.SWAPPED, *[Match.STRAND_FLIPPED] * 2], np.int8)
    match = np.where(counts > 0, Match.OTHER_ALLELES, Match.NOT_IN_PANEL).astype(np.int8)
    chosen, (turned, ambiguous) = np.full(len(match), -1), np.zeros((2, len(match)), bool)
    own = owners[best]
    chosen[own], match[own], turned[own] = rows[best], kinds[way[best]], way[best] % 2
    has_alleles = np.asarray(pc.is_valid(effect), bool)
    ambiguous[own] = (_equal(_complement(first), second, False) & has_alleles)[best]
    return chosen, match, turned, ambiguous


def _is_repeat(given: pa.Table, rows: Ints, sizes: Floats) -> Flags:
    """All but the best sampled of the rows that are one variant, in the panel or as written."""
    positions, repeats = given["position"].to_numpy(), np.zeros(len(rows), bool)
    as_next = (np.diff(positions) == 0) & (positions[1:] > 0)
    crowded = np.flatnonzero(np.append(as_next, False) | np.append(False, as_next))
    crowded = crowded[np.argsort(-sizes[crowded], kind="stable")]
    keys = given.select(["position", "effect_allele", "other_allele"]).take(crowded).to_pandas()
    keys.loc[rows[crowded] >= 0, ["effect_allele", "other_allele"]] = ""
    repeats[crowded] = keys.assign(row=rows[crowded]).duplicated()
    return repeats


def count_matches(matched: pa.Table, chrom: str | None, store: GenotypeStore) -> dict[str, int]:
    """By label, with the `indels` that have LD, and what `require_overlap` needs."""
    match, positions = matched["match"].to_numpy(), matched["position"].to_numpy()
    counts = np.bincount(match, minlength=len(Match))
    found = {kind.label: int(counts[kind]) for kind in Match}
    found["indels"] = int(np.sum(matched["is_indel"].to_numpy() & has_ld(match)))
    if chrom is None:
        return found
    start = store.chromosomes[chrom].start
    first, last = store.variants(start, start + 1)["position"][0], store.last_positions[chrom]
    within = is_tested(match) & (positions >= first.as_py()) & (positions <= last)
    strays = matched.filter(match == Match.NOT_IN_PANEL).select(["variant", "position"])
    moved = 0
    if 2 * len(strays) > len(match):
        span = store.rows_in(chrom, int(positions[0]), int(positions[-1]))
        ids = store.variants(span.start, span.stop)["variant"]
        moved = pc.sum(pc.is_in(strays["variant"], ids)).as_py()
    return found | {"within_panel": int(within.sum()), "moved": moved}


def require_overlap(counts: Mapping[str, int], url: str, panel: str) -> None:
    """Among the variants that lie where the panel has any."""
    found = sum(counts[kind.label] for kind in Match if kind <= Match.RARE_IN_PANEL)
    linked = sum(counts[kind.label] for kind in Match if kind <= Match.AMBIGUOUS_AS_WRITTEN)
    total = counts.get("within_panel", 0)
    if linked and found >= _LEAST_OVERLAP * total:
        return
    if counts.get("moved", 0) > found:
        cause = (
            f"{counts['moved']:,} have the id of a variant that the panel puts elsewhere, so the "
            "two are on different genome builds. Lift one over, or use a panel of the same build."
        )
    elif counts["other_alleles"] > max(counts["not_in_panel"], found):
        cause = "The positions agree but not the alleles. Use the same allele codes in both."
    elif found > linked or counts["low_frequency"] > counts["not_in_panel"]:
        cause = "The others are too rare, or ambiguous. Check --min-maf and the panel's samples."
    else:
        cause = (
            "Most likely they are on different genome builds, or the panel is far sparser. Use a "
            "panel of the same build that has most of the study's variants."
        )
    raise InputError(
        f"Only {linked:,} of the {total or counts['not_in_panel']:,} variants of {url} match the "
        f"panel {panel}. {cause}"
    )


def describe_matches(counts: Mapping[str, int]) -> str:
    def total(first: Match, last: Match) -> str:
        kinds = [kind.label for kind in Match if first <= kind <= last and counts[kind.label]]
        parts = ", ".join(f"{counts[kind]:,} {kind.replace('_', ' ')}" for kind in kinds)
        return f"{sum(counts[kind] for kind in kinds):,}" + f" ({parts})" * bool(kinds)

    return (
        f"Variants matched to the panel: {total(Match.SAME_ALLELES, Match.AMBIGUOUS_AS_WRITTEN)}, "
        f"of which {counts['indels']:,} are indels. Without LD, but kept if significant: "
        f"{total(Match.AMBIGUOUS_UNRESOLVED, Match.NOT_IN_PANEL)}. Left out: "
        f"{total(Match.DUPLICATE, Match.UNPLACED)}."
    )
