"""A run in the background of this machine, which outlives the terminal."""

import subprocess
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import psutil

from gwfm.cluster.job import JobState, Launch, log_folder
from gwfm.cluster.shell import launch_lines, python_environment
from gwfm.store.runs.processes import Process

# A process's start time moves with the clock, so it is compared loosely.
_START_TOLERANCE_SECONDS = 2
_SECONDS_TO_END = 5


@dataclass(frozen=True)
class BackgroundJob:
    process: Process
    started: float
    log: str

    def __str__(self) -> str:
        return str(self.process)

    def state(self) -> JobState:
        """From another machine it looks ended, and only the run's heartbeat says otherwise."""
        return JobState("ended" if self._find() is None else "running")

    def cancel(self) -> None:
        if (process := self._find()) is None:
            return
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            psutil.wait_procs([process], timeout=_SECONDS_TO_END)
            process.kill()

    def _find(self) -> psutil.Process | None:
        """The job's process, and never a later one that was given its id."""
        if self.process.is_here and not self.process.has_ended():
            with suppress(psutil.NoSuchProcess):
                found = psutil.Process(self.process.pid)
                if abs(found.create_time() - self.started) < _START_TOLERANCE_SECONDS:
                    return found
        return None


def background_script(launch: Launch) -> str:
    return f"#!/bin/sh\n{launch_lines(launch)}"


def start_in_background(launch: Launch) -> BackgroundJob:
    logs = log_folder(launch.out)
    logs.mkdir(parents=True, exist_ok=True)
    log = logs / f"driver-{datetime.now():%Y%m%d-%H%M%S}.log"
    # From a file, a script can be longer than an argument or a pipe holds.
    with log.open("ab") as output, tempfile.TemporaryFile() as script:
        script.write(background_script(launch).encode())
        script.seek(0)
        child = subprocess.Popen(
            ["/bin/sh"],
            stdin=script,
            stdout=output,
            stderr=output,
            env=python_environment(),
            start_new_session=True,
        )
    job = BackgroundJob(Process.here(child.pid), psutil.Process(child.pid).create_time(), str(log))
    # A caller that lives on, such as a notebook, would otherwise be left with a zombie.
    threading.Thread(target=child.wait, daemon=True).start()
    return job
