import pytest
from playwright.sync_api import expect

from tests.reporting.browser.reading import card_of, stored_locus


@pytest.mark.parametrize("by", ["mouse", "keyboard"])
def test_a_gene_stays_marked_and_named_in_its_figure(visit, described, by):
    def choose(link):
        link.click() if by == "mouse" else link.press("Enter")

    def assert_marked(name):
        expect(card.locator(".marker")).to_have_text(name)
        expect(card.locator(".marker span")).to_be_in_viewport()
        expect(card.locator("[aria-current] .gene")).to_have_text(name)

    page, genes = visit(described), stored_locus(described, "apart")["genes"]
    card = page.locator("#loci details", has=page.locator("summary b:text-is('apart')"))
    beyond_the_first_rows = genes["gene"][11]
    page.locator("#genes").get_by_role("searchbox").fill(beyond_the_first_rows)
    choose(page.locator("#genes .gene a"))
    assert_marked(beyond_the_first_rows)
    expect(card.locator(".marked")).to_be_focused()
    expect(card.locator(".marked")).to_contain_text("rank 12")
    card.locator("tbody tr").first.hover()
    page.keyboard.press("Tab")
    expect(card.locator(".marker")).to_have_text(beyond_the_first_rows)

    choose(card.locator(".gene a").nth(1))
    assert_marked(genes["gene"][1])
    expect(card.locator("[aria-current] a")).to_be_focused()
    page.reload()
    assert_marked(genes["gene"][1])
    choose(card.get_by_role("button", name="Clear the mark"))
    expect(card.locator(".marker, .marked, [aria-current]")).to_have_count(0)


def test_the_mark_lies_where_the_gene_does(visit, described):
    page, genes = visit(described), stored_locus(described, "first")["genes"]
    page.locator("#answer tr", has_text="first").last.locator(".chip").first.click()
    card, places = card_of(page, "first"), []
    expect(card.locator(".marker")).to_have_text(genes["gene"][0])
    for rank in range(3):
        card.locator(".gene a").nth(rank).click()
        expect(card.locator(".marker")).to_have_text(genes["gene"][rank])
        places.append(card.locator(".marker").bounding_box()["x"])
    scales = [(places[n] - places[0]) / (genes["start"][n] - genes["start"][0]) for n in (1, 2)]
    assert 0 < scales[0] == pytest.approx(scales[1], rel=0.02)
    with page.expect_download() as download:
        card.get_by_role("link", name="Save as SVG").click()
    assert download.value.suggested_filename.startswith("locus-first-1-")
    assert b"<svg" in download.value.path().read_bytes()
