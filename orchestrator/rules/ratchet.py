"""Compares a tree's test results with the branch's: what passed must go on passing."""

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from orchestrator import ids
from orchestrator.journal.events import Measured
from orchestrator.journal.state import State
from orchestrator.rules.paths import Protection
from orchestrator.tasks import Origin
from test_harness.selection import Patterns

BY_THE_USER = "`retired` names them"


@dataclass(frozen=True, slots=True)
class Complaint:
    """One diagnostic."""

    line: int
    column: int
    message: str
    mark: str  # stays the same when the line shifts


@dataclass(frozen=True, slots=True)
class CheckedFile:
    diagnostics: tuple[Complaint, ...] = ()
    is_cut_short: bool = False
    depth: int = 0  # the longest chain of files that import it


@dataclass(frozen=True, slots=True)
class CaseResult:
    id: str
    status: Literal["passed", "failed", "skipped"]
    reason: str | None = None
    file: str | None = None
    suite: str | None = None
    aliases: tuple[str, ...] = ()  # other ids that select it
    fingerprint: str | None = None  # of a parametrized test's arguments
    usage: str | None = None  # the CPU time and the load, if it timed out
    check: CheckedFile | None = None  # if it stands for a file, of which a checker or a compiler may have spoken
    is_explained: bool = False  # by the diagnostics of its suite's files

    @property
    def names(self) -> tuple[str, ...]:
        return (self.id, *self.aliases)

    def is_among(self, named: Patterns) -> bool:
        return self.suite in named.patterns or any(name in named for name in self.names)


@dataclass(frozen=True)
class Cause:
    id: str
    reason: str
    tests: tuple[str, ...]


@dataclass(frozen=True)
class Timing:
    """Where a job's time went, in seconds. Of shards, the longest start-up and the sum of the rest."""

    startup: float = 0  # until the first test could run: the sandbox, the checkout, the set-up and the services
    suite: float = 0
    checks: float = 0
    divisible: float = 0  # the part of the suite and the checks that shards could share
    cpu: float = 0


@dataclass(frozen=True)
class MergedFiles:
    files: dict[str, str]  # path to content, in base64
    has_syntax: bool  # whether the sandbox has a syntax-aware merge


@dataclass(frozen=True)
class SuiteReport:
    """What was found on one tree. A test that ran more than once has its worst result."""

    results: tuple[CaseResult, ...] = ()
    causes: tuple[Cause, ...] = ()
    seconds: float = 0
    failed_checks: dict[str, str] = field(default_factory=dict)  # verify commands and the like: name to output
    readings: dict[str, str] = field(default_factory=dict)  # what each numeric ratchet's command printed last
    breakdown: str | None = None  # why nothing could be measured: the set-up failed, or time ran out
    unsteady: frozenset[str] = frozenset()  # passed in some rounds, and not in others
    #: The branch's tests that have another id here. None for one that is gone, though another has taken its id.
    renamed: dict[str, str | None] = field(default_factory=dict)
    has_timed_out: bool = False  # which is the breakdown
    rounds: int = 1
    timing: Timing = Timing()
    suite_divisible: float = 0  # the part of `seconds` that shards could share
    merged: MergedFiles | None = None  # by a job that resolves conflicts
    listing: str = ""  # what a job's command printed

    @property
    def by_id(self) -> dict[str, CaseResult]:
        """The results as the branch knows them: under a renamed test's old id is its own result."""
        results = {result.id: result for result in self.results}
        kept = {test: result for test, result in results.items() if test not in self.renamed}
        return kept | {old: results[new] for old, new in self.renamed.items() if new is not None and new in results}

    @property
    def tests(self) -> list[CaseResult]:
        """Without the checked files, which are held to their counts and not one by one."""
        return [result for result in self.results if not result.check]

    @property
    def passed(self) -> set[str]:
        return {test for test, result in self.by_id.items() if result.status == "passed"}


@dataclass(frozen=True)
class Regressions:
    broken: dict[str, str]  # id to reason
    missing: tuple[str, ...]  # vanished or skipped

    @property
    def tests(self) -> list[str]:
        return [*self.broken, *self.missing]


