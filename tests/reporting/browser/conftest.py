from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

import gwfm
from tests.panels import Panel
from tests.reporting.names import FORMULA, HOSTILE_GENE

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def described(tmp_path_factory):
    """Genes with ids, descriptions and synonyms, and traits that meet in each possible way.

    `first` and `twin` have one causal variant, `beside` has one nearby, and `apart` one far away.
    """
    folder, panel = tmp_path_factory.mktemp("described"), Panel(5, 500, 600)
    causal = panel.common(100)
    places = {"first": causal, "twin": causal, "beside": panel.common(causal + 3)}
    for name, row in {**places, "apart": panel.common(500)}.items():
        panel.add_trait(name, {row: 0.8})
    notes = {
        causal: ("Top", "MADS box", "symbol=FLC;Alias=AGL25,PIP1%3B3;full_name=FLOWERING LOCUS C"),
        causal + 1: ("Top2", FORMULA, ""),
        causal + 2: ("@sum", HOSTILE_GENE, ""),
        300: ("Far", "", "Alias=Distant"),
    }
    lines = []
    for row, gene in enumerate(panel.genes.itertuples()):
        name, description, others = notes.get(row, (gene.name, "", ""))
        attributes = f"ID=id/{row};Name={name};description={quote(description)};{others}"
        lines.append(f"{gene.chrom}\tx\tgene\t{gene.start}\t{gene.end}\t.\t-\t.\t{attributes}\n")
    (folder / "genes.gff3").write_text("".join(lines))
    files = panel.write(folder) | {"genes": folder / "genes.gff3"}
    gwfm.run(**files, out=folder / "out", associations=False, workers=1)
    return folder / "out"


@pytest.fixture(scope="module")
def browser(program, finished, graphed, described):
    """The runs come first, so that Dask never meets Playwright's event loop."""
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a folder's report. Any request, console message or dialog then fails the test."""
    context, trouble = browser.new_context(offline=True, permissions=["clipboard-read"]), []

    def visit(folder):
        page, url = context.new_page(), (folder / "report.html").as_uri()
        page.set_default_timeout(300_000)

        def requested(request):
            if request.url.partition("#")[0] != url and not request.url.startswith(
                ("data:", "blob:")
            ):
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
