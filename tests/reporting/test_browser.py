from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import gwfm
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import Results
from tests.reporting.names import HOSTILE_GENE, HOSTILE_TRAIT

expect.set_options(timeout=60_000)

DECODE_ALL = """async () => {
  for (const image of document.images) { image.loading = "eager"; await image.decode(); }
  return document.images.length;
}"""


@pytest.fixture(scope="module")
def browser(program, finished, graphed):
    """The runs come first, so that Dask never meets Playwright's event loop."""
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a folder's report. Any request, console message or dialog then fails the test."""
    context, trouble = browser.new_context(offline=True), []

    def visit(folder):
        page, url = context.new_page(), (folder / "report.html").as_uri()
        page.set_default_timeout(300_000)

        def requested(request):
            if request.url != url and not request.url.startswith("data:"):
                trouble.append(request.url)

        page.on("request", requested)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        return page

    yield visit
    context.close()
    assert trouble == []


def column(table, title):
    index = table.locator("th").all_text_contents().index(title)
    return table.locator(f"tbody td:nth-child({index + 1})").all_text_contents()


def test_the_page_opens_with_the_answer_and_every_figure_decodes(visit, finished):
    page = visit(finished)
    assert page.inner_text("h1") == "3 loci for 2 of 3 traits"
    loci = gwfm.RunResult(str(finished)).loci.sort_values("adjusted_p")
    assert column(page.locator("#answer"), "Trait") == list(loci["trait"])
    assert column(page.locator("#answer"), "Genes in 95% set") == list(loci["set_size"].map(str))
    assert page.evaluate(DECODE_ALL) == 3 + 3 + 1
    assert page.locator("#left-out, .alert").count() == 0


def test_the_gene_table_searches_sorts_and_pages(visit, finished, panel):
    genes = gwfm.RunResult(str(finished)).genes
    table = visit(finished).locator("#genes")
    assert column(table, "Gene")[0] in set(genes.nlargest(3, "probability")["gene"])
    expect(table.get_by_role("status")).to_have_text(f"10 of {len(genes)}")

    table.get_by_role("button", name="Rank").click()
    assert column(table, "Rank") == [str(rank) for rank in sorted(genes["rank"])[:10]]
    table.get_by_role("button", name="Rank").click()
    assert column(table, "Rank") == [str(rank) for rank in sorted(genes["rank"])[::-1][:10]]
    table.get_by_role("button", name="Show more").click()
    assert len(column(table, "Gene")) == min(len(genes), 110)

    table.get_by_role("searchbox").fill(f"HEIGHT g{panel.own}")
    assert column(table, "Gene") == [f"G{panel.own}"]
    assert column(table, "In set") == ["yes"]
    table.get_by_role("searchbox").fill("no such gene")
    expect(table.get_by_role("status")).to_have_text("Nothing matches")


def test_a_written_table_sorts_by_value_and_not_by_its_text(visit, finished):
    loci = gwfm.RunResult(str(finished)).loci.sort_values("adjusted_p", ascending=False)
    table = visit(finished).locator("#answer")
    table.get_by_role("button", name="Adjusted p").dblclick()
    assert column(table, "Trait") == list(loci["trait"])


def test_names_that_look_like_html_stay_text(visit, finished):
    page = visit(finished)
    table = page.locator("#genes")
    table.get_by_role("searchbox").fill("</script>")
    assert column(table, "Gene") == [HOSTILE_GENE] * 2
    assert set(column(table, "Trait")) == {"height", HOSTILE_TRAIT}
    assert HOSTILE_TRAIT in page.locator("summary b").all_text_contents()
    assert page.locator("img:not([src^='data:']), td b, [onerror]").count() == 0
    assert page.locator("script").count() == 2


def test_a_link_opens_its_locus_whose_table_marks_genes_in_the_figure(visit, finished, panel):
    page = visit(finished)
    page.locator("#answer").get_by_role("link", name="chr 3").click()
    card = page.locator("details:target")
    expect(card.locator("tbody tr").first).to_be_visible()
    genes = gwfm.RunResult(str(finished)).genes.query("chrom == '3'")
    assert column(card, "Gene") == list(genes["gene"][:10])
    places = {}
    for index in (0, 1, 2):
        card.locator("tbody tr").nth(index).hover()
        places[genes["start"].iloc[index]] = card.locator(".marker").bounding_box()["x"]
    assert pd.Series(places).sort_index().diff().min() > 0
    with page.expect_download() as download:
        card.get_by_role("link", name="Save as SVG").click()
    assert download.value.suggested_filename.startswith("locus-height-3-")
    assert b"<svg" in download.value.path().read_bytes()


def test_the_page_fits_a_phone(visit, finished):
    page = visit(finished)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_graph_shows_its_figure_and_edges(visit, graphed):
    page = visit(graphed)
    selected = pd.read_csv(graphed / "associations.tsv", sep="\t").query("selected")
    assert f"{selected['variant'].nunique()} variant" in page.inner_text("h1")
    assert HOSTILE_TRAIT in page.inner_text("h1")
    assert HOSTILE_GENE in page.inner_text("#answer")
    assert set(column(page.locator("#variants"), "Variant")) >= set(selected["variant"])
    first, second = column(page.locator("#answer"), "Also linked to")
    assert first.endswith("ill")
    assert second.endswith(HOSTILE_TRAIT)
    assert page.evaluate(DECODE_ALL) == 2
    assert (graphed / "graph.png").read_bytes().startswith(b"\x89PNG")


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
