"""Slurm's commands and job scripts, and the job that drives a submitted run."""

import math
import os
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gwfm.cluster.job import JobState, Launch, job_name, log_folder
from gwfm.cluster.shell import launch_lines
from gwfm.config.cluster import SlurmSettings, size_in_bytes
from gwfm.errors import GwfmError, InputError

_TIMEOUT_SECONDS = 120
_DRIVER_CORES = 1


@dataclass(frozen=True)
class SlurmJob:
    id: str
    name: str
    log: str

    def __str__(self) -> str:
        return f"Slurm job {self.id}"

    def state(self) -> JobState:
        state = job_states(self.name).get(self.id)
        if state in (None, "COMPLETING"):
            return JobState("ended")
        return JobState("queued" if state in ("PENDING", "CONFIGURING") else "running")

    def cancel(self) -> None:
        # A driver that was killed cannot have cancelled its workers.
        ours = [*job_states(self.name).keys() & {self.id}, *job_states(workers_name(self.name))]
        if ours:
            _call(["scancel", "--quiet", *ours])


def workers_name(driver_name: str) -> str:
    return f"{driver_name}-worker"


def driver_script(launch: Launch, settings: SlurmSettings) -> str:
    """The driver reads the inputs, holds the scheduler and submits the workers' jobs."""
    log = log_pattern(log_folder(launch.out), "driver")
    name, memory = job_name(launch.out), settings.driver_memory
    return job_script(settings, name, log, _DRIVER_CORES, memory) + launch_lines(launch)


def submit_driver(launch: Launch, settings: SlurmSettings) -> SlurmJob:
    logs = log_folder(launch.out)
    script = driver_script(launch, settings)
    logs.mkdir(parents=True, exist_ok=True)
    job_id = sbatch(script)
    return SlurmJob(job_id, job_name(launch.out), str(logs / f"driver-{job_id}.log"))


def log_pattern(logs: Path, role: str) -> str:
    if "\\" in str(logs):
        raise InputError(f"Slurm cannot write to {logs}, which has a backslash. Rename it.")
    return f"{str(logs).replace('%', '%%')}/{role}-%j.log"


def job_script(settings: SlurmSettings, name: str, log: str, cores: int, memory: str) -> str:
    """All of a script but its command. Only `setup` is taken as shell code."""
    values = {
        "job-name": name,
        "output": log,
        "nodes": 1,
        "ntasks": 1,
        "cpus-per-task": cores,
        "mem": f"{math.ceil(size_in_bytes(memory) / 2**20)}M",
        "time": settings.walltime,
        "partition": settings.partition,
        "account": settings.account,
    }
    options = [f"--{key}={value}" for key, value in values.items() if value is not None]
    directives = map(_directive, [*options, *settings.options])
    return "".join(f"{line}\n" for line in ("#!/bin/bash -e", *directives, *settings.setup))


def sbatch(script: str, environment: Mapping[str, str] | None = None) -> str:
    """The new job's id. Credentials and keys reach the job as its environment."""
    answer = _call(["sbatch", "--parsable", "--export=ALL"], script, environment)
    return answer.strip().rsplit("\n", 1)[-1].split(";")[0]


def job_states(name: str) -> dict[str, str]:
    """Of the user's unfinished jobs with this name, by id."""
    filters = [f"--user={os.getuid()}", f"--name={name}"]
    lines = _call(["squeue", "--noheader", "--all", "--format=%i %T", *filters]).splitlines()
    return dict(map(str.split, lines))


def _directive(option: str) -> str:
    if not option.isprintable():
        raise InputError(f"Slurm cannot be given {option!r}, which has a line break or the like.")
    # sbatch unquotes as a shell does, but takes a backslash as an escape inside quotes too.
    return "#SBATCH " + shlex.quote(option).replace("\\", "\\\\")


def _call(command: list[str], text: str = "", environment: Mapping[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            command,
            input=text,
            env=environment,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
    except FileNotFoundError as error:
        raise GwfmError(
            f"{command[0]} is not on PATH. Use a machine that can submit to Slurm."
        ) from error
    except subprocess.CalledProcessError as error:
        reason = " ".join(error.stderr.split())
        raise GwfmError(f"Slurm refused: {reason}. Check [cluster.slurm].") from error
    except subprocess.TimeoutExpired as error:
        raise GwfmError(f"Slurm did not answer {command[0]}. Try again later.") from error
    return done.stdout
