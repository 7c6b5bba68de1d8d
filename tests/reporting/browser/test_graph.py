import json
import shutil

import pandas as pd

import gwfm
from tests.reporting.browser.reading import DECODE_ALL, column
from tests.reporting.names import HOSTILE_GENE, HOSTILE_TRAIT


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


def test_the_methods_name_the_transform_and_can_be_copied(visit, graphed, tmp_path):
    page = visit(graphed)
    page.get_by_role("button", name="Copy for a paper").click()
    assert "rank-normal transform" in page.evaluate("navigator.clipboard.readText()")
    out = shutil.copytree(graphed, tmp_path / "graph")
    record = json.loads((out / "run.json").read_text())
    record["settings"]["transform"] = "none"
    (out / "run.json").write_text(json.dumps(record))
    gwfm.report(out, max_figures=0)
    assert "were not transformed" in visit(out).inner_text("#methods-text")


def test_the_genes_have_their_descriptions_and_synonyms(visit, graphed, tmp_path):
    out = shutil.copytree(graphed, tmp_path / "graph")
    genes = pd.read_csv(out / "genes.tsv", sep="\t")
    assert list(genes.columns[-2:]) == ["description", "synonyms"]
    genes = genes.iloc[[0] * 20].assign(
        description="kinase", synonyms=[f"a{n}x" for n in range(20)]
    )
    genes.to_csv(out / "genes.tsv", sep="\t", index=False)
    (out / "work" / "checksums.json").unlink()
    gwfm.report(out, max_figures=0)
    table = visit(out).locator("#genes")
    table.get_by_role("searchbox").fill("a3x, A17X")
    assert column(table, "Description") == ["kinaseAlso a3x", "kinaseAlso a17x"]
