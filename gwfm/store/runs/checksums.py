"""Finding the damaged and the missing files of a run."""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gwfm.errors import InputError, some
from gwfm.store.folder import PARTIAL_SUFFIX, digest, filesystem, is_remote, local_path
from gwfm.store.runs.folder import CHECKSUMS, REPORT, WORK, RunFolder

_STORE = re.compile(r".*\.zarr(?=/)")
_KIND_OR_SUFFIX = re.compile(r"^[a-z_-]*[g-z][a-z_]*\d*-|\.\w+$")
_REMEDY = "Repeat the command that made the folder, which redoes only what is lost."


def seal(folder: RunFolder, command: str, outputs: Iterable[str]) -> None:
    """Record a checksum of each result and each piece of work."""
    files = _checksums(folder, [WORK, *outputs])
    folder.write_json(CHECKSUMS, {"command": command, "bucket": _bucket(folder), "files": files})


def seal_page(folder: RunFolder) -> None:
    """After the page alone was made again."""
    if (sealed := folder.checksums()) and sealed.get("bucket") == _bucket(folder):
        sealed["files"] |= _checksums(folder, [REPORT])
        folder.write_json(CHECKSUMS, sealed)


def remove_damaged(folder: RunFolder, outputs: Iterable[str]) -> tuple[list[str], bool]:
    """Remove damaged work, so that it is done again. Gives its names, and whether all is well.

    Tables stay until they are replaced. Files of a killed run have no checksum but their format's.
    """
    expected, found = _expected(folder), _checksums(folder, [WORK, *outputs])
    damaged = sorted(
        name
        for name in {*expected, *found}
        if (found.get(name) != expected[name] if name in expected else not _opens(folder, name))
    )
    for store in {match[0] for name in damaged if (match := _STORE.match(name))}:
        folder.remove(store)
    # One task may write several files, and only one of them says that it is done.
    tasks = {_task_of(name) for name in damaged if "/" in name}
    for name in found:
        if _task_of(name) in tasks:
            folder.remove(name)
    return damaged, bool(expected) and not damaged


def require_undamaged(folder: RunFolder, ignoring_tables: bool = False) -> None:
    """For commands that read a run but cannot redo its work. Users may remove whole folders."""
    if folder.record()["state"] not in ("complete", "incomplete"):
        return
    expected = {
        name: checksum
        for name, checksum in _expected(folder).items()
        if name != REPORT and ("/" in name or not ignoring_tables)
    }
    found = _checksums(folder, {name.split("/")[0] for name in expected})
    occupied = {_task_of(name)[0] for name in found} - {""}
    damaged = [
        name
        for name, checksum in expected.items()
        if found.get(name) != checksum and (name in found or _task_of(name)[0] in occupied)
    ]
    if damaged:
        raise InputError(
            f"{folder.url} has damaged, edited or missing files: {some(damaged)}. {_REMEDY}"
        )


@contextmanager
def naming_lost_files() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or error} is missing. {_REMEDY}") from error


def _bucket(folder: RunFolder) -> str | None:
    """Object storage gives its own checksums, which hold only until the objects are copied."""
    return folder.url if is_remote(folder.url) else None


def _expected(folder: RunFolder) -> dict[str, str]:
    """Names that lead out of the folder are not ours, and must never be removed."""
    sealed = folder.checksums()
    files = sealed.get("files", {}) if sealed.get("bucket") == _bucket(folder) else {}
    return {n: c for n, c in files.items() if not n.startswith("/") and ".." not in n.split("/")}


def _checksums(folder: RunFolder, tops: Iterable[str]) -> dict[str, str]:
    system, root = filesystem(folder.url)
    checksums = {}
    for top in sorted(set(tops).intersection(folder.names())):
        for path, info in system.find(f"{root}/{top}", detail=True).items():
            name = path[len(root) + 1 :]
            if name != CHECKSUMS and not name.endswith(PARTIAL_SUFFIX):
                if is_remote(folder.url):
                    checksums[name] = f"{info['size']} {info.get('ETag') or info.get('crc32c')}"
                else:
                    checksums[name] = digest(Path(path))
    return checksums


def _task_of(name: str) -> tuple[str, str]:
    parent, _, own = name.rpartition("/")
    return parent, _KIND_OR_SUFFIX.sub("", own)


def _opens(folder: RunFolder, name: str) -> bool:
    """An object appears whole or not at all, even in a power cut."""
    if is_remote(folder.url):
        return True
    path = local_path(folder.locate(name))
    try:
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as arrays:
                return arrays.testzip() is None
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".parquet":
            pq.ParquetFile(path).read()
    except zipfile.BadZipFile, pa.ArrowException, ValueError, OSError:
        return False
    return True
