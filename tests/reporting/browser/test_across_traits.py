from itertools import combinations

import gwfm
from tests.reporting.browser.reading import column


def test_overlapping_loci_are_listed_and_only_one_variant_colocalises(visit, described):
    loci = gwfm.RunResult(str(described)).loci.itertuples()
    overlapping = {
        frozenset([a.trait, b.trait])
        for a, b in combinations(loci, 2)
        if a.chrom == b.chrom and a.start <= b.end and b.start <= a.end
    }
    table = visit(described).locator("#shared")
    pairs = list(
        map(frozenset, zip(column(table, "Trait"), column(table, "Other trait"), strict=True))
    )
    assert set(pairs) == overlapping and len(pairs) == 3
    assert pairs[0] == {"first", "twin"}
    assert column(table, "Verdict") == ["Probably one variant", *["Probably different"] * 2]
    assert column(table, "Likely genes of both")[0].startswith("Top")
    assert all(text.startswith("chr 1, ") for text in column(table, "Overlap"))
