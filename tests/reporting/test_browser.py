import io
from dataclasses import replace
from typing import get_args
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy.ndimage import gaussian_filter

import gwfm
from gwfm.reporting.figures.marks import Marker
from gwfm.reporting.figures.printing import as_figure, printed_bytes
from gwfm.reporting.figures.sheet import Sheet
from gwfm.reporting.figures.svg import svg_bytes
from gwfm.reporting.source import open_source
from gwfm.store.results import Results
from gwfm.store.run_folder import RunFolder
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


def svg_against_png(browser, sheet):
    """The largest difference in any colour, out of 255, once a blur has hidden mere rounding."""
    dpi = 192
    printed = Image.open(io.BytesIO(printed_bytes(sheet, "png", dpi)))
    with browser.new_context(offline=True, device_scale_factor=dpi / 96) as context:
        page = context.new_page()
        page.set_content(f'<body style="margin: 0">{svg_bytes(sheet, dpi).decode()}')
        shown = Image.open(io.BytesIO(page.locator("svg").screenshot()))
    assert shown.size == pytest.approx(printed.size, abs=2)
    one, two = (
        np.asarray(image.crop((0, 0, *printed.size)).convert("RGB"), np.float32)[:-2]
        for image in (shown, printed)
    )
    return np.abs(gaussian_filter(one - two, (4, 4, 0))).max()


@pytest.mark.parametrize("name", ["finished", "graphed"])
def test_svg_and_png_show_the_same_figures(browser, name, request):
    folder = RunFolder(str(request.getfixturevalue(name)))
    for drawing in open_source(folder, folder.record()).drawings:
        sheet = drawing.draw()
        written = ElementTree.fromstring(svg_bytes(sheet, 150)).findall("{*}text")
        printed = as_figure(sheet).findobj(Text)
        assert [text.text or "" for text in written] == [text.get_text() for text in printed]
        # Each renderer rounds the widths of small letters in its own way, which adds up in a line.
        sheet.texts.clear()
        assert svg_against_png(browser, sheet) < 40, drawing.title


def test_svg_and_png_agree_on_every_kind_of_mark(browser):
    rng, sheet = np.random.default_rng(1), Sheet(4)
    for x, marker in enumerate(get_args(Marker), 1):
        sheet.points(x, 0.6, "black", 45, marker)
        sheet.points(x + rng.normal(0, 0.12, 900), rng.normal(2, 0.2, 900), "blue", 4, marker)
    sheet.boxes((8, 0.2, [9, 10], [1, 0.5]), "green")
    sheet.line([8, 9, 10], [2, 0.3, 2], "red", 6)
    sheet.segments((1, 3, 7, 3), "black", 6, dashes=(4, 3))
    sheet.badge(9, 3, "badge", "white", "black")
    for x, align in ((1, "left"), (4, "center"), (7, "right")):
        sheet.text(x, 3.5, "Wig", 30, align=align, bold=x == 1, italic=x == 4)
    sheet.text(10.6, 2, "Upright", 30, align="center", upright=True)
    assert svg_against_png(browser, sheet) < 40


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
