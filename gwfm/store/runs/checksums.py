"""Finding the damaged files of a run on disk. Object storage verifies its own objects."""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gwfm.errors import InputError, some
from gwfm.store.folder import PARTIAL_SUFFIX, digest, is_remote, local_path
from gwfm.store.runs.folder import CHECKSUMS, REPORT, WORK, RunFolder

_STORE = re.compile(r".*\.zarr(?=/)")
_KIND_OR_SUFFIX = re.compile(r"^[a-z_-]*[g-z][a-z_]*-|\.\w+$")


def seal(folder: RunFolder, command: str, outputs: Iterable[str]) -> None:
    """Record a checksum of each result and each piece of work."""
    if not is_remote(folder.url):
        root = local_path(folder.url)
        files = {name: digest(root / name) for name in _files(root, outputs)}
        folder.write_json(CHECKSUMS, {"command": command, "files": files})


def remove_damaged(folder: RunFolder, outputs: Iterable[str]) -> tuple[list[str], bool]:
    """Remove damaged work, so that it is done again. Gives its names, and whether all is well.

    Tables stay until they are replaced. Files of a killed run have no checksum but their format's.
    """
    if is_remote(folder.url):
        return [], True
    root, expected = local_path(folder.url), _expected(folder)
    damaged = [
        name
        for name in sorted({*expected, *_files(root, outputs)})
        if not (_matches(root / name, expected[name]) if name in expected else _opens(root / name))
    ]
    stores = {match[0] for name in damaged if (match := _STORE.match(name))}
    for store in stores:
        folder.remove(store)
    # One task may write several files, and only one of them says that it is done.
    tasks = {_task_of(name) for name in damaged if "/" in name}
    for name in _files(root, outputs) if tasks else ():
        if _task_of(name) in tasks:
            (root / name).unlink()
    return damaged, bool(expected) and not damaged


def require_undamaged(folder: RunFolder, ignoring_tables: bool = False) -> None:
    """For commands that read a run but cannot redo its work. Users may have removed parts."""
    if is_remote(folder.url) or folder.record()["state"] not in ("complete", "incomplete"):
        return
    root = local_path(folder.url)
    damaged = [
        name
        for name, checksum in _expected(folder).items()
        if ("/" in name or not ignoring_tables)
        and (root / name).exists()
        and not _matches(root / name, checksum)
    ]
    if damaged:
        raise InputError(
            f"{folder.url} has damaged or edited files: {some(damaged)}. Repeat the command that "
            "made the folder, which redoes only those."
        )


def _expected(folder: RunFolder) -> dict[str, str]:
    """Names that lead out of the folder are not ours, and must never be removed."""
    files = folder.checksums().get("files", {})
    return {n: c for n, c in files.items() if not n.startswith("/") and ".." not in n.split("/")}


def _files(root: Path, outputs: Iterable[str]) -> Iterator[str]:
    """`gwfm report` rewrites the page, so that is left out."""
    for top in sorted({WORK, *outputs} - {REPORT}):
        for path in (root / top, *(root / top).rglob("*")):
            name = path.relative_to(root).as_posix()
            if path.is_file() and name != CHECKSUMS and not name.endswith(PARTIAL_SUFFIX):
                yield name


def _task_of(name: str) -> tuple[str, str]:
    parent, _, own = name.rpartition("/")
    return parent, _KIND_OR_SUFFIX.sub("", own)


def _matches(path: Path, checksum: str) -> bool:
    return path.is_file() and digest(path) == checksum


def _opens(path: Path) -> bool:
    try:
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as arrays:
                return arrays.testzip() is None
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".parquet":
            pq.ParquetFile(path).read()
    except (zipfile.BadZipFile, pa.ArrowException, ValueError, OSError):
        return False
    return True
