"""What goes on around the agent: the smoke check before it, and the look-out for its first edit and its memory."""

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
    """Looks ever less often, so the time is right to within a second or a tenth."""
    began = time.monotonic()
    with suppress(Refused, Failed, OSError):
        while True:
            time.sleep(max(1, (time.monotonic() - began) / 10))
            if has_changes() or git("rev-list", "-1", "--no-merges", "HEAD", "--not", "--remotes"):
                call("edited")
                return


def has_changes() -> bool:
    return bool(git("status", "--porcelain", "--", ":(exclude)current_tasks"))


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
