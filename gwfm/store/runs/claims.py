"""The lock on a run's folder, and the heartbeat that says how the run is doing.

A run announces its claim and then looks for others, so of two that race at least one sees the
other and steps back. That needs only listings that are up to date: unlike flock or a conditional
write, it works alike on local disks, NFS, Lustre, S3 and GCS. A claim lapses when its process is
known to have ended, or when its heartbeat stops.
"""

import logging
import random
import time
import uuid
from dataclasses import asdict, dataclass, field
from typing import Literal

from gwfm.errors import InputError
from gwfm.store.folder import Folder
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.processes import Process

log = logging.getLogger(__name__)

BEAT_SECONDS = 2.0
LAPSE_SECONDS = 30.0
# Clocks differ between machines, so even a claim that looks old is watched for this many beats.
_BEATS_WATCHED = 3
_POLL_SECONDS = 0.2
_BACKOFF_ATTEMPTS = 4
_BEAT = "beat.json"

Stop = Literal["cancelled", "superseded"]
_STOPS: tuple[Stop, ...] = ("superseded", "cancelled")


@dataclass(frozen=True)
class Beat:
    """`stages` has each stage's tasks done and tasks in all."""

    process: Process
    time: float
    stages: dict[str, list[int]] = field(default_factory=dict)

    @property
    def age(self) -> float:
        return max(0.0, time.time() - self.time)


@dataclass(frozen=True)
class Claim:
    folder: Folder

    def beat(self, stages: dict[str, list[int]]) -> None:
        self.folder.write_json(_BEAT, asdict(Beat(Process.here(), time.time(), stages)))

    def last_beat(self) -> Beat | None:
        try:
            content = self.folder.read_json(_BEAT) if _BEAT in self.folder.names() else None
        except FileNotFoundError, ValueError:
            # Released just now, or left empty by a power cut.
            return None
        return content and Beat(Process(**content["process"]), content["time"], content["stages"])

    def ask_to_stop(self, reason: Stop) -> None:
        self.folder.write_bytes(reason, b"")

    def stop_asked(self) -> Stop | None:
        names = self.folder.names()
        return next((reason for reason in _STOPS if reason in names), None)

    def release(self) -> None:
        self.folder.remove()


def claims_on(folder: RunFolder) -> dict[Claim, Beat]:
    """Every claim with its last heartbeat, be its run alive or not."""
    shelf = folder.control / "claims"
    beats = {claim: claim.last_beat() for claim in (Claim(shelf / n) for n in shelf.names())}
    return {claim: beat for claim, beat in beats.items() if beat is not None}


def claim_folder(folder: RunFolder) -> Claim:
    """Become the folder's only user, or raise if a live run has it."""
    while True:
        for other, beat in claims_on(folder).items():
            _outlast(folder, other, beat)
        started = time.monotonic()
        own = Claim(folder.control / "claims" / uuid.uuid4().hex)
        own.beat({})
        if claims_on(folder).keys() <= {own}:
            return own
        own.release()
        # Racers must part by more than an attempt takes, however slow the storage is.
        time.sleep(random.uniform(0, _BACKOFF_ATTEMPTS * (time.monotonic() - started)))


def _outlast(folder: RunFolder, other: Claim, first: Beat) -> None:
    patience = max(LAPSE_SECONDS - first.age, _BEATS_WATCHED * BEAT_SECONDS)
    deadline = time.monotonic() + patience
    if not first.process.is_here:
        log.warning(
            "%s was last used by %s. Waiting up to %.0f s to see if that is alive",
            *(folder.url, first.process, patience),
        )
    while not first.process.has_ended():
        latest = other.last_beat()
        if latest is None:
            return
        if latest != first:
            raise InputError(
                f"--out {folder.url} is in use by another run, {first.process}. Wait for it, "
                "stop it with `gwfm cancel`, or choose another folder."
            )
        if time.monotonic() > deadline:
            # It may be only suspended. If it wakes, this tells it to write nothing more.
            other.ask_to_stop("superseded")
            other.folder.remove(_BEAT)
            return
        time.sleep(_POLL_SECONDS)
    other.release()
