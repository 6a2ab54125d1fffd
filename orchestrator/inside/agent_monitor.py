"""What goes on around the agent: the smoke check before it, and the look-out for its edits and its memory."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress

from orchestrator.inside.door import Refused, call
from orchestrator.inside.workspace import Failed, git, own_file, read, write

SMOKE_SECONDS = 120
SMOKE_REPORT_BYTES = 600  # which the briefing leaves free
SLOWEST_POLL = 30  # seconds
MAX_PATHS = 200  # that are told at a time

_BROKEN = """
## The project is broken

The smoke check (`$SWARM_SMOKE`) fails in this workspace. Mend that before anything else.

"""


def smoke(command: str) -> str:
    """Adds a failure to the prompt, which the agent has yet to read, and returns it. What it starts stays up."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            ["sh", "-c", command], stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
        with suppress(Refused):
            call("busy", seconds=SMOKE_SECONDS)
        try:
            if process.wait(SMOKE_SECONDS) == 0:
                return ""
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output.write(b"\nIt did not end within %d s." % SMOKE_SECONDS)
        output.seek(max(0, output.seek(0, os.SEEK_END) - (SMOKE_REPORT_BYTES - len(_BROKEN))))
        report = _BROKEN + output.read(SMOKE_REPORT_BYTES - len(_BROKEN)).decode(errors="ignore")
    with open(own_file("prompt"), "a", encoding="utf-8") as prompt:
        prompt.write(report)
    return report


def report_first_edit() -> None:
    """And each file that is edited later. Looks ever less often, so a time is right to within a second or a tenth."""
    began, told = time.monotonic(), set[str]()
    with suppress(Refused, OSError):
        while True:
            time.sleep(min(SLOWEST_POLL, max(1, (time.monotonic() - began) / 10)))
            with suppress(Failed):  # the agent is in the middle of something
                if new := _edited_paths() - told:
                    call("edited", paths=sorted(new)[:MAX_PATHS])
                    told |= new


def _edited_paths() -> set[str]:
    """The session's own: a pull brings no first parents, and what an unfinished merge brings is left out."""
    outside_locks = ("--", ":(exclude)current_tasks")
    own = ("--first-parent", "--no-merges", "--format=", "HEAD", "--not", "--remotes")
    paths = git("log", "--name-only", "-z", *own, *outside_locks).split("\0")
    if not os.path.exists(".git/MERGE_HEAD"):
        status = git("status", "--porcelain=v2", "--no-renames", "-z", *outside_locks).split("\0")
        paths += [entry.split(" ", 8 if entry[0] == "1" else 1)[-1] for entry in status if entry[:1] in ("1", "?")]
    return set(filter(None, paths))


def keep_peak_memory() -> None:
    """For `swarm doctor`: the most that all of the sandbox's processes have held at once, apart from files."""
    peak = 0
    while True:
        pages = 0
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, ValueError):
                _, resident, shared, *_ = map(int, read(f"/proc/{name}/statm").split())
                pages += resident - shared
        if pages > peak:
            peak = pages
            write(own_file("peak.new"), str(peak * os.sysconf("SC_PAGE_SIZE")))
            os.replace(own_file("peak.new"), own_file("peak"))
        time.sleep(0.1)
