"""The plain types that pass between the parts: a test's result, and the two ways of getting none."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple


class Status(str, Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Case(NamedTuple):
    """How a JUnit report identifies a test."""

    suite: str
    classname: str
    name: str
    file: str | None
    #: The names of all the enclosing suites, the outermost first.
    suites: tuple[str, ...] = ()
    host: str = ""
    #: Whether it failed under a runner that is known to list only a test's last attempt.
    is_final: bool = False


class Diagnostic(NamedTuple):
    """One thing that a checker or a compiler says of a file."""

    #: 0 if it is about the whole file.
    line: int
    column: int
    message: str
    #: A digest of the message and its line of code, which stays the same when the line shifts.
    mark: str = ""


class FileCheck(NamedTuple):
    """All that was said of a file."""

    diagnostics: tuple[Diagnostic, ...] = ()
    #: The tool gave up on the file, as after a syntax error, so it may have more to say.
    is_cut_short: bool = False
    #: The length of the longest chain of files that import it.
    depth: int = 0


class Result(NamedTuple):
    id: str
    status: Status
    seconds: float = 0.0
    reason: str = ""
    detail: str = ""
    file: str | None = None
    #: This failure stands for tests below its id that could not run: a suite's build, a module's import.
    blocking: bool = False
    #: What this failure is grouped by, when that is known better than its reason can tell.
    cause: str | None = None
    suite: str = ""
    #: Other ids that select this test.
    aliases: tuple[str, ...] = ()
    #: A digest of a parametrized test's arguments, which stays the same when its id shifts.
    fingerprint: str = ""
    case: Case | None = None
    #: The CPU time and the load, if it timed out.
    usage: str = ""
    #: For a test that stands for a checked file.
    check: FileCheck | None = None
    #: This failure comes of the diagnostics in its suite's other results.
    is_explained: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return (self.id, *self.aliases)


class Failure(Exception):
    """Ends some part of a run with a failed result."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail


class SuiteFailure(Failure):
    """A suite went wrong in a way that no one test accounts for. It becomes a failed result under the suite's name."""

    #: The files whose diagnostics are the cause, if it is known.
    files: Sequence[Result] = ()


class UsageError(Exception):
    """The call or the configuration is wrong, so `harness` itself cannot run."""
