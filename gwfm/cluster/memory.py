"""The memory that this process may use."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil

# A container's limits, under each version of cgroups. A file without a limit can hold "max".
_CGROUP_LIMITS = ("memory/memory.limit_in_bytes", "memory.max", "memory.high")


def memory_limit() -> int:
    """In bytes. `distributed.system` has the same, but takes a third of a second to load."""
    limits = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        # Slurm can pass a job's memory on as this limit.
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_RSS)[1])
        for name in _CGROUP_LIMITS:
            with suppress(OSError, ValueError):
                limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limit for limit in limits if limit > 0)
