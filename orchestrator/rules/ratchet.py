"""Compares a tree's test results with the branch's: what passed must go on passing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from orchestrator.journal.events import Measured
from orchestrator.journal.state import State
from orchestrator.rules.paths import Protection
from test_harness.selection import Patterns


@dataclass(frozen=True)
class Result:
    id: str
    status: Literal["passed", "failed", "skipped"]
    reason: str | None = None
    file: str | None = None
    suite: str | None = None


@dataclass(frozen=True)
class Cause:
    id: str
    reason: str
    tests: tuple[str, ...]


@dataclass(frozen=True)
class Report:
    """What one sandbox found on one tree."""

    results: tuple[Result, ...] = ()
    causes: tuple[Cause, ...] = ()
    seconds: float = 0
    failed_checks: dict[str, str] = field(default_factory=dict)  # verify commands and the like: name to output
    breakdown: str | None = None  # why nothing could be measured: the set-up failed, or time ran out


@dataclass(frozen=True)
class Regressions:
    broken: dict[str, str]  # id to reason
    missing: tuple[str, ...]  # vanished or skipped

    @property
    def tests(self) -> list[str]:
        return [*self.broken, *self.missing]


def regressions(required: Collection[str], report: Report) -> Regressions:
    results = {result.id: result for result in report.results}
    lost = [test for test in required if test not in results or results[test].status != "passed"]
    broken = {test: results[test].reason or "failed" for test in lost if test in results and _failed(results[test])}
    return Regressions(broken, tuple(test for test in lost if test not in broken))


def new_failures(state: State, report: Report) -> dict[str, str]:
    """Failing tests that the branch has never seen. They block nothing, but explain why others vanished."""
    unseen = (result for result in report.results if result.id not in state.passing and result.id not in state.failing)
    return {result.id: result.reason or "failed" for result in unseen if _failed(result)}


def retirable(passing: Mapping[str, str], patterns: Sequence[str], protection: Protection) -> set[str]:
    """The passing tests that these patterns name, apart from those in protected files."""

    def is_protected(file: str) -> bool:
        return protection.covers(file) if file else bool(protection.patterns)

    named = Patterns(patterns)
    return {test for test, file in passing.items() if test in named and not is_protected(file)} if named else set()


def measured(state: State, report: Report) -> Measured:
    passing = {result.id: result.file or "" for result in report.results if result.status == "passed"}
    failing = {result.id for result in report.results if _failed(result)}
    return Measured(
        seconds=report.seconds,
        passing={test: file for test, file in passing.items() if state.passing.get(test) != file},
        failing=tuple(sorted(failing - state.failing)),
        gone=tuple(sorted({*state.passing, *state.failing} - {*passing, *failing})),
    )


def _failed(result: Result) -> bool:
    return result.status == "failed"
