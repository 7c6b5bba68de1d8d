"""What a page needs of a run's traits and loci, small enough to hold for any number of them."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gwfm.reporting import wording
from gwfm.store.runs.folder import Record
from gwfm.store.runs.results import LocusEntry, Results, Row

MOST_LOCI = 3000
MOST_GENE_ROWS = 120_000
_GENE_COLUMNS = ("gene", "gene_id", "chrom", "start", "end", "n_variants", "probability")
_GENE_NOTES = ("strand", "description", "synonyms")
"""Earlier releases stored none."""
_TIGHT_R2 = 0.9
_NEAR = 2_000_000
_MOST_PAIRS, _NOTABLE_PAIR = 8, 0.2


@dataclass(frozen=True)
class LocusFacts:
    """What is kept of the variants, and of the genes beyond those held."""

    extent: tuple[float, float] = (0.0, 0.0)
    lead_strength: float = 0.0
    lead_minor_frequency: float = 0.0
    tight_variants: int = 0
    tight_span: int = 0
    spacing: float = 0.0
    best_is_outermost: bool = False
    set_genes_without_variant: int = 0
    genes_for_even_odds: int | None = None
    several_signals_probability: float = 0.0
    max_causal: int = 0
    knows_neighbours: bool = False
    """Earlier releases gave every causal variant to its nearest gene."""


@dataclass(frozen=True)
class LocusFinding:
    """`row` is its line of loci.tsv. `genes` has its set and the next genes, in order of rank."""

    key: str
    row: Row
    chromosome_index: int
    genes: Row
    facts: LocusFacts
    colocalized: list[Row] = field(default_factory=list)
    """Its best rows of colocalization.tsv."""

    @property
    def id(self) -> str:
        return str(self.row["locus"])

    @property
    def trait(self) -> str:
        return str(self.row["trait"])

    @property
    def anchor(self) -> str:
        return f"locus-{_short_digest(self.id)}"

    @property
    def has_variants(self) -> bool:
        return bool(self.row["n_variants"])

    @property
    def is_significant(self) -> bool:
        return self.row.get("adjusted_p") is not None

    @property
    def is_additive(self) -> bool:
        return self.row.get("mode") in (None, "additive")

    @property
    def p(self) -> float:
        return float(self.row["adjusted_p"] if self.is_significant else self.row.get("lead_p", 1))

    @property
    def first_gene(self) -> str | None:
        return str(self.genes["gene"][0]) if self.row["set_size"] else None

    @property
    def place(self) -> str:
        return wording.place(self.row)

    @property
    def unit(self) -> str:
        return str(self.row.get("unit", "bp"))

    @property
    def has_founders(self) -> bool:
        return "lod" in self.row

    @property
    def founders_anchor(self) -> str:
        return f"founders-{_short_digest(self.id)}"

    @property
    def expression_anchor(self) -> str:
        return f"expression-{_short_digest(self.id)}"

    @property
    def interval(self) -> str:
        return wording.stretch(self.row["interval_start"], self.row["interval_end"], self.unit)

    @property
    def short_place(self) -> str:
        return self.place.replace("chromosome ", "chr ", 1)

    @property
    def short_chromosome(self) -> str:
        return wording.chromosome(self.row["chrom"]).replace("chromosome ", "chr ", 1)

    def first_genes(self, most: int) -> list[tuple[str, float]]:
        """The name and probability of the set's first genes."""
        size = min(most, self.row["set_size"])
        return list(zip(self.genes["gene"][:size], self.genes["probability"], strict=False))


@dataclass(frozen=True)
class TraitFinding:
    """`row` is its line of traits.tsv. Its loci are in order of strength."""

    key: str
    row: Row
    loci: list[LocusFinding] = field(default_factory=list)
    n_missing_loci: int = 0

    @property
    def name(self) -> str:
        return str(self.row["trait"])

    @property
    def n_loci(self) -> int:
        """A region that was given and holds no signal does not count."""
        return self.n_missing_loci + sum(locus.is_significant for locus in self.loci)

    @property
    def anchor(self) -> str:
        return f"trait-{_short_digest(self.name)}"


@dataclass(frozen=True)
class Findings:
    """Loci come strongest first; traits in the order of their strongest locus, then as given."""

    record: Record
    chromosomes: list[str]
    traits: list[TraitFinding]
    loci: list[LocusFinding]
    missing: list[LocusEntry]
    near_misses: list[Row]
    """The strongest first."""
    is_loco: bool
    unit: str
    genes_key: str | None
    """Names the annotation in the run's work."""

    @property
    def settings(self) -> Row:
        return dict(self.record["settings"])

    @property
    def cis_window(self) -> int | None:
        return self.record.get("cis_window")

    @property
    def is_cross(self) -> bool:
        return bool(self.record.get("cross"))

    @property
    def is_of_statistics(self) -> bool:
        return bool(self.record["settings"].get("statistics"))

    @property
    def kinship(self) -> str | None:
        """As in traits.tsv. Earlier releases stored none."""
        return self.traits[0].row.get("kinship")

    @cached_property
    def colocalized(self) -> list[tuple[LocusFinding, Row]]:
        pairs = [(locus, row) for locus in self.loci for row in locus.colocalized]
        return sorted(pairs, key=lambda pair: -pair[1]["probability"])

    @cached_property
    def trait_named(self) -> dict[str, TraitFinding]:
        return {trait.name: trait for trait in self.traits}

    @cached_property
    def regions_were_given(self) -> bool:
        asked = self.record["settings"]["region"] or self.record["settings"]["loci"]
        return bool(asked) or not all(locus.is_significant for locus in self.loci)


