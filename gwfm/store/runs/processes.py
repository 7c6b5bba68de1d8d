"""Naming a process so that another, here or on another machine, can ask whether it has ended."""

import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Process:
    """`machine` tells apart hosts and containers that share a name but not their process ids."""

    host: str
    machine: str
    pid: int

    @classmethod
    def here(cls, pid: int | None = None) -> Process:
        return cls(socket.gethostname(), _machine(), pid or os.getpid())

    @property
    def is_here(self) -> bool:
        return self == Process.here(self.pid)

    def has_ended(self) -> bool:
        """False also where that cannot be known, as on another machine."""
        if not self.is_here:
            return False
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    def __str__(self) -> str:
        return f"process {self.pid} on {self.host}"


@cache
def _machine() -> str:
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return ""
