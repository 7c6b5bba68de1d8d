"""A folder on disk or in object storage, whose files appear whole or not at all."""

import errno
import glob
import io
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import xxhash
from fsspec.implementations.local import LocalFileSystem
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from gwfm.errors import GwfmError
from gwfm.store.object_storage import FRESH_LISTINGS, ObjectStorage

PARTIAL_SUFFIX = ".partial"
_FILES_AT_ONCE = 256
_DISK = LocalFileSystem()
_PARTIAL_NAME = re.compile(rf"\.[0-9a-f]{{32}}{re.escape(PARTIAL_SUFFIX)}")
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_remote(url: str) -> bool:
    return "://" in url and not url.startswith("file://")


def filesystem(url: str) -> tuple[Any, str]:
    """The fsspec filesystem of a URL, and the path in it. Credentials come from the environment."""
    if not is_remote(url):
        # This is called for every file, and pathlib is much slower.
        return _DISK, os.path.abspath(url.removeprefix("file://"))  # noqa: PTH100
    return ObjectStorage(url), url.split("://", 1)[1].rstrip("/")


def local_path(url: str) -> Path:
    """The absolute path of a location that is not remote."""
    return Path(filesystem(url)[1])


def digest(path: Path) -> str:
    """A quick checksum of a local file, against accidents."""
    with path.open("rb") as handle:
        return digest_of(handle)


def digest_of(handle: IO[bytes]) -> str:
    checksum = xxhash.xxh3_64()
    while piece := handle.read(1 << 20):
        checksum.update(piece)
    return checksum.hexdigest()


@dataclass(frozen=True)
class Folder:
    """Holds only its URL, so it can go into a task."""

    url: str

    def __truediv__(self, name: str) -> Folder:
        return Folder(self.locate(name))

    def locate(self, name: str) -> str:
        return f"{self.url.rstrip('/')}/{name}" if name else self.url

    def exists(self, name: str = "") -> bool:
        system, path = filesystem(self.locate(name))
        return bool(system.exists(path))

    def is_file(self) -> bool:
        system, path = filesystem(self.url)
        return bool(system.isfile(path))

    def names(self) -> list[str]:
        """What lies directly in the folder, less unfinished writes; empty if it is absent."""
        system, path = filesystem(self.url)
        try:
            entries = system.ls(path, detail=False)
        except FileNotFoundError, NotADirectoryError:
            return []
        names = (entry.rstrip("/").rsplit("/", 1)[-1] for entry in entries)
        return sorted(name for name in names if not name.endswith(PARTIAL_SUFFIX))

    def remove(self, name: str = "") -> None:
        system, path = filesystem(self.locate(name))
        # In object storage `rm` would take some names for patterns, and remove other objects.
        if not (is_remote(self.url) and glob.has_magic(path)):
            with suppress(FileNotFoundError):
                system.rm(path, recursive=True)
        # It also ignores the objects that a bulk request was refused, which `rm_file` does not.
        for found in system.find(path) if is_remote(self.url) else ():
            with suppress(FileNotFoundError):
                system.rm_file(found)

    def remove_unfinished(self, subfolders: Iterable[str]) -> None:
        """Remove what killed writers left here and anywhere under `subfolders`.

        Object storage has nothing of the kind: an unfinished upload is no object.
        """
        if is_remote(self.url):
            return
        root, pattern = local_path(self.url), f".*{PARTIAL_SUFFIX}"
        for path in chain(root.glob(pattern), *((root / s).rglob(pattern) for s in subfolders)):
            if _PARTIAL_NAME.fullmatch(path.name):
                path.unlink(missing_ok=True)

    @property
    def zarr_location(self) -> dict[str, Any]:
        """How zarr is told of this folder. Use zarr inside `explaining`."""
        if is_remote(self.url):
            return {"store": self.url, "storage_options": FRESH_LISTINGS}
        return {"store": local_path(self.url)}

    def explaining(self, action: str) -> AbstractContextManager[None]:
        """Failures of the storage become messages. It is being "read" or "written"."""
        if is_remote(self.url):
            return ObjectStorage(self.url).explaining(action)
        return _explaining_full_disk(self.url)

    def read_bytes(self, name: str) -> bytes:
        system, path = filesystem(self.locate(name))
        return bytes(system.cat_file(path))

    @contextmanager
    def writer(self, name: str) -> Iterator[IO[bytes]]:
        """A binary file that is published only if the block ends without an error."""
        system, path = filesystem(self.locate(name))
        if is_remote(self.url):
            # A matrix or a table can be gigabytes, so it waits on disk and not in memory.
            with tempfile.NamedTemporaryFile(prefix="gwfm-") as spool:
                with Path(spool.name).open("wb") as handle:
                    yield handle
                system.put_file(spool.name, path)
        else:
            with _replacing(Path(path)) as handle:
                yield handle

    def write_bytes(self, name: str, content: bytes) -> None:
        system, path = filesystem(self.locate(name))
        if is_remote(self.url):
            system.pipe_file(path, bytes(content))
        else:
            with _replacing(Path(path)) as handle:
                handle.write(content)

    def read_json(self, name: str) -> Any:
        return json.loads(self.read_bytes(name))

    def read_all_json(self, names: Sequence[str]) -> Iterator[Any]:
        """Files of `write_numbers`, in order. Object storage is asked for many at once."""
        system, path = filesystem(self.url)
        for start in range(0, len(names), _FILES_AT_ONCE):
            paths = [f"{path}/{name}" for name in names[start : start + _FILES_AT_ONCE]]
            whole = [None] * len(paths)
            for content in system.cat_ranges(paths, whole, whole):
                if isinstance(content, Exception):
                    raise content
                yield from_json(content)

    def write_json(self, name: str, content: Any, indent: int | None = None) -> None:
        self.write_bytes(name, json.dumps(content, indent=indent).encode())

    def write_numbers(self, name: str, content: Any) -> None:
        """As `write_json`, and far quicker on long lists, but with no paths that are not UTF-8."""
        self.write_bytes(name, to_json(content, inf_nan_mode="constants"))

    def read_arrays(self, name: str) -> dict[str, NDArray[Any]]:
        system, path = filesystem(self.locate(name))
        source = io.BytesIO(system.cat_file(path)) if is_remote(self.url) else path
        with np.load(source, allow_pickle=False) as arrays:
            return dict(arrays)

    def write_arrays(self, name: str, **arrays: Any) -> None:
        with self.writer(name) as handle:
            np.savez(handle, **arrays)


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    # The leading dot keeps Parquet readers from taking a leftover for data.
    partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        handle = _create(partial)
    except OSError as error:
        raise GwfmError(
            f"{target.parent} cannot be written to: {error.strerror}. Choose another folder."
        ) from error
    try:
        with _explaining_full_disk(target):
            with handle:
                # A file that was closed to others stays so.
                with suppress(OSError):
                    shutil.copymode(target, partial)
                yield handle
            partial.replace(target)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


@contextmanager
def _explaining_full_disk(target: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _FULL:
            raise
        raise GwfmError(
            f"{target} cannot be written: {error.strerror}. Make room and repeat the command: "
            "finished work is kept."
        ) from error


def _create(path: Path) -> IO[bytes]:
    """The folder nearly always exists, and asking first is slow on a network disk."""
    try:
        return path.open("wb")
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("wb")
