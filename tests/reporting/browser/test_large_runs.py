from dataclasses import replace

import gwfm
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import Results
from tests.reporting.browser.reading import DECODE_ALL


def test_a_run_of_a_hundred_traits_leaves_no_plot_out(copy, visit):
    results = Results(RunFolder(str(copy)))
    index = results.index()
    noise = index.traits[-1]
    more = [replace(noise, row={**noise.row, "trait": f"noise{number}"}) for number in range(97)]
    results.write_index(replace(index, traits=index.traits + more))
    (copy / "work" / "checksums.json").unlink()
    gwfm.merge(copy, copy)
    page = visit(copy)
    assert page.evaluate(DECODE_ALL) == 100 + len(index.loci) + 1
    assert page.locator("#left-out").count() == 0


def test_a_thousand_traits_fit_with_every_answer_and_set(copy, visit):
    results = Results(RunFolder(str(copy)))
    index = results.index()
    trait, locus = index.traits[0], index.loci[0]
    (stored,) = results.read_loci([locus])
    traits, loci = [], []
    for name in (f"trait{number}" for number in range(1000)):
        traits.append(replace(trait, row={**trait.row, "trait": name}))
        loci.append(replace(locus, id=f"{name}:1", key=name, trait=name))
        row = {**stored["locus"], "trait": name, "locus": f"{name}:1"}
        results.write_locus(name, {**stored, "locus": row})
    results.write_index(replace(index, traits=traits, loci=loci))
    (copy / "work" / "checksums.json").unlink()
    gwfm.report(copy, max_figures=3)
    assert (copy / "report.html").stat().st_size < 25_000_000
    page = visit(copy)
    assert page.locator(".verdict").count() == 1000
    assert "1,998 of 2,001 figures" in page.inner_text("#left-out")
    status = page.locator("#genes").get_by_role("status")
    listed = int(status.inner_text().removeprefix("10 of ").replace(",", ""))
    assert listed >= 1000 * stored["locus"]["set_size"]
    unlisted = 1000 * stored["locus"]["n_genes"] - listed
    assert not unlisted or f"{unlisted:,} low-ranking genes" in page.inner_text("#left-out")
    assert "499,500 pairs of loci that overlap" in page.inner_text("#shared")
    assert "Only the 500 pairs of the strongest loci" in page.inner_text("#shared")
