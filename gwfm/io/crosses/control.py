"""R/qtl2's control file, in YAML or JSON, alone or in a zip, and the tables that it names."""

import json
import posixpath
import zipfile
from dataclasses import dataclass, field
from typing import Any

import yaml

from gwfm.errors import InputError, some
from gwfm.io.crosses.cells import Cells, read_cells
from gwfm.io.remote import MEMBER, is_file, open_file
from gwfm.io.text.files import open_text

_ENDINGS = (".yaml", ".yml", ".json")


def find_control(url: str) -> str | None:
    """The file itself, or the one in its zip. None if this is no cross of R/qtl2's."""
    if not url.lower().endswith(".zip"):
        return url if url.lower().endswith(_ENDINGS) else None
    try:
        with open_file(url) as handle, zipfile.ZipFile(handle) as archive:
            names = [name for name in archive.namelist() if "__MACOSX/" not in name]
    except zipfile.BadZipFile:
        return None
    for ending in _ENDINGS:
        found = [name for name in names if name.lower().endswith(ending)]
        if len(found) > 1:
            raise InputError(f"{url} has several control files: {some(found)}. Keep one.")
        if found:
            return f"{url}{MEMBER}{found[0]}"
    return None


@dataclass
class Control:
    """Every value is text, as written. `files` are those read so far, or else their archive."""

    url: str
    entries: dict[str, Any]
    files: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, url: str) -> Control:
        with open_text(url) as stream:
            try:
                if url.lower().endswith(".json"):
                    entries = json.load(stream, parse_int=str, parse_float=str)
                else:
                    # Codes such as N, no and 01 must not become flags or numbers.
                    entries = yaml.load(stream, yaml.BaseLoader)
            except (ValueError, yaml.YAMLError, RecursionError) as error:
                reason = " ".join(str(error).split())
                raise InputError(f"{url} cannot be read: {reason}. Correct it.") from error
        if not isinstance(entries, dict) or "geno" not in entries:
            raise InputError(
                f"{url} has no entry `geno`, so it is no control file of R/qtl2. Give the "
                "genotypes themselves, or write one with qtl2::write_control_file."
            )
        return cls(url, entries, [url.partition(MEMBER)[0]])

    def words(self, key: str, default: tuple[str, ...] = ()) -> list[str]:
        return self.listed(self.entries.get(key) or default, key)

    def listed(self, value: Any, key: str) -> list[str]:
        values = list(value) if isinstance(value, list | tuple) else [value]
        if not all(isinstance(each, str) for each in values):
            raise InputError(f"{self.url}: `{key}` must be a name or a list of names. Correct it.")
        return values

    def section(self, key: str) -> dict[str, Any]:
        """A bare name stands for a file."""
        value = self.entries.get(key) or {}
        return value if isinstance(value, dict) else {"file": value}

    @property
    def missing(self) -> list[str]:
        return [*self.words("na.strings", ("-",)), "NA", ""]

    def tables(self, key: str) -> list[Cells]:
        """An entry's files, with samples, founders or a map's markers in rows."""
        is_transposed = str(self.entries.get(f"{key}_transposed")).lower() in ("true", "yes")
        tables = [self.table(name) for name in self.words(key)]
        return [table.transposed() if is_transposed else table for table in tables]

    def table(self, name: str) -> Cells:
        archive, mark, own = self.url.rpartition(MEMBER)
        path = posixpath.join(posixpath.dirname(own), name.replace("\\", "/"))
        url = archive + mark + (path if "://" in path else posixpath.normpath(path))
        if not is_file(url):
            raise InputError(f"{self.url} names {name}, which is not beside it. Put it there.")
        self.files += [] if archive else [url]
        return read_cells(url, self.words("comment.char", ("#",))[0])
