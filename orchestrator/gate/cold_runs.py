"""Runs the whole suite as a fresh clone would. The last such run can start early, beside that of the last stack."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.concurrency import BackgroundTasks
from orchestrator.gate.commit_tester import CommitTester, Scope
from orchestrator.journal.state import State
from orchestrator.rules import verdicts
from orchestrator.rules.ratchet import SuiteReport
from orchestrator.tasks import Task
from orchestrator.upstream.repository import Entries, Repository


@dataclass(frozen=True)
class _EarlyRun:
    code: Entries
    report: asyncio.Task[SuiteReport]


class ColdRuns:
    def __init__(self, state: State, repository: Repository, cold: CommitTester) -> None:
        self._state, self._repository, self._cold = state, repository, cold
        self._early: _EarlyRun | None = None
        self._tasks = BackgroundTasks()

    async def start_early(self, commit: str, finishing: Sequence[Task]) -> None:
        """On the guess that the branch will end with this commit's code, once these tasks are done."""
        code = await self._code_of(commit)
        if not (self._early and self._early.code == code):
            self.drop_early()
            self._early = _EarlyRun(code, self._tasks.start(self._cold.run(commit, Scope(finishing=finishing))))

    def drop_early(self) -> None:
        if self._early:
            self._early.report.cancel()
        self._early = None

    async def run(self, commit: str) -> SuiteReport:
        """An early run counts only if it was of the same code, and passes the ratchet as it now stands."""
        if (early := self._early) and early.code == await self._code_of(commit):
            await asyncio.wait([early.report])
            report = early.report.result() if early is self._early else None
            if report and not verdicts.failure(self._state, sorted(self._state.tests.passing), (), report):
                return report
            self.drop_early()
        return await self._cold.run(commit, Scope())

    async def close(self) -> None:
        self.drop_early()
        await self._tasks.join()

    async def _code_of(self, commit: str) -> Entries:
        return (await asyncio.to_thread(self._repository.split, commit)).code
