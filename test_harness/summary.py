"""Words a run's outcome: a line for each cause and one of totals, or the same as JSON."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from test_harness.causes import Cause, group
from test_harness.output import clip, one_line
from test_harness.results import Result, Status
from test_harness.selection import Sample

_ID_BYTES = 160
_LINE_BYTES = 400
_OVERFLOW_BYTES = 60


class Outcome(NamedTuple):
    results: list[Result]
    newly_passing: set[str]
    newly_failing: set[str]
    seconds: float
    log: str
    sample: Sample | None = None
    #: The part of the time that shards could share.
    divisible_seconds: float = 0.0

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.status is Status.FAILED]


def error_lines(failures: Iterable[tuple[str, str]], limit: int = 1500) -> list[str]:
    """One `ERROR <test>: <reason>` line for each cause among (id, reason) pairs, within `limit` bytes in all."""
    results = (Result(test, Status.FAILED, reason=clip(one_line(reason), _LINE_BYTES)) for test, reason in failures)
    return _cause_lines(_by_urgency(results, ()), (), limit)


def as_text(outcome: Outcome) -> str:
    counts = Counter(result.status for result in outcome.results)
    totals = (
        f"{counts[Status.PASSED]} passed, {counts[Status.FAILED]} failed, "
        + (f"{counts[Status.SKIPPED]} skipped, " if counts[Status.SKIPPED] else "")
        + f"{len(outcome.newly_passing)} newly passing, {len(outcome.newly_failing)} newly failing "
        + f"in {duration(outcome.seconds)}"
        + ("" if outcome.sample is None else f" ({outcome.sample}; --full runs all)")
        + f". Log: {outcome.log}"
    )
    causes = _by_urgency(outcome.failures, outcome.newly_failing)
    return "\n".join([*_cause_lines(causes, outcome.newly_failing, 1400), totals])


def as_json(outcome: Outcome) -> dict[str, object]:
    counts = Counter(result.status for result in outcome.results)
    return {
        **{status.value: counts[status] for status in Status},
        "seconds": round(outcome.seconds, 3),
        "divisible_seconds": round(outcome.divisible_seconds, 3),
        "sample": outcome.sample is not None,
        "log": outcome.log,
        "newly_passing": sorted(outcome.newly_passing),
        "newly_failing": sorted(outcome.newly_failing),
        "results": [_result_json(result) for result in outcome.results],
        "causes": [cause._asdict() for cause in _by_urgency(outcome.failures, outcome.newly_failing)],
    }


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{seconds // 60:.0f}m{int(seconds % 60):02}s"


def _result_json(result: Result) -> dict[str, object]:
    entry: dict[str, object] = {"id": result.id, "status": result.status, "suite": result.suite}
    if result.status is Status.FAILED:
        entry["reason"] = result.reason
    if result.usage:
        entry["usage"] = result.usage
    if result.file:
        entry["file"] = result.file
    if result.aliases:
        entry["aliases"] = result.aliases
    if result.fingerprint:
        entry["fingerprint"] = result.fingerprint
    if check := result.check:
        entry["check"] = check._asdict() | {"diagnostics": [said._asdict() for said in check.diagnostics]}
    if result.is_explained:
        entry["is_explained"] = True
    return entry


def _by_urgency(failures: Iterable[Result], regressions: Container[str]) -> list[Cause]:
    """Causes with a regression come first and are led by it. Then the widest."""
    causes = group(sorted(failures, key=lambda failure: (failure.id not in regressions, failure.id)))
    return sorted(causes, key=lambda cause: (cause.tests[0] not in regressions, -len(cause.tests)))


def _cause_lines(causes: Sequence[Cause], regressions: Container[str], limit: int) -> list[str]:
    lines: list[str] = []
    room = limit
    for index, cause in enumerate(causes):
        reserved = _OVERFLOW_BYTES if index + 1 < len(causes) else 0
        line = _cause_line(cause, regressions, min(_LINE_BYTES, limit - reserved - 1))
        room -= len(line.encode()) + 1
        if room < reserved:
            rest = causes[index:]
            overflow = f"… and {_count(len(rest), 'more cause')} ({_count(sum(len(c.tests) for c in rest), 'test')})"
            return [*lines, overflow] if len(overflow.encode()) < limit else lines
        lines.append(line)
    return lines


def _cause_line(cause: Cause, regressions: Container[str], limit: int) -> str:
    new = sum(test in regressions for test in cause.tests)
    if len(cause.tests) > 1:
        note = f" ({len(cause.tests)} tests, {new} newly failing)" if new else f" ({len(cause.tests)} tests)"
    else:
        note = " (newly failing)" if new else ""
    # An id shortened with a star still works as an argument to `harness`.
    test = clip(one_line(cause.tests[0]), _ID_BYTES, gap="*", tail=_ID_BYTES // 2)
    return clip(f"ERROR {test}: {cause.reason}", limit - len(note)) + note


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")
