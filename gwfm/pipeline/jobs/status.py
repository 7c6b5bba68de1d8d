"""`gwfm status`: how far a run has come, and whether it is alive."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from gwfm.cluster.submission import Submission
from gwfm.config.base import resolve_location
from gwfm.errors import InputError
from gwfm.store.runs import claims
from gwfm.store.runs.claims import Beat, claims_on
from gwfm.store.runs.folder import LOG, Record, RunFolder
from gwfm.store.runs.results import INDEX, Results

State = Literal["queued", "running", "complete", "incomplete", "failed", "cancelled", "killed"]


@dataclass(frozen=True)
class Status:
    """`stages` has each stage's tasks done and in all. `n_loci` is None until loci are known.

    `killed` is a run that ended without a word; `incomplete` is one that some loci failed in.
    `trouble` is what the job's manager says is wrong, such as a pod that cannot start.
    """

    out: str
    command: str | None
    state: State
    log: str
    job: str | None = None
    heartbeat_age: float | None = None
    error: str | None = None
    stages: dict[str, tuple[int, int]] = field(default_factory=dict)
    n_loci: int | None = None
    loci_done: int = 0
    failed_loci: dict[str, str] = field(default_factory=dict)
    trouble: str | None = None

    @property
    def alive(self) -> bool:
        return self.state in ("queued", "running")


def status(run: str | os.PathLike[str]) -> Status:
    """The state of the run in a folder, read from any machine that can see it. Changes nothing."""
    folder = RunFolder(resolve_location(run))
    submission = Submission.load(folder)
    # In this order, a run that ends meanwhile is not mistaken for one that was killed.
    beat = latest_beat(folder)
    record = _record(folder)
    if beat is not None and is_beating(beat):
        return _running(folder, record, submission, beat)
    if submission is not None and record.get("id") == submission.earlier_id:
        return _not_begun(folder, submission)
    if not record:
        raise InputError(f"{folder.url} holds no run. Give the --out folder of one.")
    if record["state"] == "running" and latest_beat(folder) != beat:
        return status(run)
    found = _from_record(folder, record)
    if record["state"] == "running":
        age, stages = (beat.age, _stages(beat.stages)) if beat else (None, {})
        found = replace(found, state="killed", heartbeat_age=age, stages=stages)
    if submission is None or found.state == "complete" or (job := submission.state()) is None:
        return found
    if job.phase == "ended":
        return replace(found, trouble=job.trouble)
    # The job has an attempt still to make.
    return replace(found, state=job.phase, job=str(submission.job), trouble=job.trouble)


def latest_beat(folder: RunFolder) -> Beat | None:
    return max(claims_on(folder).values(), key=lambda beat: beat.time, default=None)


def is_beating(beat: Beat) -> bool:
    return beat.age < claims.LAPSE_SECONDS and not beat.process.has_ended()


def _running(folder: RunFolder, record: Record, sent: Submission | None, beat: Beat) -> Status:
    if record.get("state") == "running":
        found = _from_record(folder, record)
    else:
        command = record.get("command") or (sent.command if sent else None)
        found = Status(folder.url, command, "running", folder.locate(LOG))
    if sent is not None and (job := sent.state()) is not None and job.phase != "ended":
        found = replace(found, trouble=job.trouble)
    return replace(
        found, job=str(beat.process), heartbeat_age=beat.age, stages=_stages(beat.stages)
    )


def _not_begun(folder: RunFolder, submission: Submission) -> Status:
    """The job has left no record: it has yet to, or it ended before it changed anything."""
    job = submission.job
    found = Status(folder.url, submission.command, "cancelled", job.log, str(job))
    if submission.cancelled:
        return found
    state = job.state()
    found = replace(found, trouble=state.trouble)
    if state.phase != "ended":
        return replace(found, state=state.phase)
    if _record(folder).get("id") != submission.earlier_id:
        return status(folder.url)
    return replace(found, state="failed", error="The job ended before it changed any result.")


def _from_record(folder: RunFolder, record: Record) -> Status:
    found = Status(
        out=folder.url,
        command=record["command"],
        state=record["state"],
        log=folder.locate(LOG),
        error=record.get("error"),
        stages=_stages(record.get("stages", {})),
        failed_loci=record.get("failed_loci", {}),
    )
    results = Results(folder)
    try:
        if not folder.work.exists(INDEX):
            return found
        keys = {locus.key for locus in results.index().loci}
    except FileNotFoundError, InputError:
        # A run that starts afresh has just removed the index.
        return found
    return replace(found, n_loci=len(keys), loci_done=len(keys & results.finished_keys()))


def _record(folder: RunFolder) -> Record:
    return folder.record() if folder.has_record() else {}


def _stages(stored: Mapping[str, list[int]]) -> dict[str, tuple[int, int]]:
    return {name: (done, total) for name, (done, total) in stored.items()}
