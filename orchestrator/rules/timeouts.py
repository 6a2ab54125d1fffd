"""A timeout may be the machine's fault. So it takes a second one to make a task, and the agent gets the evidence."""

import re
from collections.abc import Iterable
from dataclasses import replace

from orchestrator.journal.state import State
from orchestrator.rules.ratchet import CaseResult, SuiteReport

_TIMEOUT = re.compile(r"timed out after [\d.]+s")


def is_timeout(reason: str | None) -> bool:
    return bool(reason and _TIMEOUT.search(reason))


def has_new_timeouts(state: State, report: SuiteReport) -> bool:
    known = (state.tests.failing, state.tests.quarantined, state.tests.retired)
    return any(is_timeout(r.reason) and not any(r.id in tests for tests in known) for r in report.results)


def without_single_timeouts(first: SuiteReport, again: SuiteReport) -> SuiteReport:
    """The second of two runs on one tree, with the passes of the first in place of its timeouts."""
    passed = {result.id: result for result in first.results if result.status == "passed"}
    return replace(again, results=tuple(passed.get(r.id, r) if is_timeout(r.reason) else r for r in again.results))


def evidence(state: State, test: str, results: Iterable[CaseResult] = ()) -> str:
    """For an agent: what the first of the results that timed out had used, and where the test last passed."""
    usage = next((f"It timed out with {result.usage}. " for result in results if result.usage), "")
    commit = state.tests.last_passes.get(test) or (state.tests.verified if test in state.tests.passing else None)
    return usage + (f"It last passed on {commit[:7]}." if commit else "It has no pass on record.")
