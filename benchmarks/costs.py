"""What a supervisor, the programs that it starts and this process use of the machine, over a stretch of time."""

import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Cpu:
    """In seconds."""

    wall: float
    event_loop: float
    supervisor: float  # all of its threads
    children: float  # git, and the gate's sandboxes
    agents: float  # this process
    idle: float  # of all the machine's cores

    @classmethod
    def so_far(cls, supervisor: psutil.Process) -> "Cpu":
        loop = next(thread for thread in supervisor.threads() if thread.id == supervisor.pid)
        times, own = supervisor.cpu_times(), psutil.Process().cpu_times()
        return cls(
            time.monotonic(),
            loop.user_time + loop.system_time,
            times.user + times.system,
            times.children_user + times.children_system,
            own.user + own.system + own.children_user + own.children_system,
            psutil.cpu_times().idle,
        )

    @property
    def others(self) -> float:
        """Whatever else the machine ran or waited for."""
        return max(0, (os.cpu_count() or 1) * self.wall - self.idle - self.supervisor - self.children - self.agents)

    def since(self, earlier: "Cpu") -> "Cpu":
        return Cpu(**{name: value - getattr(earlier, name) for name, value in vars(self).items()})


def log_children(log: Path) -> None:
    """From now on, this process notes the CPU time of each child as it reaps it. No profiler sees such short lives."""
    names: dict[int, str] = {}
    start, lines = subprocess.Popen.__init__, log.open("ab", buffering=0)

    def named_start(process: "subprocess.Popen[Any]", command: Sequence[str], *rest: Any, **options: Any) -> None:
        start(process, command, *rest, **options)
        names[process.pid] = _name_of(command)

    def noting_wait(pid: int, options: int) -> tuple[int, int]:
        pid, status, usage = os.wait4(pid, options)
        if name := names.pop(pid, None):
            lines.write(f"{usage.ru_utime + usage.ru_stime} {name}\n".encode())
        return pid, status

    subprocess.Popen.__init__, os.waitpid = named_start, noting_wait  # type: ignore[assignment, method-assign]


def take_children(log: Path) -> dict[str, float]:
    """CPU seconds by program, the highest first, since the log was last taken."""
    seconds: defaultdict[str, float] = defaultdict(float)
    for line in log.read_text().splitlines():
        used, name = line.split(" ", 1)
        seconds[name] += float(used)
    log.write_text("")
    return dict(sorted(seconds.items(), key=lambda entry: -entry[1]))


def _name_of(command: Sequence[str]) -> str:
    if Path(command[0]).name != "git":
        return "the gate's sandbox"
    return next(word for word in command[1:] if not word.startswith("-") and "=" not in word)
