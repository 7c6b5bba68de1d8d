import csv
import io

from gwfm.io.text.tsv import read_tsv
from tests.reporting.browser.reading import card_of, column, stored_locus
from tests.reporting.names import FORMULA, HOSTILE_GENE


def taken(page, table):
    """The name of the download, and its text, which is also what is copied."""
    with page.expect_download() as download:
        table.get_by_role("button", name="Download").click()
    table.get_by_role("button", name="Copy").click()
    text = download.value.path().read_text("utf-8")
    assert page.evaluate("navigator.clipboard.readText()") == text
    return download.value.suggested_filename, text


def test_a_set_is_shown_alone_and_taken_with_ids_and_every_digit(visit, described):
    page, stored = visit(described), stored_locus(described, "first")
    card, size = card_of(page, "first"), stored["locus"]["set_size"]
    assert 1 < size < stored["locus"]["n_genes"]
    card.get_by_label(f"Only the set of {size} genes").check()
    assert column(card, "Gene") == stored["genes"]["gene"][:size]
    name, text = taken(page, card)
    assert name == stored["locus"]["locus"].replace(":", "_") + "-set.tsv"
    rows = list(csv.DictReader(io.StringIO(text), delimiter="\t"))
    assert [row["gene_id"] for row in rows] == stored["genes"]["gene_id"][:size]
    assert [float(row["probability"]) for row in rows] == stored["genes"]["probability"][:size]


def test_what_is_taken_reads_as_genes_tsv_and_runs_no_formula(visit, described):
    page = visit(described)
    table = page.locator("#genes")
    _, text = taken(page, table)
    ours, written = (
        read_tsv(content)
        .drop(columns="probability")
        .sort_values(["locus", "rank"], ignore_index=True)
        for content in (text.encode(), (described / "genes.tsv").read_bytes())
    )
    assert ours.equals(written)
    cells = {cell for row in csv.reader(io.StringIO(text), delimiter="\t") for cell in row}
    assert {f"'{FORMULA}", "'@sum", HOSTILE_GENE} <= cells
    assert [cell for cell in cells if cell.startswith(tuple("=+@-"))] == ["-"]
    table.get_by_role("searchbox").fill("Top2, @sum")
    assert set(column(table, "Description")) == {FORMULA, HOSTILE_GENE}
    assert page.locator("td b").count() == 0
