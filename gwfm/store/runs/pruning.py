"""Removing the work that a run's current results no longer rest on."""

import re
from collections.abc import Iterable

from gwfm.store.runs.folder import OWN_STORE, RunFolder

_KEY = re.compile(r"(?<![0-9a-z])[0-9a-f]{20}(?![0-9a-z])")


def remove_unused(folder: RunFolder, names_in_use: Iterable[str], store: str | None) -> None:
    """A piece of work is named by keys, and stays if they all occur in `names_in_use`.

    `store` is the genotype store that the user gave, if any.
    """
    in_use = {key for name in names_in_use for key in _KEY.findall(name)}
    if store is not None and not store.rstrip("/").endswith(f"/{OWN_STORE}"):
        folder.work.remove(OWN_STORE)
    for shelf in (folder.work / name for name in folder.work.names() if "." not in name):
        for name in shelf.names():
            if not in_use.issuperset(_KEY.findall(name)):
                shelf.remove(name)
