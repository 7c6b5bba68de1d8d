"""`gwfm cancel`: stop a run, keeping the work that it has finished."""

import os
import time
from dataclasses import replace

from gwfm.cluster.submission import Submission
from gwfm.config.base import resolve_location
from gwfm.errors import GwfmError
from gwfm.pipeline.jobs.status import Status, is_beating, status
from gwfm.store.runs import claims
from gwfm.store.runs.claims import Claim, claims_on
from gwfm.store.runs.folder import RunFolder

_POLL_SECONDS = 0.2


def cancel(run: str | os.PathLike[str]) -> Status:
    """Stop the run in a folder and its job, and return its status.

    The request goes through the folder, so it reaches a run on any machine, submitted or not.
    """
    folder = RunFolder(resolve_location(run))
    was_alive = status(run).alive
    for claim in _live_claims(folder):
        claim.ask_to_stop("cancelled")
    _await_release(folder)
    if (submission := Submission.load(folder)) is not None:
        # Even a job that has ended may have left workers or Kubernetes objects behind.
        submission.job.cancel()
        if was_alive:
            replace(submission, cancelled=True).save(folder)
        _await_release(folder)
    found = status(run)
    if found.alive:
        raise GwfmError(f"The run in {folder.url} has not stopped. End {found.job} yourself.")
    return found


def _live_claims(folder: RunFolder) -> list[Claim]:
    return [claim for claim, beat in claims_on(folder).items() if is_beating(beat)]


def _await_release(folder: RunFolder) -> None:
    deadline = time.monotonic() + claims.LAPSE_SECONDS
    while _live_claims(folder) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
