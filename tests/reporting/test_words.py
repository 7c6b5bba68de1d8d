from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from gwfm.finemapping.colocalization import given_other_pairs
from gwfm.reporting import verdicts, wording
from gwfm.reporting.findings import LocusFacts, LocusFinding, TraitFinding
from gwfm.reporting.sharing import LocusPair, _stronger_overlapping

TRAIT = TraitFinding("", {"trait": "t", "n_samples": 500, "threshold": 1e-6})
SETTINGS = {"candidate_genes": None}


def locus(probabilities=(0.8, 0.1, 0.06), names="ABC", facts=(), **changes):
    row = {"trait": "t", "chrom": "1", "start": 100, "end": 200, "n_variants": 9, "n_genes": 40}
    row |= {"lead_p": 1e-9, "adjusted_p": 1e-9, "no_signal_probability": 0, "notes": ""}
    row |= {"set_size": 3, "set_probability": 0.96, "variant_set_size": 4, **changes}
    genes = {"gene": list(names), "gene_id": list(names), "probability": list(probabilities)}
    return LocusFinding(
        "", row, 0, genes, replace(LocusFacts(lead_minor_frequency=0.3), **dict(facts))
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (wording.percent(0.99999), ">99%"),
        (wording.percent(1e-9), "<0.1%"),
        (wording.percent(0.0997), "10%"),
        (wording.percent(0.084), "8.4%"),
        (wording.percent(0.125), "13%"),
        (wording.level(0.995), "99.5%"),
        (wording.p_value(9.99e-8), "1.0\u00d710⁻⁷"),
        (wording.p_relation(1e-300), "< 10⁻³⁰⁰"),
        (wording.length(999_700), "1.0 Mb"),
        (wording.stretch(162_598_718, 180_283_780), "162.6\u2013180.3 Mb"),
        (wording.stretch(4_119_837, 4_123_105), "4.120\u20134.123 Mb"),
        (wording.stretch(500, 500), "500\u2013500 bp"),
        (wording.chromosome("chrX"), "chromosome X"),
        (wording.chromosome("NC_000067.6"), "NC_000067.6"),
        (wording.listed(list("ABCDE"), 3), "A, B and 3 more"),
        (wording.listed(list("ABC"), 3), "A, B and C"),
        (wording.shortened("expression_of_gene_1", 9), "expr…ne_1"),
    ],
)
def test_wording(text, expected):
    assert text == expected


@pytest.mark.parametrize(
    ("example", "phrase"),
    [
        (locus(), "Test A first"),
        (locus((0.3, 0.2, 0.1)), "No single gene stands out"),
        (locus((0.45, 0.45, 0.1)), "tied"),
        (locus(facts={"several_signals_probability": 0.9}), "more than one signal"),
        (locus(no_signal_probability=0.2), "If there is a signal"),
        (locus(no_signal_probability=0.7), "Do not choose genes"),
        (locus(facts={"genes_for_even_odds": 2}), "an even chance takes 2"),
    ],
)
def test_the_verdict_is_as_sure_as_the_posterior(example, phrase):
    assert phrase in verdicts.verdict(example, SETTINGS)


@pytest.mark.parametrize(
    ("example", "titles"),
    [
        (locus(), []),
        (locus(adjusted_p=None), ["Not significant"]),
        (locus(no_signal_probability=0.1), ["The locus is in doubt"]),
        (locus(lead_p=0.2), ["Hidden by a stronger locus"]),
        (locus(notes="look elsewhere"), ["Caution"]),
        (locus(facts={"best_is_outermost": True}), ["Peak at the edge"]),
        (locus(facts={"lead_minor_frequency": 0.02}), ["Rare lead allele"]),
        (locus(facts={"several_signals_probability": 0.9}), ["Several signals"]),
        (locus(facts={"set_genes_without_variant": 2}), ["Sparse markers"]),
        (locus(facts={"tight_variants": 5}), ["Linked variants"]),
        (locus(facts={"tight_variants": 5}, variant_set_size=1), []),
    ],
)
def test_each_limit_appears_only_when_it_applies(example, titles):
    assert [limit.title for limit in verdicts.locus_limits(example, TRAIT)] == titles


def test_several_signals_are_not_taken_for_proof_of_several_causal_variants():
    (limit,) = verdicts.locus_limits(locus(facts={"several_signals_probability": 1}), TRAIT)
    assert "two or more signals is >99%" in limit.text and "not genotyped" in limit.text
    in_a_cross = locus(facts={"several_signals_probability": 1}, lod=9)
    assert "not genotyped" not in verdicts.locus_limits(in_a_cross, TRAIT)[0].text


def test_the_median_of_an_even_number_of_sets_lies_between_the_middle_two():
    loci = [locus(set_size=size) for size in (6, 6, 11, 18, 22, 29)]
    assert "6 to 29 genes (median 14.5)" in verdicts.overall(Mock(loci=loci, traits=[TRAIT]))


def test_loci_pair_by_overlap_and_not_by_a_gene_or_a_chain():
    loci = [
        locus(trait="first"),
        locus(trait="second", start=200, end=300, names="DEF"),
        locus(trait="third", start=250, end=400),
        locus(trait="third", start=390, end=500),
        replace(locus(trait="another chromosome"), chromosome_index=1),
    ]
    assert {rank: list(own) for rank, own in _stronger_overlapping(loci)} == {1: [0], 2: [1]}


def test_a_pair_names_only_genes_that_are_likely_in_both():
    pair = LocusPair((locus((0.9, 0.06, 0.03)), locus((0.9, 0.09, 0.003), "CBA")), 0.1)
    assert (pair.genes, pair.verdict) == (["B", "C"], "Cannot tell")


@pytest.mark.parametrize(("start", "word"), [(140, "overlap"), (160, "apart")])
def test_the_loci_of_a_cross_are_compared_by_their_intervals(start, word):
    first = locus(lod=9, interval_start=110, interval_end=150)
    second = locus(lod=9, interval_start=start, interval_end=190)
    assert LocusPair((first, second), None).verdict.endswith(word)


def test_a_chance_match_among_many_unrelated_pairs_is_doubted():
    few = np.array([0.85, 0.9, 0.01])
    assert given_other_pairs(few) == pytest.approx(few)
    among_many = given_other_pairs(np.array([0.85, 0.9999, *[0.002] * 400]))
    assert among_many[0] < 0.5 < 0.99 < among_many[1]
