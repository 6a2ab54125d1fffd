"""Measures how busy the machine is that sandboxes run on, and how much of that is the gate's own doing."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import inf

import psutil

from orchestrator.rules.workers import Headroom

KERNEL_FILES = ("/proc/stat", "/proc/meminfo")
_TICKS = 100  # a second, in /proc/stat


@dataclass(frozen=True)
class Pool:
    """A machine, or a cgroup with a limit."""

    cores: float = inf
    cpu_seconds: float = 0  # used so far
    free_memory: float = inf


@dataclass(frozen=True)
class ResourceUse:
    """One sandbox's."""

    cpu_seconds: float  # so far
    memory: int


class LoadMeter:
    def __init__(self) -> None:
        self._last: tuple[float, Mapping[str, Pool], Mapping[str, ResourceUse]] | None = None
        self._worker_memory = 0

    def headroom(
        self, pools: Mapping[str, Pool], gate: Mapping[str, ResourceUse], now: float | None = None
    ) -> Headroom | None:
        """Since the last call, in the tightest of the pools, which lie inside one another. Both are by name."""
        now = time.monotonic() if now is None else now
        last, self._last = self._last, (now, pools, gate)
        self._worker_memory = max([self._worker_memory, *(usage.memory for usage in gate.values())])
        if last is None or last[1].keys() != pools.keys():
            return None
        then, pools_then, gate_then = last
        own = sum(
            max(0, use.cpu_seconds - gate_then.get(name, ResourceUse(0, 0)).cpu_seconds) for name, use in gate.items()
        )

        def free_cores(name: str) -> float:
            others = max(0, pools[name].cpu_seconds - pools_then[name].cpu_seconds - own)
            return max(0, pools[name].cores - others / (now - then))

        return Headroom(
            min(pool.cores for pool in pools.values()),
            min(map(free_cores, pools)),
            min(pool.free_memory for pool in pools.values()) + sum(usage.memory for usage in gate.values()),
            self._worker_memory,
        )


def this_machine(cores: Iterable[int] | None = None) -> Pool:
    """With `cores`, only those count."""
    times = dict(enumerate(psutil.cpu_times(percpu=True)))
    chosen = [times[core] for core in cores or times if core in times] or list(times.values())
    busy = sum(t.user + t.nice + t.system + t.irq + t.softirq + t.steal for t in chosen)
    return Pool(len(chosen), busy, psutil.virtual_memory().available)


def other_machine(kernel_files: str) -> Pool:
    """From the text of its `KERNEL_FILES`."""
    rows = {name: values for name, *values in map(str.split, filter(None, kernel_files.splitlines()))}
    user, nice, system, _idle, _iowait, irq, softirq, steal = map(int, rows["cpu"][:8])
    cores = sum(name.startswith("cpu") for name in rows) - 1
    return Pool(cores, (user + nice + system + irq + softirq + steal) / _TICKS, 1024 * int(rows["MemAvailable:"][0]))


def usage_of_tree(pid: int) -> ResourceUse:
    """Of a process and all below it, with the CPU time of those that they have waited for."""
    seconds, memory = 0.0, 0
    with suppress(psutil.Error):
        for process in (root := psutil.Process(pid), *root.children(recursive=True)):
            with suppress(psutil.Error):
                times, held = process.cpu_times(), process.memory_info()
                seconds += times.user + times.system + times.children_user + times.children_system
                memory += held.rss - held.shared
    return ResourceUse(seconds, memory)
