"""The memory that this process may use."""

import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from dask.system import CPU_COUNT
from distributed.system import memory_limit

# Address space that the threads of a run reserve for stacks, heaps and BLAS. OpenBLAS hangs or
# aborts without it.
_RESERVED_LATER = 600_000_000 + 300_000_000 * CPU_COUNT


def available_memory() -> int:
    """distributed sees only the root cgroup, but Slurm and systemd put limits on nested ones."""
    limits = [memory_limit(), *cgroup_limits(Path("/"))]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        used = psutil.Process().memory_info()
        # `ulimit -v` also counts what libraries have reserved and not touched.
        limits.append(max(address_space - (used.vms - used.rss) - _RESERVED_LATER, 0))
    return min(limits)


def cgroup_limits(root: Path) -> Iterator[int]:
    """Those of this process's group and of each above it, in either version of cgroups."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            group = Path(own.lstrip("/"))
            for each in (group, *group.parents):
                with suppress(OSError, ValueError):
                    yield int((root / "sys/fs/cgroup" / controllers / each / name).read_text())
