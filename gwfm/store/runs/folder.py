"""A run's folder: results at the top, `run.json` to describe them, and `work/` behind them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gwfm.errors import InputError, some
from gwfm.store.folder import Folder

FORMAT = "gwfm-run"
FORMAT_VERSION = 2
RECORD = "run.json"
LOG = "run.log"
WORK = "work"
REPORT = "report.html"
OWN_STORE = "genotypes.zarr"
CONTROL = ".gwfm"
CHECKSUMS = f"{WORK}/checksums.json"

Record = dict[str, Any]


@dataclass(frozen=True)
class RunFolder(Folder):
    @property
    def work(self) -> Folder:
        return self / WORK

    @property
    def control(self) -> Folder:
        """Who is working in the folder, and the job that was last submitted for it."""
        return self / CONTROL

    def has_record(self) -> bool:
        return self._own_record() is not None

    def record(self) -> Record:
        """The content of run.json, or an error if this is not a run's folder."""
        record = self._own_record()
        if record is None:
            raise InputError(
                f"{self.url} has no {RECORD} written by gwfm. Give the --out folder of a run."
            )
        return record

    def checksums(self) -> Record:
        """The `command` that last finished here and its `files`; empty if that is not known."""
        try:
            content = self.read_json(CHECKSUMS)
        except FileNotFoundError, NotADirectoryError, ValueError:
            return {}
        return content if isinstance(content, dict) else {}

    def write_record(self, record: Record) -> None:
        header = {"format": FORMAT, "format_version": FORMAT_VERSION}
        self.write_json(RECORD, {**header, **record}, indent=2)

    def earlier_record(self, command: str, outputs: Iterable[str]) -> Record | None:
        """The record of an earlier `command` here. Refuses a folder where we would do harm."""
        if self.is_file():
            raise InputError(f"--out {self.url} is a file. Give a folder.")
        record = self._own_record()
        if record is None:
            taken = sorted({RECORD, LOG, WORK, *outputs}.intersection(self.names()))
            # The checksums show whose folder it is if run.json is lost.
            if taken and self.checksums().get("command") != command:
                raise InputError(
                    f"--out {self.url} already holds {some(taken)}, which no gwfm run there "
                    "wrote. Choose another folder, or move them."
                )
        elif record["command"] != command:
            raise InputError(
                f"--out {self.url} holds the results of `gwfm {record['command']}`, which "
                f"`gwfm {command}` would overwrite. Choose another folder."
            )
        return record

    def _own_record(self) -> Record | None:
        try:
            record = self.read_json(RECORD)
        except FileNotFoundError, NotADirectoryError, ValueError:
            return None
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            return None
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{self.url} has format version {record['format_version']}, and this gwfm reads "
                f"up to {FORMAT_VERSION}. Upgrade gwfm."
            )
        return record
