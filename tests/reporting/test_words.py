from dataclasses import replace

import pytest

from gwfm.reporting import verdicts, wording
from gwfm.reporting.findings import LocusFacts, LocusFinding, TraitFinding
from gwfm.reporting.sharing import shared_groups

TRAIT = TraitFinding("", {"trait": "t", "n_samples": 500, "threshold": 1e-6})
SETTINGS = {"candidate_genes": None}


def locus(probabilities=(0.8, 0.1, 0.06), names="ABC", facts=(), **changes):
    row = {"trait": "t", "chrom": "1", "start": 100, "end": 200, "n_variants": 9, "n_genes": 40}
    row |= {"lead_p": 1e-9, "adjusted_p": 1e-9, "no_signal_probability": 0, "notes": ""}
    row |= {"set_size": 3, "set_probability": 0.96, **changes}
    genes = {"gene": list(names), "gene_id": list(names), "probability": list(probabilities)}
    return LocusFinding(
        "", row, 0, genes, [], replace(LocusFacts(lead_minor_frequency=0.3), **dict(facts))
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (wording.percent(0.99999), ">99%"),
        (wording.percent(1e-9), "<0.1%"),
        (wording.percent(0.0997), "10%"),
        (wording.percent(0.084), "8.4%"),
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
        (locus(facts={"several_signals_probability": 0.9}), "more than one causal variant"),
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
    ],
)
def test_each_limit_appears_only_when_it_applies(example, titles):
    assert [limit.title for limit in verdicts.locus_limits(example, TRAIT)] == titles


def test_loci_are_grouped_by_the_genes_of_their_sets_and_not_chained():
    loci = [
        locus(trait="first", names="ABC"),
        locus(trait="second", names="BAD"),
        locus(trait="third", names="EFD"),
        locus(trait="outside its set", names="GAB", set_size=1),
        locus(trait="no signal", adjusted_p=None),
        *[locus(trait="one trait twice", names="XYZ")] * 2,
    ]
    groups = shared_groups(loci)
    traits = [[each.trait for each in group.loci] for group in groups]
    assert traits == [["first", "second"], ["second", "third"]]
    assert [dict(group.genes) for group in groups] == [{"A": 0.45, "B": 0.45}, {"D": 0.06}]
