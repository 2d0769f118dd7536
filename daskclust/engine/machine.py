"""How much memory this process may use. `distributed` knows too, but importing it would slow every run on threads."""

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")
# The hard and soft limits of cgroups version 1, and then of version 2. These are the ones that Dask's workers heed.
LIMIT_FILES = (
    "memory/memory.limit_in_bytes",
    "memory/memory.soft_limit_in_bytes",
    "memory.max",
    "memory.high",
    "memory.low",
)


@cache
def memory_limit() -> int:
    """The least of the machine's memory, a container's limits and the process's own."""
    limits = [psutil.virtual_memory().total, *cgroup_limits(CGROUPS)]
    if sys.platform != "win32":
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_RSS)[1])
    return min(limit for limit in limits if limit > 0)


def cgroup_limits(folder: Path) -> list[int]:
    limits = []
    for name in LIMIT_FILES:
        with suppress(OSError, ValueError):  # No such file, or it says "max".
            limits.append(int((folder / name).read_text()))
    return limits
