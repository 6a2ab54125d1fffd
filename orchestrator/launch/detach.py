"""`swarm run --detach`: a run in a session of its own, which no terminal and no logout can hang up on."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import TextIO

from orchestrator.journal.events import Measured
from orchestrator.journal.store import read_events, read_state
from orchestrator.project import Project
from orchestrator.terminal import say

OUTPUT = "run.txt"  # in the logs' folder


def detach(project: Project, options: Sequence[str]) -> int:
    """Stays until the branch has been tested, so that a mistake in the set-up is seen. Returns the exit status."""
    with project.locked():
        before = read_state(project.journal).events
    with (project.logs / OUTPUT).open("ab") as output, (project.logs / OUTPUT).open(errors="replace") as echo:
        echo.seek(0, os.SEEK_END)
        command = [sys.executable, "-P", "-m", "orchestrator.commands", "run", *options]
        run = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
        try:
            while run.poll() is None and not any(read_events(project.journal, before, (Measured,))):
                _echo(echo)
                time.sleep(0.2)
        except KeyboardInterrupt:  # nobody would expect it to go on spending
            run.terminate()
            run.wait()
        _echo(echo)
    if run.returncode is not None:
        return run.returncode
    say(f"Detached, as pid {run.pid}. It writes to {project.logs.name}/{OUTPUT}. See `swarm watch` and `swarm stop`.")
    return 0


def _echo(output: TextIO) -> None:
    if text := output.read():
        say(text.removesuffix("\n"))
