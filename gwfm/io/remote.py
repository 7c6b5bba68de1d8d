"""Input files that may be on disk or in object storage."""

import io
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, cast

import xxhash

from gwfm.errors import InputError
from gwfm.store.folder import digest, filesystem, is_remote

MEMBER = "::"
"""Stands between a zip archive and the name of a file in it."""
_LARGEST_MEMBER = 2e9
_SETTLED_SECONDS = 2


@contextmanager
def local_copy(url: str) -> Iterator[Path]:
    """The file itself if it is local, or else a download that lasts as long as the block."""
    file_size(url)
    system, path = filesystem(url)
    if not is_remote(url):
        yield Path(path)
        return
    with tempfile.TemporaryDirectory(prefix="gwfm-") as scratch:
        copy = Path(scratch) / path.rsplit("/", 1)[-1]
        system.get_file(path, str(copy))
        yield copy


def open_file(url: str) -> IO[bytes]:
    """A seekable file, which fetches only what is read."""
    if (member := _member(url)) is not None:
        try:
            with open_file(member[0]) as handle, zipfile.ZipFile(handle) as archive:
                return io.BytesIO(archive.read(member[1]))
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise InputError(
                f"{url} cannot be unpacked: {error}. Unzip it, or copy it again."
            ) from error
    file_size(url)
    system, path = filesystem(url)
    if is_remote(url):
        return cast(IO[bytes], system.open(path, "rb", block_size=1 << 22))
    return Path(path).open("rb")


def _member(url: str) -> tuple[str, zipfile.ZipInfo] | None:
    """The archive and the entry, if the URL is that of a file in a zip."""
    archive, mark, name = url.rpartition(MEMBER)
    if not (mark and archive.lower().endswith(".zip")):
        return None
    with open_file(archive) as handle, zipfile.ZipFile(handle) as opened:
        entry = next((each for each in opened.infolist() if each.filename == name), None)
    if entry is not None and entry.file_size > _LARGEST_MEMBER:
        raise InputError(
            f"{url} unpacks to over {_LARGEST_MEMBER / 1e9:.0f} GB. Unzip the archive."
        )
    return None if entry is None else (archive, entry)


def is_file(url: str) -> bool:
    if _member(url) is not None:
        return True
    system, path = filesystem(url)
    return bool(system.isfile(path))


def file_size(url: str) -> int:
    if (member := _member(url)) is not None:
        return member[1].file_size
    details = _details(url)
    if details["type"] == "directory":
        raise InputError(f"{url} is a folder. Name the file itself.")
    return int(details["size"])


def fingerprint(url: str) -> dict[str, Any]:
    """What changes when a file's content does. A folder stands for all its files."""
    details = _details(url)
    if details["type"] != "directory":
        return _stamp(details)
    system, path = filesystem(url)
    stamps = {
        name.removeprefix(path): _stamp(entry)
        for name, entry in sorted(system.find(path, detail=True).items())
    }
    size = sum(stamp["size"] for stamp in stamps.values())
    return {"size": size, "listing": xxhash.xxh3_64_hexdigest(repr(stamps).encode())}


def _stamp(details: dict[str, Any]) -> dict[str, Any]:
    if etag := details.get("ETag") or details.get("etag"):
        return {"size": details["size"], "etag": etag.strip('"')}
    path = Path(details["name"])
    if "ino" not in details or not path.is_file():
        return {"size": details["size"], "mtime": details.get("mtime")}
    status = path.stat()
    # The change time cannot be set back, but two writes in quick succession can share one.
    is_settled = time.time() - status.st_ctime > _SETTLED_SECONDS
    content = _remembered(path, status.st_ino, status.st_ctime_ns) if is_settled else digest(path)
    return {"size": details["size"], "xxh3": content}


@lru_cache(1024)
def _remembered(path: Path, inode: int, changed: int) -> str:
    return digest(path)


def _details(url: str) -> dict[str, Any]:
    system, path = filesystem(url)
    try:
        return dict(system.info(path))
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{url} does not exist. Check the path.") from error
    except PermissionError as error:
        raise InputError(f"{url} cannot be read: {error}. Check your access to it.") from error
