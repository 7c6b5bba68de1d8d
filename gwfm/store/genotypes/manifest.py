"""What makes a folder a genotype store, and how a new import replaces the one before.

Each import writes into a data folder of its own. The manifest names that folder and is written
last, in one step, so a reader sees the old content or the new and never a part.
"""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import xxhash

from gwfm.errors import GwfmError, InputError, some
from gwfm.store.folder import Folder, filesystem, is_remote

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SEXES = "sexes.json"
_GROUP = {"zarr_format": 3, "node_type": "group"}
_OUR_GROUP = {**_GROUP, "attributes": {"gwfm": "genotype store"}}
_DATA_FOLDER = re.compile(r"data-[0-9a-f]{12}")


class Stretch(NamedTuple):
    """One chromosome, or with `chrom` None the unplaced variants, and where its calls start."""

    chrom: str | None
    n_variants: int
    array_row: int
    last_position: int


@dataclass(frozen=True)
class Manifest:
    data_folder: str
    digest: str
    n_samples: int
    dtype: str
    chunk_variants: int
    n_chunks: int
    stretches: list[Stretch]
    part_first_positions: list[int]
    checksums: dict[str, str]
    chromosome_lengths: dict[str, int]
    build: str | None
    counts: dict[str, int]
    sources: dict[str, Any]


def is_store(url: str) -> bool:
    """Whether `gwfm import` made this folder. It need not have finished."""
    try:
        return bool(Folder(url).read_json("zarr.json") == _OUR_GROUP)
    except FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError:
        return False


def damaged(url: str, state: str) -> InputError:
    return InputError(
        f"{url} is {state}, so this genotype store is damaged. "
        "Delete the store and import the genotypes again."
    )


def checksum(content: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(content)


def parse_manifest(url: str, content: bytes) -> Manifest:
    try:
        fields = json.loads(content)
        version = fields.pop("format_version")
        if version != FORMAT_VERSION:
            raise InputError(
                f"{url} is a genotype store of format {version}, and this gwfm reads format "
                f"{FORMAT_VERSION}. Import the genotypes again."
            )
        if fields.pop("checksum") != checksum(json.dumps(fields).encode()):
            raise ValueError("wrong checksum")
        fields["stretches"] = [Stretch(*values) for values in fields["stretches"]]
        return Manifest(**fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(Folder(url).locate(MANIFEST), "corrupt") from error


@contextmanager
def new_data_folder(url: str) -> Iterator[str]:
    """Claim `url` for a store and name a fresh folder in it, which a failure removes."""
    root = Folder(url)
    existed, was_store = root.exists(), is_store(url)
    if not was_store:
        _refuse_if_occupied(root)
        root.write_json("zarr.json", _OUR_GROUP)
    name = f"data-{uuid.uuid4().hex[:12]}"
    try:
        (root / name).write_json("zarr.json", _GROUP)
        yield name
    except BaseException:
        root.remove(name)
        if not was_store and root.names() == ["zarr.json"]:
            root.remove("zarr.json" if existed or is_remote(url) else "")
        raise


def publish(url: str, manifest: Manifest) -> None:
    root = Folder(url)
    if not (root / manifest.data_folder).exists("zarr.json"):
        raise GwfmError(f"{url}: another import replaced this one. Run only one at a time.")
    fields = vars(manifest)
    seal = {"format_version": FORMAT_VERSION, "checksum": checksum(json.dumps(fields).encode())}
    root.write_json(MANIFEST, seal | fields)


def remove_unused_data(url: str) -> None:
    """Clear away earlier imports, and what killed ones left."""
    root = Folder(url)
    names = root.names()
    in_use = root.read_json(MANIFEST)["data_folder"]
    for name in filter(_DATA_FOLDER.fullmatch, names):
        if name != in_use:
            # The store is already whole, and NFS keeps files that a reader has open.
            with suppress(OSError):
                (root / name).remove("zarr.json")
                root.remove(name)


def _refuse_if_occupied(root: Folder) -> None:
    system, path = filesystem(root.url)
    if system.isfile(path):
        raise InputError(f"--out {root.url} is a file. Name a new folder for the store.")
    if names := root.names():
        raise InputError(
            f"--out {root.url} holds files that are not a gwfm genotype store ({some(names)}). "
            "Name a new or empty folder."
        )
