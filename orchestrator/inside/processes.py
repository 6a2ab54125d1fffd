"""Ends whatever an agent or a test left running."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress

from test_harness.usage import cpu_seconds

_PR_SET_CHILD_SUBREAPER = 36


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


def adopt_orphans() -> bool:
    """Become the parent of each descendant that loses its own, so that no daemon gets away. Only Linux can."""
    if sys.platform != "linux":
        return False
    import ctypes  # slow to import, and the other programs do without it

    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def end_descendants() -> None:
    """After `adopt_orphans`, that is all that this process started. It takes one system call when nothing is left."""
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                if not (strays := descendants()):
                    return
                for pid in strays:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)


def descendants() -> list[int]:
    """Empty without /proc."""
    children: dict[str, list[int]] = {}
    for pid in _processes() if os.path.isdir("/proc/self") else ():
        if len(status := _status(pid)) > 1:
            children.setdefault(status[1], []).append(pid)
    found = [os.getpid()]
    for pid in found:
        found += children.pop(str(pid), ())
    return found[1:]


def total_cpu_seconds() -> float:
    """Of this process, and of all that it has started."""
    return sum(os.times()[:4]) + cpu_seconds(descendants())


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
