"""Reads the cgroup limits that bind this process and its children, as in a container or a systemd slice."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.sandbox.load import Pool


def limited_pools(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> dict[str, Pool]:
    """One for each limit. A group without one has no such file, or `max` in it."""
    pools = {}
    for line in membership.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        for controller in _READERS.keys() & controllers.split(","):
            for folder in _upwards(Path(group.lstrip("/"))):
                for read in _READERS[controller]:
                    with suppress(OSError, ValueError, KeyError):
                        if pool := read(root, folder):
                            pools[f"{read.__name__}:{folder}"] = pool
    return pools


def _upwards(group: Path) -> Iterator[Path]:
    """In a container, the mount may begin at its own group, so that only the last of these exists."""
    yield group
    yield from group.parents


def _cpu(root: Path, group: Path) -> Pool:
    quota, period = map(int, (root / group / "cpu.max").read_text().split())
    return Pool(quota / period, _table(root / group / "cpu.stat")["usage_usec"] / 1e6)


def _memory(root: Path, group: Path) -> Pool:
    limit, used = (_number(root / group / f"memory.{name}") for name in ("max", "current"))
    return Pool(free_memory=limit - used + _table(root / group / "memory.stat")["inactive_file"])


def _cpu_v1(root: Path, group: Path) -> Pool | None:
    quota, period = (_number(root / "cpu" / group / f"cpu.cfs_{name}_us") for name in ("quota", "period"))
    if quota < 0:
        return None
    usage = root / "cpuacct" / group / "cpuacct.usage"  # a hierarchy of its own need not have the group
    return Pool(quota / period, _number(usage) / 1e9 if usage.exists() else 0)


def _memory_v1(root: Path, group: Path) -> Pool:
    folder = root / "memory" / group
    limit, used = (_number(folder / f"memory.{name}_in_bytes") for name in ("limit", "usage"))
    return Pool(free_memory=limit - used + _table(folder / "memory.stat")["total_inactive_file"])


def _number(file: Path) -> int:
    return int(file.read_text())


def _table(file: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, file.read_text().splitlines())}


_READERS: dict[str, tuple[Callable[[Path, Path], Pool | None], ...]] = {
    "": (_cpu, _memory),  # version 2 names no controller
    "cpu": (_cpu_v1,),
    "memory": (_memory_v1,),
}
