import base64
import re

import pytest

import gwfm
from gwfm.reporting import wording
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import Results
from tests.reporting.browser.reading import DECODE_ALL, card_of, column, stored_loci
from tests.reporting.names import HOSTILE_GENE, HOSTILE_TRAIT


def figure_text(card):
    return base64.b64decode(card.locator("img").get_attribute("src").partition(",")[2]).decode()


def test_the_page_opens_with_the_answer_and_every_figure_decodes(visit, finished):
    page = visit(finished)
    assert page.inner_text("h1") == "3 loci for 2 of 3 traits"
    loci = gwfm.RunResult(str(finished)).loci.sort_values("adjusted_p")
    assert column(page.locator("#answer"), "Trait") == list(loci["trait"])
    assert column(page.locator("#answer"), "Genes in 95% set") == list(loci["set_size"].map(str))
    assert page.evaluate(DECODE_ALL) == 3 + 3 + 1
    assert page.locator("#left-out, .alert").count() == 0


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
    assert {text.partition("chr ")[0] for text in column(table, "Locus")} == {
        "height",
        HOSTILE_TRAIT,
    }
    assert HOSTILE_TRAIT in page.locator("summary b").all_text_contents()
    assert page.locator("img:not([src^='data:']), td b, [onerror]").count() == 0
    assert page.locator("script").count() == 2


def test_sorting_by_probability_starts_with_the_highest(visit, finished, graphed):
    def percentages(table):
        return [float(text.strip("<>%")) for text in column(table, "Probability")]

    page = visit(finished)
    for table in (
        page.locator("#genes"),
        card_of(page, "height"),
        visit(graphed).locator("#variants"),
    ):
        heading = table.get_by_role("button", name="Probability")
        heading.click()
        highest = percentages(table)
        assert highest == sorted(highest, reverse=True)
        heading.click()
        assert percentages(table)[0] < highest[0]


def test_one_gene_shows_one_probability(visit, copy):
    """The first is 19.5% to three digits, and the others are exact halves."""
    results, chances = Results(RunFolder(str(copy))), {0.19496: "19%", 0.125: "13%", 0.0625: "6.3%"}
    for key, result in stored_loci(copy).items():
        result["genes"]["probability"][:3] = chances
        result["genes"]["in_set"][:3], result["locus"]["set_size"] = [True] * 3, 3
        results.write_locus(key, result)
    (copy / "work" / "checksums.json").unlink()
    gwfm.report(copy, max_figures=2)
    page, expected = visit(copy), list(chances.values())
    card = page.locator("#loci details").first
    assert column(card, "Probability")[:3] == expected
    assert [text.split()[-1] for text in card.locator(".chip").all_inner_texts()] == expected
    assert re.findall(r"\(([\d.]+%)\)", card.locator(".verdict").inner_text()) == expected
    assert re.findall(r">#[123], ([^<]*)<", figure_text(card)) == expected
    assert card.locator("tbody tr").first.inner_text().count("%") == 1


def test_a_trait_with_no_locus_shows_its_best_peak_against_the_threshold(visit, finished):
    results = Results(RunFolder(str(finished)))
    trait = results.index().traits[-1]
    scan = results.read_overview(trait.key)
    best = scan["neg_log10_p"].argmax()
    p = wording.p_value(10 ** -float(scan["neg_log10_p"][best]))
    threshold = wording.p_value(trait.row["threshold"])
    page = visit(finished)
    table = page.locator("#traits .listing")
    assert (column(table, "Best p")[-1], column(table, "Threshold")[-1]) == (p, threshold)
    table.get_by_role("link", name="noise").click()
    card = page.locator("details[open]:target")
    sentence = f"at {scan['position'][best]:,} bp, has p = {p} in the scan, and the threshold is"
    assert f"{sentence} {threshold}" in card.inner_text()
    assert f">p = {p}<" in figure_text(card)


@pytest.fixture
def crowded(copy):
    """Long names and a caution, as in a cis run."""
    results = Results(RunFolder(str(copy)))
    for key, result in stored_loci(copy).items():
        result["genes"]["gene"][0], result["locus"]["notes"] = "ENSG00000100376.7", "look again"
        results.write_locus(key, result)
    (copy / "work" / "checksums.json").unlink()
    gwfm.report(copy, max_figures=0)
    return copy


@pytest.mark.parametrize("name", ["finished", "described", "crowded"])
def test_a_phone_shows_rank_probability_and_set_size(visit, name, request):
    page = visit(request.getfixturevalue(name))
    page.set_viewport_size({"width": 375, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    wanted = {
        "#answer": ["Genes to test first", "Genes in 95% set"],
        "#loci details[open]": ["Rank", "Probability", "In set"],
        "#genes": ["Rank", "Probability", "In set"],
    }
    for place, titles in wanted.items():
        frame = page.locator(f"{place} .scroll:has(table)").first
        edge = frame.bounding_box()
        for title in titles:
            box = frame.locator("th", has_text=title).bounding_box()
            assert box["x"] + box["width"] <= edge["x"] + edge["width"] + 1, (place, title)
    assert re.fullmatch(r"yes, set of \d+", column(page.locator("#genes"), "In set")[0])


def test_a_crowded_table_does_not_break_a_short_traits_name_in_print(visit, crowded):
    page = visit(crowded)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 500, "height": 800})
    lines = """(cell) => {
      const range = document.createRange();
      range.selectNodeContents(cell);
      return range.getClientRects().length;
    }"""
    names = page.locator("#answer td.name")
    names.evaluate_all("(cells) => cells.forEach((cell) => (cell.textContent = 'bolting_days'))")
    assert names.first.evaluate(lines) == 1
