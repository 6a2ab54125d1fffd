"""What the code that runs one suite is given to work with."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from test_harness.config import SUITE_TIMEOUT, Suite
from test_harness.files import READ_LIMIT
from test_harness.log import Log
from test_harness.output import Excerpt, Lines
from test_harness.process import Exit, Shell
from test_harness.progress import Progress
from test_harness.reasons import why_it_ended
from test_harness.results import Result, SuiteFailure
from test_harness.schedule import Schedule
from test_harness.selection import Selection


class Finished(NamedTuple):
    exit: Exit
    #: The start and end of both streams.
    output: str
    #: All of both streams up to `READ_LIMIT`, if that was asked for.
    transcript: Excerpt | None = None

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
        self,
        suite: Suite,
        selection: Selection,
        scratch: Path,
        log: Log,
        progress: Progress,
        search: Search,
        schedule: Schedule | None = None,
    ) -> None:
        self.suite = suite
        self.selection = selection
        self.scratch = scratch
        self.log = log
        self.progress = progress
        self.search = search
        self.schedule = schedule or Schedule()
        #: Hears of results while the suite runs, from the runners that can tell.
        self.watch: Callable[[Sequence[Result]], None] | None = None
        self.shell = Shell(suite.env)
        #: The tests that the suite was seen to have, chosen or not. None when the runner was not asked.
        self.listed: list[str] | None = None
        #: The fraction of the listed files or classes that ran.
        self.share_run = 1.0
        self.build_seconds = 0.0
        #: Whether the latest command exited with 0.
        self.has_succeeded = False
        #: The CPU time and the load, if it timed out.
        self.usage = ""
        self._built: Finished | None = None

    @property
    def is_whole(self) -> bool:
        """Whether it runs all of the suite's tests."""
        return self.selection.is_everything and self.schedule.shard.total == 1

    def qualified(self, name: str) -> str:
        return f"{self.suite.name}::{name}"

    def choose(
        self, tests: Iterable[str], *, have_subtests: bool = False, key: Callable[[str], str] = str
    ) -> list[str]:
        """Of all the suite's tests, those to run. Tests with the same `key` are in the same shard."""
        self.listed = list(tests)
        wanted = filter(self.selection.wants_within if have_subtests else self.selection.wants, self.listed)
        return [test for test in wanted if self.schedule.shard.holds(key(test))]

    def build(self, default: str | None = None) -> None:
        """Only once, however often it is asked for."""
        if not self._built and (command := self.suite.build or default):
            timeout = max(SUITE_TIMEOUT, self.suite.timeout)
            self._built = self.run(command, timeout=timeout, env=self.make_flags("k"), keeps_all=True)
            self.build_seconds = self._built.exit.seconds
        if self._built and not self._built.exit.ok:
            raise self.build_failure(self._built)

    def build_failure(self, finished: Finished) -> SuiteFailure:
        """With a failed result for each file that has errors."""
        from test_harness.diagnostics.by_file import build_errors

        failure = finished.failure("the build failed")
        if finished.transcript and not finished.exit.timed_out:
            failure.files = build_errors(self.suite, finished.transcript.text())
        return failure

    def make_flags(self, letters: str) -> dict[str, str]:
        """Options for any `make` that a command starts, beside those that the user has set."""
        own = dict(self.suite.env).get("MAKEFLAGS", os.environ.get("MAKEFLAGS", ""))
        return {"MAKEFLAGS": f"-{letters} {own}"}

    def run(
        self,
        command: str,
        arguments: Sequence[str] = (),
        *,
        values: Mapping[str, str] | None = None,
        read: Callable[[str], None] | None = None,
        read_stderr: bool = False,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        keeps_all: bool = False,
    ) -> Finished:
        """Run a command into the log, handing each line of its standard output to `read`."""
        self.log.heading(f"{self.suite.name}: {command}")
        excerpt, transcript = Excerpt(), Excerpt(head=READ_LIMIT) if keeps_all else None
        lines = Lines(read) if read else None

        def keep(chunk: bytes) -> None:
            self.log.stream(chunk)
            excerpt.write(chunk)
            if transcript:
                transcript.write(chunk)

        def keep_and_read(chunk: bytes) -> None:
            keep(chunk)
            if lines:
                lines.write(chunk)

        stderr = keep if read and not read_stderr else None
        seconds = timeout or self.suite.timeout
        shell = Shell([*self.suite.env, *env.items()]) if env else self.shell
        end = shell.run(command, seconds, keep_and_read, stderr, values=values, arguments=arguments)
        if lines:
            lines.close()
        self.has_succeeded, self.usage = end.ok, end.usage
        return Finished(end, excerpt.text(), transcript)

    def read_json(self, command: str, arguments: Sequence[str]) -> Any:
        """What a command prints, parsed. None if it fails or prints something else."""
        self.log.heading(f"{self.suite.name}: {command}")
        stdout = Excerpt(head=READ_LIMIT)
        end = self.shell.run(command, self.suite.timeout, stdout.write, self.log.stream, arguments=arguments)
        with suppress(ValueError, RecursionError):
            return json.loads(stdout.head) if end.ok else None
        return None


def fit_command_line(arguments: Sequence[str]) -> bool:
    """Linux allows 128 kB in an argument, and 2 MB in all. Past that, a runner has to run everything."""
    sizes = [len(argument.encode()) + 9 for argument in arguments]
    return max(sizes, default=0) < 100_000 and sum(sizes) < 500_000
