"""The ratchet on diagnostics: no file may have more than it has on the branch. Each suite has one test for that."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from orchestrator import ids
from orchestrator.journal.events import CUT_SHORT, DiagnosticsCounted
from orchestrator.journal.ratchet import DiagnosticCounts
from orchestrator.rules.ratchet import CaseResult, SuiteReport, is_retired
from orchestrator.text import counted, one_line
from test_harness.selection import Patterns

FILES_SHOWN = 3


@dataclass(frozen=True)
class Edits:
    """How a tree differs from the branch, by path."""

    changed: Collection[str] = ()  # the added ones too
    added: Collection[str] = ()
    removed: Collection[str] = ()


def id_of(suite: str) -> str:
    return ids.id_of(ids.DIAGNOSTICS, suite)


def files_of(suite: str, report: SuiteReport, retired: Patterns) -> list[CaseResult]:
    return [r for r in report.results if r.check and r.file and r.suite == suite and not is_retired(r, retired)]


def judged(
    suite: str, branch: DiagnosticCounts | None, report: SuiteReport, retired: Patterns, edits: Callable[[], Edits]
) -> CaseResult:
    """While the tool stops early on the branch, a fix may bring to light what was there all along.

    So then only the edited files are held to their counts.
    """
    if branch is None:
        return CaseResult(id_of(suite), "passed")
    if (stop := _stop(suite, report)) and not branch.is_stopped:
        return CaseResult(id_of(suite), "failed", stop.reason)
    files = {result.file or "": result for result in files_of(suite, report, retired)}
    risen = [path for path, result in files.items() if _exceeds(_count(result), branch.by_path.get(path, 0))]
    if risen:
        moved = set(_moved({path: _count(files[path]) for path in risen}, branch.by_path, edits()))
        risen = [path for path in risen if path not in moved and (not branch.is_stopped or path in edits().changed)]
    reasons = [_rise(files[path], branch.by_path.get(path, 0)) for path in risen[:FILES_SHOWN]]
    more = [f"and so do {len(risen) - FILES_SHOWN} more"] if risen[FILES_SHOWN:] else []
    return CaseResult(id_of(suite), "failed" if risen else "passed", "; ".join(reasons + more) or None)


def changes(
    suite: str, branch: DiagnosticCounts | None, files: Sequence[CaseResult], report: SuiteReport
) -> list[DiagnosticsCounted]:
    branch, counts = branch or DiagnosticCounts(), {result.file or "": _count(result) for result in files}
    changed = {path: count for path, count in counts.items() if branch.by_path.get(path) != count}
    gone, is_stopped = tuple(sorted(branch.by_path.keys() - counts)), bool(counts and _stop(suite, report))
    is_news = changed or gone or is_stopped != branch.is_stopped
    return [DiagnosticsCounted(suite, changed, gone, is_stopped)] if is_news else []


def _stop(suite: str, report: SuiteReport) -> CaseResult | None:
    failures = (result for result in report.results if result.suite == suite and result.status == "failed")
    return next((result for result in failures if result.is_explained or result.id == suite), None)


def _count(result: CaseResult) -> int:
    assert result.check
    return CUT_SHORT if result.check.is_cut_short else len(result.check.diagnostics)


def _size(count: int) -> float:
    return float("inf") if count == CUT_SHORT else count


def _exceeds(count: int, allowed: int) -> bool:
    return _size(count) > _size(allowed)


def _moved(risen: Mapping[str, int], branch: Mapping[str, int], edits: Edits) -> Iterator[str]:
    """A new file may take over the count of one that is gone, however much of it was rewritten on the way."""
    left = sorted((branch[path] for path in edits.removed if path in branch), key=_size)
    for path in sorted((path for path in risen if path in edits.added), key=lambda path: -_size(risen[path])):
        if left and not _exceeds(risen[path], left[-1]):
            left.pop()
            yield path


def _rise(result: CaseResult, before: int) -> str:
    assert result.check
    path = one_line(result.file or "", 100)
    if result.check.is_cut_short or not before:
        return f"{path} {'can no longer be checked' if before else 'has new diagnostics'}, {result.reason}"
    return f"{path} has {counted(len(result.check.diagnostics), 'diagnostic')}, up from {before}"
