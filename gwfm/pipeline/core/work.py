"""Stored work, named for everything that it depends on.

A changed input gives a new name, so resuming is only a matter of doing what is missing.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gwfm.io.remote import fingerprint
from gwfm.store.folder import Folder, digest_of, filesystem
from gwfm.version import __version__

if TYPE_CHECKING:
    from gwfm.pipeline.core.stages import Stages

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Item:
    """A file that one task writes, whole or not at all."""

    folder: Folder
    name: str

    @classmethod
    def named(cls, folder: Folder, kind: str, *depends_on: Any) -> Item:
        return cls(folder, f"{kind}-{content_key(*depends_on)}.npz")

    @classmethod
    def holding(cls, folder: Folder, kind: str, **arrays: NDArray[Any]) -> Item:
        item = cls.named(folder, kind, list(arrays), *arrays.values())
        if not item.exists():
            item.write(**arrays)
        return item

    @property
    def key(self) -> str:
        return self.name.rsplit("-", 1)[1].partition(".")[0]

    def beside(self, kind: str) -> Item:
        """A second file from the same task, for readers that need only one of the two."""
        return Item(self.folder, f"{kind}-{self.key}.npz")

    def exists(self) -> bool:
        return self.folder.exists(self.name)

    def read(self) -> Arrays:
        return self.folder.read_arrays(self.name)

    def write(self, **arrays: Any) -> None:
        self.folder.write_arrays(self.name, **arrays)


def missing[Piece](
    pieces: Iterable[Piece], items: Callable[[Piece], Iterable[Item]]
) -> list[Piece]:
    """The pieces of work that lack any of their items. Each folder is listed once."""
    names = cache(lambda folder: set(folder.names()))
    return [p for p in pieces if any(item.name not in names(item.folder) for item in items(p))]


def run_missing(
    stages: Stages,
    name: str,
    tasks: Sequence[tuple[Item, Callable[[], None]]],
    share_cores: bool = False,
) -> None:
    stages.items_in_use += [item.name for item, _ in tasks]
    undone = [task for _, task in missing(tasks, lambda pair: pair[:1])]
    stages.run(name, undone, share_cores=share_cores)


def content_key(*parts: Any) -> str:
    """A digest of arrays, bytes and JSON values."""
    digest = hashlib.sha256(__version__.encode())
    for part in parts:
        if isinstance(part, np.ndarray):
            content = f"{part.dtype}{part.shape}".encode() + part.tobytes()
        else:
            content = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        digest.update(len(content).to_bytes(8) + content)
    return digest.hexdigest()[:20]


def file_key(url: str) -> str:
    """A digest of a file's content, which stays the same wherever the file is copied."""
    # A local file's fingerprint has this digest, and is remembered from when the inputs were read.
    if known := fingerprint(url).get("xxh3"):
        return str(known)
    system, path = filesystem(url)
    with system.open(path, "rb") as handle:
        return digest_of(handle)
