import shutil

import pytest
from playwright.sync_api import expect

import gwfm
from gwfm.reporting import findings, wording
from tests.reporting.browser.reading import card_of, column, stored_locus


def search(table, text):
    table.get_by_role("searchbox").fill(text)
    return set(column(table, "Gene")), table.locator(".remarks").inner_text()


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

    table.get_by_label("Trait").select_option("height")
    table.get_by_role("searchbox").fill(f"g{panel.own}")
    assert column(table, "Gene") == [f"G{panel.own}"]
    assert column(table, "In set")[0].startswith("yes")
    table.get_by_role("searchbox").fill("no such gene")
    expect(table.get_by_role("status")).to_have_text("Nothing matches")


def test_a_list_finds_each_gene_by_name_id_synonym_or_description(visit, described):
    table = visit(described).locator("#genes")
    for text in (
        "Top, @sum",
        "top @SUM",
        "Top\r\n@sum\r\n",
        "Top\t@sum",
        "Top;@sum",
        '"Top", "@sum"',
    ):
        assert search(table, text) == ({"Top", "@sum"}, ""), text
    top = stored_locus(described, "first")
    assert search(table, top["genes"]["gene_id"][0]) == ({"Top"}, "")
    assert set(column(table, "Description")) == {
        "MADS boxAlso FLC, AGL25, PIP1;3, FLOWERING LOCUS C"
    }
    assert f"first{wording.place(top['locus'])}".replace("chromosome", "chr") in column(
        table, "Locus"
    )
    for synonym in ("flc", "AGL25", "PIP1;3", "Flowering locus C"):
        assert search(table, synonym) == ({"Top"}, f"Found by a synonym: {synonym} (Top).")
    genes, remarks = search(table, "mads box")
    assert genes == {"Top"} and "partial matches" in remarks


def test_only_what_is_known_is_said_of_an_absent_gene(visit, described):
    page = visit(described)
    genes, remarks = search(page.locator("#genes"), "Top, Distant, Tyr")
    assert genes == {"Top"}
    assert "In the annotation, but not among the genes of any locus: Distant (Far)." in remarks
    assert "so its place is not known: Tyr." in remarks
    assert "search by id" not in remarks
    assert search(card_of(page, "apart"), "Top") == (
        set(),
        "On this page, but outside this selection: Top.",
    )


def test_an_annotation_with_only_ids_says_so(visit, finished):
    genes, remarks = search(visit(finished).locator("#genes"), "FLC")
    assert not genes
    assert "its place is not known: FLC." in remarks and "search by id" in remarks


@pytest.mark.parametrize(
    ("lacking", "phrase"),
    [("annotations", "It may lie elsewhere"), ("room", "in no locus's set; genes.tsv may rank it")],
)
def test_a_page_that_lacks_genes_claims_less(
    visit, described, tmp_path, monkeypatch, lacking, phrase
):
    out = shutil.copytree(described, tmp_path / "run")
    if lacking == "room":
        monkeypatch.setattr(findings, "MOST_GENE_ROWS", 1)
    else:
        shutil.rmtree(out / "work" / lacking)
        (out / "work" / "checksums.json").unlink()
    gwfm.report(out, max_figures=0)
    table = visit(out).locator("#genes")
    assert phrase in search(table, "Far")[1]
    search(table, "")
    table.get_by_label("Only the sets").check()
    in_sets = gwfm.RunResult(str(out)).genes["in_set"].sum()
    expect(table.get_by_role("button", name="Copy")).to_have_text(f"Copy {in_sets} rows")