def over_rounds(rounds: Sequence[SuiteReport]) -> SuiteReport:
    """One report for several runs of the same tests on the same tree, under the ids that the branch knows."""
    if len(rounds) == 1:
        return rounds[0]
    passes = [report.passed for report in rounds]
    always = set.intersection(*passes)
    results = [entry for report in rounds for entry in report.by_id.items()]
    worst = {test: result for test, result in results if test in always or result.status != "passed"}
    return SuiteReport(
        tuple(result if result.id == test else replace(result, id=test) for test, result in worst.items()),
        failed_checks={name: output for report in rounds for name, output in report.failed_checks.items()},
        breakdown=next((report.breakdown for report in rounds if report.breakdown), None),
        unsteady=frozenset(set.union(*passes) - always).union(*(report.unsteady for report in rounds)),
        has_timed_out=any(report.has_timed_out for report in rounds),
        rounds=sum(report.rounds for report in rounds),
    )


def regressions(required: Collection[str], report: SuiteReport, quarantined: Container[str] = ()) -> Regressions:
    """A quarantined test may fail, but it may not vanish."""
    results = report.by_id
    lost = [test for test in required if test not in results or results[test].status != "passed"]
    failed = {test: results[test].reason or "failed" for test in lost if test in results and _failed(results[test])}
    broken = {test: reason for test, reason in failed.items() if test not in quarantined}
    return Regressions(broken, tuple(test for test in lost if test not in failed))


def new_failures(state: State, report: SuiteReport) -> dict[str, str]:
    """Failing tests that the branch has never seen. They block nothing, but explain why others vanished."""
    failures = (result for result in report.tests if _failed(result) and not ids.is_command(result.id))
    records = (state.tests.passing, state.tests.failing, state.tests.retired, set(report.renamed.values()))
    return {
        result.id: result.reason or "failed"
        for result in failures
        if not any(name in known for name in result.names for known in records)
    }


def retirable(state: State, patterns: Sequence[str], protection: Protection) -> set[str]:
    """The passing tests that these patterns name, apart from those that only the user may retire."""

    def is_protected(test: str, file: str) -> bool:
        if ids.is_a(ids.VERIFY, test):
            return state.backlog.tasks[ids.name_in(test)].origin is Origin.LISTED
        return ids.is_reserved(test) or (protection.covers(file) if file else bool(protection.patterns))

    if not (named := Patterns(patterns)):
        return set()
    files, passing = {ids.name_in(p) for p in patterns if ids.is_a(ids.IN_FILE, p)}, state.tests.passing.items()
    return {test for test, file in passing if file in files or (test in named and not is_protected(test, file))}


def is_retired(result: CaseResult, retired: Patterns) -> bool:
    return bool(retired) and result.is_among(retired)


def measured(
    state: State, report: SuiteReport, retired: Patterns, values: Mapping[str, float], newer: Collection[str] = ()
) -> Measured:
    """The whole suite's results as a change. The `newer` tests have been seen on a later tree, and are left alone."""
    results = [r for r in report.tests if not is_retired(r, retired) and r.id not in newer]
    quarantined = {report.renamed.get(test, test) for test in state.tests.quarantined}
    passing = {
        result.id: result.file or ""
        for result in results
        if result.status == "passed" or (_failed(result) and result.id in quarantined)
    }
    failing = {r.id for r in results if _failed(r) and r.id not in passing and not ids.is_command(r.id)}
    files = state.tests.faulty_files
    return Measured(
        seconds=report.seconds,
        passing={test: file for test, file in passing.items() if state.tests.passing.get(test) != file},
        failing=tuple(sorted(failing - state.tests.failing)),
        gone=tuple(sorted({*state.tests.passing, *state.tests.failing} - {*passing, *failing, *newer, *files})),
        values=dict(values),
        fingerprints={
            r.id: r.fingerprint
            for r in results
            if r.fingerprint and state.tests.fingerprints.get(r.id) != r.fingerprint
        },
    )


def _failed(result: CaseResult) -> bool:
    return result.status == "failed"