def read_findings(results: Results, record: Record) -> Findings:
    index = results.index()
    finished = results.finished_keys()
    entries = [entry for entry in index.loci if entry.key in finished]
    missing = [entry for entry in index.loci if entry.key not in finished]
    share = MOST_GENE_ROWS // min(max(len(entries), 1), MOST_LOCI)
    order = {name: rank for rank, name in enumerate(index.chromosomes)}
    loci = [
        _digest(entry.key, result, order[entry.chrom], share)
        for entry, result in zip(entries, results.read_loci(entries), strict=True)
    ]
    loci.sort(key=lambda locus: (not locus.is_significant, locus.p, -locus.facts.lead_strength))
    n_missing = Counter(entry.trait for entry in missing)
    traits = {e.name: TraitFinding(e.key, e.row, [], n_missing[e.name]) for e in index.traits}
    for locus in loci:
        traits[locus.trait].loci.append(locus)
    ordered = dict.fromkeys([*(locus.trait for locus in loci), *traits])
    near_misses = sorted(index.near_misses(), key=lambda row: row["p"])
    listed = [traits[name] for name in ordered]
    return Findings(
        record,
        index.chromosomes,
        listed,
        loci,
        missing,
        near_misses,
        index.identity["loco"],
        index.unit,
        index.identity.get("genes"),
    )


def _digest(key: str, result: Row, chromosome_index: int, share: int) -> LocusFinding:
    most_genes = max(share, result["locus"]["set_size"])
    genes = {name: result["genes"].get(name, [])[:most_genes] for name in _GENE_COLUMNS}
    blanks = [""] * len(genes["gene"])
    genes |= {name: result["genes"].get(name, blanks)[:most_genes] for name in _GENE_NOTES}
    facts = _facts(result) if result["variants"] else LocusFacts()
    return LocusFinding(key, result["locus"], chromosome_index, genes, facts, _best_pairs(result))


def _best_pairs(result: Row) -> list[Row]:
    table = result.get("colocalization", {})
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    rows = sorted((row for row in rows if row["probability"] >= 0), key=lambda r: -r["probability"])
    return rows[:1] + [row for row in rows[1:_MOST_PAIRS] if row["probability"] >= _NOTABLE_PAIR]


def _facts(result: Row) -> LocusFacts:
    locus, variants, details = result["locus"], result["variants"], result["details"]
    lead = variants["variant"].index(locus["lead_variant"])
    position = np.array(variants["position"])
    tight = position[np.array(variants["lead_r2"]) >= _TIGHT_R2]
    even_odds = int(np.searchsorted(details["set_curve"], 0.5))
    probability = variants["probability"]
    return LocusFacts(
        extent=_extent(result),
        lead_strength=variants["neg_log10_p"][lead],
        lead_minor_frequency=min(variants["frequency"][lead], 1 - variants["frequency"][lead]),
        tight_variants=len(tight) - 1,
        tight_span=int(np.ptp(tight)),
        spacing=float(np.ptp(position)) / max(len(position) - 1, 1),
        best_is_outermost=max(probability[0], probability[-1]) == max(probability),
        set_genes_without_variant=result["genes"]["n_variants"][: locus["set_size"]].count(0),
        genes_for_even_odds=even_odds + 1 if even_odds < locus["set_size"] else None,
        several_signals_probability=sum(details["signal_count_probability"][2:]),
        max_causal=details["max_causal"],
        knows_neighbours="signal_genes" in result,
    )


def _extent(result: Row) -> tuple[float, float]:
    """What its figure shows: the locus and the genes of its set that lie in or near it."""
    locus, genes = result["locus"], result["genes"]
    start, end = locus["start"], locus["end"]
    reach = max(end - start, _NEAR)
    for rank in range(locus["set_size"]):
        first, last = genes["start"][rank], genes["end"][rank]
        is_near = last > locus["start"] - reach and first < locus["end"] + reach
        if is_near and genes["chrom"][rank] == locus["chrom"]:
            start, end = min(start, first), max(end, last)
    margin = max(0.015 * (end - start), 10)
    return start - margin, end + margin


def _short_digest(name: str) -> str:
    """A link to a trait or locus then survives a new report, whatever is in its name."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
