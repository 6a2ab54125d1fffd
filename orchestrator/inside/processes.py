"""Ends whatever an agent or a test left running."""

from __future__ import annotations

import os
import signal
from contextlib import suppress


def end_leftover_processes() -> None:
    """Everything but this program's own ancestors. Only where the sandbox has a process table to itself."""
    if not os.environ.get("SWARM_ISOLATED"):
        return
    ancestors, pid = {1}, os.getpid()
    while pid > 1:
        ancestors.add(pid)
        pid = int(_status(pid)[1])
    while strays := [pid for pid in _processes() if pid not in ancestors and _status(pid)[0] != "Z"]:
        for pid in strays:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def _processes() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            os.kill(int(name), 0)  # not another user's, such as a shell that an administrator opened
            found.append(int(name))
    return found


def _status(pid: int) -> list[str]:
    """State, parent, and so on. A process that has gone reads as a zombie."""
    with suppress(OSError), open(f"/proc/{pid}/stat", errors="replace") as file:
        return file.read().rpartition(")")[2].split() or ["Z"]
    return ["Z"]
