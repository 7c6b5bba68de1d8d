"""Copies of individual data are no more readable than the files that they came from."""

import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gwfm.store.folder import is_remote, local_path


def restrict(url: str, sources: Iterable[str]) -> None:
    """Take from a file, or a folder and its content, the access of all who cannot read a source.

    A folder is made if need be. Closed before anything is in it, it guards what comes later.
    """
    if is_remote(url):
        return
    folder = local_path(url)
    if not folder.is_file():
        folder.mkdir(parents=True, exist_ok=True)
    group, barred = folder.stat().st_gid, 0
    for source in sources:
        with suppress(OSError):
            barred |= 0 if is_remote(source) else _barred(local_path(source), group)
    for path in (folder, *folder.rglob("*")) if barred else ():
        # Some disks have no modes, and only its owner can change a file's.
        with suppress(OSError):
            if not path.is_symlink() and (mode := path.stat().st_mode) & barred:
                path.chmod(stat.S_IMODE(mode) & ~barred)


def _barred(source: Path, group: int) -> int:
    """The mode bits of those who cannot read it. Its own folders can keep them out too."""
    source, barred = source.resolve(), 0
    for path in (source, *source.parents):
        status = path.stat()
        others, members = (
            (stat.S_IROTH, stat.S_IRGRP) if path == source else (stat.S_IXOTH, stat.S_IXGRP)
        )
        if not status.st_mode & others:
            barred |= stat.S_IRWXO
        if not status.st_mode & (members if status.st_gid == group else others):
            barred |= stat.S_IRWXG
    return barred
