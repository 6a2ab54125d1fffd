"""Shares a job's checks out among shards, and makes one report of the shards' reports."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from orchestrator.inside import proofs
from orchestrator.rules.ratchet import CaseResult, Cause, SuiteReport, Timing
from test_harness import causes
from test_harness.config import Suite
from test_harness.results import Result, Status
from test_harness.schedule import shard_of

_SEVERITY = {"passed": 0, "skipped": 1, "failed": 2}


def share_out(
    checks: Mapping[str, str], suites: Sequence[Suite], total: int, is_whole: bool, first: Sequence[str] = ()
) -> tuple[list[dict[str, str]], dict[str, str]]:
    """Each shard's checks, and those that are held back since only all the shards' results can prove them.

    A call of pytest goes with its file, whose results may prove it there.
    """
    shares: list[dict[str, str]] = [{} for _ in range(total)]
    held_back = {}
    urgent = {checks[name] for name in first if name in checks}
    for name, command in checks.items():
        if suites and is_whole and proofs.builds_for_itself(command, suites) and command not in urgent:
            held_back[name] = command
        elif proofs.follows_suites(command, suites):
            shares[0][name] = command
        else:
            shares[shard_of(proofs.pytest_file(command) or command, total) - 1][name] = command
    return shares, held_back


def unproven(checks: Mapping[str, str], report: SuiteReport, suites: Sequence[Suite]) -> dict[str, str]:
    results = ({"id": r.id, "status": r.status, "suite": r.suite} for r in report.results)
    shown = proofs.shown_by(results, list(checks.values()), suites) if checks else set()
    return {name: command for name, command in checks.items() if command not in shown}


def merged(reports: Sequence[SuiteReport]) -> SuiteReport:
    """What several shards all meet, such as a failed build, is reported once, with its worst result."""
    timings = [report.timing for report in reports]
    timing = Timing(
        startup=max((t.startup for t in timings), default=0),
        suite=sum(t.suite for t in timings),
        checks=sum(t.checks for t in timings),
        divisible=sum(t.divisible for t in timings),
        cpu=sum(t.cpu for t in timings),
    )
    if broken := next((report for report in reports if report.breakdown), None):
        return replace(broken, timing=timing)
    results: dict[str, CaseResult] = {}
    for result in (result for report in reports for result in report.results):
        if _SEVERITY[result.status] > _SEVERITY[results.setdefault(result.id, result).status]:
            results[result.id] = result
    # Every shard pays for the builds and the runners' starts, which one run pays for once.
    divisible = sum(report.suite_divisible for report in reports)
    overhead = max((report.seconds - report.suite_divisible for report in reports), default=0)
    return SuiteReport(
        results=tuple(results.values()),
        causes=_joined([cause for report in reports for cause in report.causes]),
        seconds=divisible + overhead,
        suite_divisible=divisible,
        failed_checks={name: text for report in reports for name, text in report.failed_checks.items()},
        readings={name: text for report in reports for name, text in report.readings.items()},
        timing=timing,
    )


def with_empty_suites(report: SuiteReport, suites: Sequence[Suite]) -> SuiteReport:
    """An empty shard is no failure, but a suite that is empty in all of them is."""
    ran, reason = {result.suite for result in report.results}, "no tests ran"
    if not (empty := [suite.name for suite in suites if suite.name not in ran]):
        return report
    (cause,) = causes.group(Result(name, Status.FAILED, reason=reason) for name in empty)
    results = (*report.results, *(CaseResult(name, "failed", reason, suite=name) for name in empty))
    return replace(report, results=results, causes=_joined([*report.causes, Cause(cause.id, reason, tuple(empty))]))


def _joined(parts: Sequence[Cause]) -> tuple[Cause, ...]:
    """As `harness` gives them: each worded as its first test's failure is, and the widest first."""
    reasons: dict[str, str] = {}
    tests: dict[str, list[str]] = {}
    seen: set[str] = set()
    for part in sorted(parts, key=lambda part: min(part.tests, default="")):
        if fresh := [test for test in part.tests if test not in seen]:
            reasons.setdefault(part.id, part.reason)
            tests.setdefault(part.id, []).extend(fresh)
            seen.update(fresh)
    joined = (Cause(id, reason, tuple(sorted(tests[id]))) for id, reason in reasons.items())
    return tuple(sorted(joined, key=lambda cause: -len(cause.tests)))
