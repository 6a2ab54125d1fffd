"""What processes have used of the machine, which tells a busy loop from a wait, and both from an overloaded machine."""

import os
from collections.abc import Iterable
from contextlib import suppress


def cpu_seconds(pids: Iterable[int]) -> float:
    """With that of the children that they have waited for. Nothing is counted without /proc."""
    ticks = 0
    for pid in pids:
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            ticks += sum(map(int, file.read().rpartition(b")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def describe_usage(cpu: float) -> str:
    """A system without /proc, such as macOS, gives only the load."""
    load = f"load {os.getloadavg()[0]:.1f} on {os.cpu_count() or 1} cores"
    return f"{cpu:.1f}s of CPU time, {load}" if os.path.isdir("/proc/self") else load
