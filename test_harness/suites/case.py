"""One case file, and how a command is run on it."""

import itertools
import os
import shlex
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from test_harness.config import Cases
from test_harness.files import open_regular
from test_harness.job import Job
from test_harness.output import Excerpt
from test_harness.process import Exit
from test_harness.results import Failure
from test_harness.templates import fill

_serials = itertools.count()


class CaseFailure(Failure):
    """The case cannot be judged, which counts against it."""


class Case:
    def __init__(self, job: Job, rules: Cases, path: str) -> None:
        self.job = job
        self.rules = rules
        self.path = path
        argument = f"./{path}" if path.startswith("-") else path
        folder, name = os.path.split(argument)
        self.values = {"case": argument, "dir": folder or ".", "stem": os.path.splitext(name)[0]}

    @property
    def stdin(self) -> str | None:
        """The file to put on standard input. A case without such a sibling gets none."""
        path = self.rules.stdin and fill(self.rules.stdin, self.values)
        return path if path and os.path.lexists(path) else None

    def run(self, command: str, stdout: Excerpt, **extra: str) -> tuple[Exit, str]:
        """Run a command on this case, with a {tmp} of its own. Returns its end and its standard error."""
        stderr = Excerpt()
        source = self.stdin
        with (
            self.folder() if "{tmp}" in command or "HARNESS_TMP" in command else nullcontext("") as tmp,
            open_regular(source) if source else nullcontext() as stdin,
        ):
            values = {**self.values, **extra, "tmp": tmp} if tmp else {**self.values, **extra}
            descriptor = stdin.fileno() if stdin else None
            timeout = self.job.suite.timeout
            end = self.job.shell.run(command, timeout, stdout.write, stderr.write, values=values, stdin=descriptor)
        return end, stderr.text()

    def command_line(self, command: str) -> str:
        """The command as a reader could paste it."""
        values = {name: shlex.quote(value) for name, value in self.values.items()}
        return fill(command, {**values, "tmp": "/tmp"}) + (f" < {shlex.quote(self.stdin)}" if self.stdin else "")

    @contextmanager
    def folder(self) -> Iterator[str]:
        path = f"{self.job.scratch}/{next(_serials)}"
        os.mkdir(path)
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)


def crashed(end: Exit, stderr: str, *, may_exit_high: bool) -> bool:
    """Whether the command timed out, died of a signal or never started, none of which is a verdict on a case."""
    if end.timed_out or end.status < 0:
        return True
    if may_exit_high:
        # A program may exit 139 on purpose. When it was a signal instead, the shell says so.
        return end.signal is not None and str(signal.strsignal(end.signal)).split(":")[0] in stderr[-200:]
    return end.signal is not None or end.status in (126, 127)
