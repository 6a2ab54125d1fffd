"""Reads how often the kernel has held this sandbox to its limits. Only a container has these counts."""

from __future__ import annotations

import os
from contextlib import suppress

# The files of cgroups version 2, and then of version 1.
_COUNTS = {
    "memory": ("oom_kill", "memory.events", "memory/memory.oom_control"),
    "processes": ("max", "pids.events", "pids/pids.events"),
}


def times_hit(limit: str) -> int:
    key, *files = _COUNTS[limit]
    for name in files if os.environ.get("SWARM_ISOLATED") else ():
        with suppress(OSError), open(f"/sys/fs/cgroup/{name}") as file:
            return sum(int(line.split()[1]) for line in file if line.startswith(f"{key} "))
    return 0


def hits() -> dict[str, int]:
    return {limit: times_hit(limit) for limit in _COUNTS}


def size_of(folder: str | os.PathLike[str]) -> int:
    """On the disk. Links are never followed."""
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                size += 512 * os.lstat(os.path.join(parent, name)).st_blocks
    return size
