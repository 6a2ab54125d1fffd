"""Adds to a commit's results the test that holds each suite's diagnostics to the branch's counts."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache

from orchestrator import ids
from orchestrator.journal.state import State
from orchestrator.rules import diagnostics
from orchestrator.rules.ratchet import SuiteReport
from orchestrator.upstream.repository import Repository
from test_harness.selection import Patterns


class BranchCounts:
    """As a run begins. Landings lower them meanwhile, which says nothing against an older commit."""

    def __init__(self, state: State, repository: Repository | None, retired: Sequence[str], is_afresh: bool) -> None:
        self._repository, self._tip = repository, state.git.tip
        self._retired = Patterns(retired, state.user.tests_set_aside)
        self._counts = {} if is_afresh else dict(state.tests.diagnostics)
        self._held = {ids.name_in(test) for test in state.tests.passing if ids.is_a(ids.DIAGNOSTICS, test)}

    def suites_for(self, tests: Collection[str] | None) -> list[str]:
        """Those that have to run whole, for these tests' sake."""
        return [suite for suite in self._counts if tests is not None and diagnostics.id_of(suite) in tests]

    async def judge(self, commit: str, tests: Collection[str] | None, report: SuiteReport) -> SuiteReport:
        suites = self._held | {result.suite for result in report.results if result.check and result.suite}
        asked = sorted(suite for suite in suites if tests is None or diagnostics.id_of(suite) in tests)
        if report.breakdown or not asked:
            return report
        edits, retired = cache(lambda: self._edits(commit)), self._retired
        verdicts = (diagnostics.judged(suite, self._counts.get(suite), report, retired, edits) for suite in asked)
        return replace(report, results=(*report.results, *await asyncio.to_thread(list, verdicts)))

    def _edits(self, commit: str) -> diagnostics.Edits:
        changes = self._repository.changes(self._tip, commit) if self._repository else []
        return diagnostics.Edits(
            changed={change.path for change in changes},
            added={change.path for change in changes if not change.before},
            removed={change.path for change in changes if not change.after},
        )
