"""The answer in plain words: for the run, for a locus, and what to be wary of in each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from gwfm.reporting import wording
from gwfm.reporting.findings import Findings, LocusFinding, TraitFinding
from gwfm.reporting.wording import count, percent
from gwfm.store.runs.results import Row

_STANDS_OUT = 0.5
_DOUBTFUL = 0.05
_LIKELY_SEVERAL = 0.25
_RARE = 0.05
_NO_TRACE = 0.001
# Fitting the variance again beside a lead gains up to about this much, with no other locus.
_HIDDEN_FACTOR = 5
_SPARSE_SHARE = 0.25
_LONG_LD_VARIANTS = 3
_INFLATED, _DEFLATED = 1.15, 0.8
_FEWEST_FOR_INFLATION = 1000
_FEW_SAMPLES = 100


@dataclass(frozen=True)
class Limit:
    """`is_serious` marks a doubt about the finding itself, rather than about its resolution."""

    title: str
    text: str
    is_serious: bool = False


def headline(findings: Findings) -> str:
    traits, loci = findings.traits, findings.loci
    subject = traits[0].name if len(traits) == 1 else count(len(traits), "trait")
    significant = [locus for locus in loci if locus.is_significant]
    if findings.missing:
        expected = wording.loci(len(loci) + len(findings.missing))
        return f"{subject}: results for {len(loci):,} of {expected}"
    if not significant:
        if loci:
            where = "region" if len({locus.place for locus in loci}) == 1 else "regions"
            return f"No significant signal for {subject} in the {where} given"
        return f"No significant locus for {subject}"
    if len(traits) > 1:
        with_locus = len({locus.trait for locus in significant})
        return f"{wording.loci(len(significant))} for {with_locus:,} of {subject}"
    if len(significant) == 1:
        return f"{subject} maps to {significant[0].place}"
    return f"{subject} maps to {wording.loci(len(significant))}"


def overall(findings: Findings) -> str:
    """How far several loci were narrowed down."""
    loci = [locus for locus in findings.loci if locus.is_significant and locus.row["set_size"]]
    if not loci:
        return ""
    sizes = sorted(locus.row["set_size"] for locus in loci)
    span = (
        count(sizes[0], "gene") if sizes[0] == sizes[-1] else f"{sizes[0]:,} to {sizes[-1]:,} genes"
    )
    middle = f" (median {median(sizes):,g})" if len(sizes) > 4 and len(set(sizes)) > 1 else ""
    clear = [
        f"{locus.first_gene} for {locus.trait}"
        if len(findings.traits) > 1
        else str(locus.first_gene)
        for locus in loci
        if locus.genes["probability"][0] > _STANDS_OUT
    ]
    standing_out = (
        f"At {wording.loci(len(clear))} a gene has better than an even chance of being causal: "
        f"{wording.listed(clear, 4)}."
        if clear
        else "No gene has better than an even chance of being causal, so plan to test several."
    )
    return f"Each locus comes down to a set of {span}{middle}. {standing_out}"


def verdict(locus: LocusFinding, settings: Row) -> str:
    """Which gene to test first, and how many it takes to be sure."""
    row = locus.row
    if not locus.has_variants:
        return "No variant in this region passed the filters, so nothing can be said of its genes."
    if locus.has_founders and not settings["genes"]:
        needed = "--genes" if locus.unit == "bp" else "a physical map and --genes"
        return (
            f"Its {wording.level(settings['rho'])} interval is {locus.interval}. Give {needed} to "
            "rank genes."
        )
    if not (row["set_size"] or settings["genes"] or settings["gene_map"]):
        return (
            f"{count(row['variant_set_size'], 'variant')} of the {row['n_variants']:,} here make "
            f"its {wording.level(settings['rho'])} set. Give --genes to rank genes."
        )
    if not row["set_size"]:
        return "No gene can be named: the variants here are assigned to no eligible gene."
    if row["no_signal_probability"] > 0.5:
        return (
            "There is probably no signal here: the chance of none is "
            f"{percent(row['no_signal_probability'])}. Do not choose genes from this ranking alone."
        )
    parts = [_first_choice(locus), _promise(locus, settings)]
    if locus.facts.several_signals_probability > 0.5:
        parts.insert(1, "There is probably more than one signal.")
    return " ".join(parts)


def _first_choice(locus: LocusFinding) -> str:
    genes = locus.first_genes(3)
    name, probability = genes[0]
    named = [f"{gene} ({percent(chance)})" for gene, chance in genes]
    if len(genes) > 1 and math.isclose(probability, genes[1][1], rel_tol=1e-6):
        return f"The first genes are tied, and the data cannot part them: {wording.listed(named)}."
    if probability > _STANDS_OUT:
        after = f" Next is {named[1]}." if named[1:] else ""
        return f"Test {name} first: its chance of being causal is {percent(probability)}.{after}"
    verb = "are" if named[1:] else "is"
    return f"No single gene stands out: the likeliest {verb} {wording.listed(named)}."


def _promise(locus: LocusFinding, settings: Row) -> str:
    row, even_odds = locus.row, locus.facts.genes_for_even_odds
    first = "the first" if row["set_size"] == 1 else f"the first {row['set_size']:,}"
    given = "If there is a signal, it" if row["no_signal_probability"] > _DOUBTFUL else "It"
    if settings["candidate_genes"]:
        given = "If the cause is on your list of candidates, it"
    promise = (
        f"{given} takes {first} of the {count(row['n_genes'], 'gene')} here to be "
        f"{percent(row['set_probability'])} sure of including every causal gene"
    )
    if even_odds is not None and 1 < even_odds < row["set_size"]:
        return f"{promise}; an even chance takes {even_odds:,}."
    return f"{promise}."


def locus_limits(locus: LocusFinding, trait: TraitFinding) -> list[Limit]:
    if not locus.has_variants:
        return []
    notes = [locus.row["notes"]] if locus.row["notes"] else []
    return [
        *_doubts(locus, trait.row),
        *(Limit("Caution", wording.sentence(note), True) for note in notes),
        *_resolution(locus),
    ]


def _doubts(locus: LocusFinding, trait: Row) -> Iterator[Limit]:
    row, facts = locus.row, locus.facts
    if not locus.is_significant:
        text = "No signal in this region is significant across the genome."
        yield Limit("Not significant", text, True)
    if _DOUBTFUL < row["no_signal_probability"] <= 0.5:
        text = (
            f"The chance that it has no causal variant is {percent(row['no_signal_probability'])}."
        )
        yield Limit("The locus is in doubt", text, True)
    if locus.is_significant and facts.best_is_outermost and row["n_variants"] > 2:
        text = "The most probable variant is the last one tested, so the cause may lie beyond it."
        yield Limit("Peak at the edge", text, True)
    if locus.is_significant and facts.lead_minor_frequency < _RARE and not locus.has_founders:
        text = (
            f"The lead's rarer allele has a frequency of {percent(facts.lead_minor_frequency)} in "
            f"{trait['n_samples']:,} samples. Check the genotypes and values of its carriers."
        )
        yield Limit("Rare lead allele", text)
    if row.get("environments"):
        text = f"It is strongest at {row['environments']}, and was fine-mapped at those sites."
        yield Limit("Depends on the site", text)
    if not locus.is_additive:
        text = (
            "The allele that raises the trait is " + row["mode"]
            if row["mode"] != "overdominant"
            else "Heterozygotes lie beyond both homozygotes"
        )
        text += "."
        if not locus.has_founders:
            text += " The locus was fine-mapped in that mode, and the plots show the additive scan."
        yield Limit(f"{row['mode'].capitalize()} effect", text)
    elif locus.is_significant and row["lead_p"] > _HIDDEN_FACTOR * trait["threshold"]:
        text = (
            f"The lead has p {wording.p_relation(row['lead_p'])} in the plain scan, and "
            f"p {wording.p_relation(row['adjusted_p'])} once stronger signals are allowed for. "
            "It is only as sound as the model of those."
        )
        yield Limit("Hidden by a stronger locus", text, row["lead_p"] > _NO_TRACE)


def _resolution(locus: LocusFinding) -> Iterator[Limit]:
    row, facts = locus.row, locus.facts
    if facts.several_signals_probability > _LIKELY_SEVERAL:
        text = (
            "The chance of two or more signals is "
            f"{percent(facts.several_signals_probability)}, so confirming one gene would not "
            "clear the others."
        )
        if not locus.has_founders:
            text += (
                " One variant that was not genotyped can give several signals too, if it is "
                "strong and no single marker tags it well."
            )
        yield Limit("Several signals", text)
    if locus.has_founders:
        return
    if facts.set_genes_without_variant > _SPARSE_SHARE * row["set_size"]:
        spacing = f"Variants lie {wording.length(facts.spacing)} apart on average. "
        text = (
            f"{spacing * (facts.spacing > 0)}For {facts.set_genes_without_variant:,} of the set's "
            f"{count(row['set_size'], 'gene')}, the rank rests wholly on variants nearer to "
            "other genes. Denser genotypes could narrow the set."
        )
        yield Limit("Sparse markers", text)
    is_unresolved = row["set_size"] > 1 and row["variant_set_size"] > 1
    if facts.tight_variants >= _LONG_LD_VARIANTS and is_unresolved:
        text = (
            f"{facts.tight_variants:,} variants across {wording.length(facts.tight_span)} are "
            "nearly always inherited with the lead (r² \u2265 0.9). Only samples with more "
            "recombination can separate them."
        )
        yield Limit("Linked variants", text)


def trait_limits(trait: TraitFinding) -> Iterator[Limit]:
    row = trait.row
    if trait.n_missing_loci:
        yield Limit("Incomplete", f"No result for {wording.loci(trait.n_missing_loci)}.", True)
    if row["n_tested"] >= _FEWEST_FOR_INFLATION and row["inflation"] > _INFLATED:
        text = (
            f"The typical test statistic is {row['inflation']:.2f} times what chance gives. Look "
            "for a missing covariate or unmodelled structure. In a cross or with --loco, true "
            "effects do this too."
        )
        yield Limit("Inflated statistics", text, row.get("kinship") != "loco")
    if row["n_tested"] >= _FEWEST_FOR_INFLATION and row["inflation"] < _DEFLATED:
        text = (
            f"The typical test statistic of the first scan is {row['inflation']:.2f} times what "
            "chance gives. A gene of large effect does this, and the search then allows for it. "
            "If there is none, loci may have been missed: look for outliers."
        )
        yield Limit("Deflated statistics", text)
    if row["n_samples"] < _FEW_SAMPLES:
        text = f"With {row['n_samples']:,} samples, only large effects can be found."
        yield Limit("Few samples", text)
    if row["notes"]:
        yield Limit("Note", wording.sentence(row["notes"]))
