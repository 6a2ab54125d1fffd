"""Runs the gate's commands one after another, so that none meets what the one before it left running."""

from __future__ import annotations

import os
import signal
import tempfile
from contextlib import suppress

from orchestrator.inside.processes import adopt_orphans, descendants, end_descendants
from test_harness.templates import plain_words
from test_harness.usage import cpu_seconds, describe_usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import IO

OUTPUT_KEPT = 4096
LISTING_BYTES = 4 << 20


class TimedOut(Exception):
    """Its text is the command's failure."""


class Commands:
    """A job may have thousands, so each costs one `posix_spawn` and no file of its own."""

    def __init__(self, environment: Mapping[str, str], ends_leftovers: bool = True) -> None:
        variables = {**environment, "PWD": os.getcwd()}
        self._environment = {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}
        self._ends_leftovers = ends_leftovers
        # Otherwise they stay in the sandbox's process group, which is killed if the supervisor goes.
        self._has_groups = ends_leftovers and (not adopt_orphans() or bool(os.environ.get("SWARM_ISOLATED")))
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    @property
    def output(self) -> str:
        """The end of the last command's."""
        return tail(self._output)

    def failure_of(self, command: str, stdout: IO[bytes] | None = None, seconds: float | None = None) -> str | None:
        """Like make, it does without the shell where that would only be a second program to start."""
        for words in filter(None, [plain_words(command), ("/bin/sh", "-c", command)]):
            try:
                status = self.run(words, stdout, seconds)
                return (self.output or f"exit status {status}") if status else None
            except (OSError, ValueError) as error:  # the shell may know the word, or say better what is wrong
                problem = error
        return f"it cannot be started: {problem}"

    def listing(self, command: str) -> dict[str, str]:
        """As a report. Like grep, a command may exit with 1 if it has no complaint to make."""
        with tempfile.TemporaryFile() as printed:
            status = self.run(("/bin/sh", "-c", command), printed)
            if status and (status != 1 or self.output):
                return {"breakdown": self.output or f"exit status {status}"}
            if printed.seek(0, os.SEEK_END) > LISTING_BYTES:
                return {"breakdown": f"It printed more than {LISTING_BYTES >> 20} MB."}
            printed.seek(0)
            return {"listing": printed.read().decode("utf-8-sig", errors="replace")}

    def run(self, command: Sequence[str], stdout: IO[bytes] | None = None, seconds: float | None = None) -> int:
        self._output.truncate(self._output.seek(0))
        pid = os.posix_spawnp(
            command[0],
            ["sh", *command[1:]] if command[0] == "/bin/sh" else list(command),
            self._environment,
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_DUP2, (stdout or self._output).fileno(), 1),
                (os.POSIX_SPAWN_DUP2, self._output.fileno(), 2),
            ],
            setsid=self._has_groups,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
        usage: list[str] = []

        def time_out(*_: object) -> None:
            usage.append(describe_usage(cpu_seconds(descendants())))
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

        if seconds:
            signal.signal(signal.SIGALRM, time_out)
            signal.setitimer(signal.ITIMER_REAL, seconds)
        while (ended := os.wait())[0] != pid:  # orphans too, since a command may wait for one to vanish
            pass
        signal.setitimer(signal.ITIMER_REAL, 0)
        if self._has_groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(pid, signal.SIGKILL)
        if self._ends_leftovers:
            end_descendants()
        if usage:  # indented, so that no line of it is taken for the reason
            said = [f"  {line}" for line in self.output.splitlines()]
            raise TimedOut("\n".join([*said, f"timed out after {seconds:g}s ({usage[0]})"]))
        return os.waitstatus_to_exitcode(ended[1])


def tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - OUTPUT_KEPT))
    return file.read().decode(errors="replace").strip()
