"""Lowers a sandbox's CPU priority, where no cgroup does that."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

POLL_SECONDS = 1


def lower(niceness: int) -> None:
    """For this process, which leads a session of its own, and all that it starts."""
    niceness = os.nice(niceness)
    with suppress(OSError), open("/proc/sys/kernel/sched_autogroup_enabled") as file:
        if file.read().strip() == "1" and niceness > 0:
            threading.Thread(target=_keep_sessions_low, args=(niceness,), daemon=True).start()


def _keep_sessions_low(niceness: int) -> None:
    """With autogroups, Linux shares the CPU between sessions first, and each new session starts at nice 0.

    It takes ten changes a second from unprivileged users, so one that it refuses is left to the next round.
    """
    while True:
        for pid in _tree(str(os.getpid())):
            with suppress(OSError), open(f"/proc/{pid}/autogroup", "r+b", buffering=0) as file:
                if file.read().endswith(b" nice 0\n"):
                    file.write(b"%d" % niceness)
        time.sleep(POLL_SECONDS)


def _tree(root: str) -> Iterator[str]:
    pids = [root]
    while pids:
        yield (pid := pids.pop())
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                with open(f"/proc/{pid}/task/{thread}/children") as file:
                    pids += file.read().split()
