import re

import gwfm
from tests.reporting.browser.reading import card_of, column

# The printable width of A4, in CSS pixels.
PAPER = {"width": 710, "height": 1000}
# It runs after the page's own listener, and so sees what goes to the printer.
WATCH = """() => addEventListener("beforeprint", () => {
  window.printed = [...document.querySelectorAll("#loci details[open]")].map((card) => [
    card.querySelector(".caption code").textContent,
    [...card.querySelectorAll("td.gene")].map((cell) => cell.textContent),
  ]);
})"""


def as_printed(page):
    page.set_viewport_size(PAPER)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    return page


def test_every_locus_is_printed_with_its_whole_set_and_the_page_is_left_as_it_was(visit, described):
    page, genes = visit(described), gwfm.RunResult(str(described)).genes.query("in_set")
    card = card_of(page, "first")
    card.get_by_role("searchbox").fill("Top2")
    n_open = page.locator("details[open]").count()
    page.evaluate(WATCH)
    pdf = page.pdf(format="A4")
    assert dict(page.evaluate("printed")) == genes.groupby("locus")["gene"].agg(list).to_dict()
    assert len(re.findall(rb"/Type /Page\b", pdf)) > genes["locus"].nunique()
    assert page.locator("details[open]").count() == n_open
    assert column(card, "Gene") == ["Top2"]


def test_paper_has_every_figure_row_and_column_and_no_button(visit, described, graphed):
    page, graph = as_printed(visit(described)), as_printed(visit(graphed))
    assert page.locator("#loci img:visible").count() == len(gwfm.RunResult(str(described)).loci)
    n_variants = len((graphed / "associations.tsv").read_text().splitlines()) - 1
    assert len(column(graph.locator("#variants"), "p")) == n_variants
    for each in (page, graph):
        assert each.locator(":not(th) > button:visible, textarea:visible").count() == 0
        assert each.locator("img").count() == each.locator("img:visible").count()
        for shown in each.locator("table:visible, img").all():
            box = shown.bounding_box()
            assert box["x"] + box["width"] <= PAPER["width"] + 1
