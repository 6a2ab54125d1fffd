"""What the code that runs one suite is given to work with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from test_harness.config import SUITE_TIMEOUT, Suite
from test_harness.log import Log
from test_harness.output import LINE_BYTES, Excerpt, Lines
from test_harness.process import Exit, Shell
from test_harness.progress import Progress
from test_harness.reasons import why_it_ended
from test_harness.results import SuiteFailure
from test_harness.selection import Selection


class Finished(NamedTuple):
    exit: Exit
    #: The start and end of both streams.
    output: str

    @property
    def reason(self) -> str:
        return why_it_ended(self.exit, self.output)

    def failure(self, what: str) -> SuiteFailure:
        return SuiteFailure(f"{what}: {self.reason}", self.output)

    def check(self, *, any_failed: bool, problem: str | None = None) -> None:
        """Raise unless the tests' results tell the whole story of this runner's end."""
        if self.exit.timed_out or (self.exit.signal and not any_failed) or self.exit.status < 0:
            raise self.failure(problem or "the runner did not finish")
        if problem:
            raise SuiteFailure(problem, self.output) if self.exit.ok else self.failure(problem)
        if not self.exit.ok and not any_failed:
            raise self.failure("the runner failed though no test did")


class Search(NamedTuple):
    """How a split suite looks for culprits."""

    agent: int = 1
    first_only: bool = False


class Job:
    def __init__(
        self, suite: Suite, selection: Selection, scratch: Path, log: Log, progress: Progress, search: Search
    ) -> None:
        self.suite = suite
        self.selection = selection
        self.scratch = scratch
        self.log = log
        self.progress = progress
        self.search = search
        self.shell = Shell(suite.env)
        #: The tests that the suite was seen to have, chosen or not. None when the runner was not asked.
        self.listed: list[str] | None = None
        self.build_seconds = 0.0

    def qualified(self, name: str) -> str:
        return f"{self.suite.name}::{name}"

    def choose(self, tests: Iterable[str], *, have_subtests: bool = False) -> list[str]:
        """Of all the suite's tests, those to run."""
        self.listed = list(tests)
        return list(filter(self.selection.wants_within if have_subtests else self.selection.wants, self.listed))

    def build(self, default: str | None = None) -> None:
        if command := self.suite.build or default:
            finished = self.run(command, timeout=max(SUITE_TIMEOUT, self.suite.timeout))
            self.build_seconds = finished.exit.seconds
            if not finished.exit.ok:
                raise finished.failure("the build failed")

    def run(
        self,
        command: str,
        arguments: Sequence[str] = (),
        *,
        values: Mapping[str, str] | None = None,
        read: Callable[[str], None] | None = None,
        read_stderr: bool = False,
        line_limit: int = LINE_BYTES,
        timeout: float | None = None,
    ) -> Finished:
        """Run a command into the log, handing each line of its standard output to `read`."""
        self.log.heading(f"{self.suite.name}: {command}")
        excerpt = Excerpt()
        lines = Lines(read, line_limit) if read else None

        def keep(chunk: bytes) -> None:
            self.log.stream(chunk)
            excerpt.write(chunk)

        def keep_and_read(chunk: bytes) -> None:
            keep(chunk)
            if lines:
                lines.write(chunk)

        stderr = keep if read and not read_stderr else None
        seconds = timeout or self.suite.timeout
        end = self.shell.run(command, seconds, keep_and_read, stderr, values=values, arguments=arguments)
        if lines:
            lines.close()
        return Finished(end, excerpt.text())
