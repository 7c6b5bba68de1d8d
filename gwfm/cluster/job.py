"""What `gwfm submit` needs of a place to run in."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from gwfm.store.folder import Folder, is_remote, local_path


@dataclass(frozen=True)
class JobState:
    """`trouble` says what keeps it from running as it should, or what ended it."""

    phase: Literal["queued", "running", "ended"]
    trouble: str | None = None


@dataclass(frozen=True)
class Launch:
    """`config` is TOML with every setting of `gwfm COMMAND`."""

    command: str
    config: str
    out: str


class Job(Protocol):
    """A submitted run, as whatever manages it sees it. Its `str` names it for the user."""

    @property
    def log(self) -> str:
        """Where its output is: a file, or the command that shows it."""

    def state(self) -> JobState: ...

    def cancel(self) -> None:
        """End it and its workers, if any are left."""


def job_name(out: str) -> str:
    """The same for the same folder, and valid in Slurm and in Kubernetes."""
    readable = re.sub(r"[^a-z0-9]+", "-", out.rsplit("/", 1)[-1].lower())[:16].strip("-")
    digest = hashlib.sha256(out.encode(errors="replace")).hexdigest()[:8]
    return "-".join(filter(None, ("gwfm", readable, digest)))


def log_folder(out: str) -> Path:
    """Where jobs write their output. They append to it, which object storage cannot do."""
    if is_remote(out):
        return Path.cwd() / f"{job_name(out)}-logs"
    return local_path(Folder(out).locate("logs"))
