"""What a reader sees on a page, and what it should agree with."""

from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import Results

DECODE_ALL = """async () => {
  for (const image of document.images) { image.loading = "eager"; await image.decode(); }
  return document.images.length;
}"""


def column(table, title):
    index = table.locator("th").all_text_contents().index(title)
    return table.locator(f"tbody td:nth-child({index + 1})").all_text_contents()


def card_of(page, trait):
    """The trait's first locus, opened."""
    card = page.locator("#loci details", has=page.locator(f"summary b:text-is('{trait}')")).first
    if card.get_attribute("open") is None:
        card.locator("summary b").click()
    card.locator("tbody tr").first.wait_for()
    return card


def stored_loci(folder):
    """Each locus with every digit, by its key."""
    results = Results(RunFolder(str(folder)))
    entries = results.index().loci
    return dict(zip((entry.key for entry in entries), results.read_loci(entries), strict=True))


def stored_locus(folder, trait):
    return next(each for each in stored_loci(folder).values() if each["locus"]["trait"] == trait)
