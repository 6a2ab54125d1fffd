"""swarm's notes and its marks in the task list, as a run ends. A project's lint may object to them as to any file."""

import asyncio
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.concurrency import until_either
from orchestrator.gate.cold_runs import ColdRuns
from orchestrator.gate.commit_tester import CommitTester, Scope
from orchestrator.journal.events import OwnFilesWithheld
from orchestrator.journal.store import Journal
from orchestrator.rules import refusals, verdicts
from orchestrator.rules.ratchet import SuiteReport
from orchestrator.rules.verdicts import GateFailure
from orchestrator.tasks import Task
from orchestrator.upstream.repository import Entries
from orchestrator.upstream.writer import Writer


@dataclass(frozen=True)
class OwnCommit:
    what: str  # as the user is told of it
    subject: str
    files: Mapping[str, bytes]


DueCommits = Callable[[Collection[str]], Sequence[OwnCommit]]  # as they would be if these tasks were done too


class OwnFiles:
    def __init__(self, journal: Journal, writer: Writer, cold: CommitTester, runs: ColdRuns, due: DueCommits) -> None:
        self._journal, self._state, self._writer = journal, journal.state, writer
        self._cold, self._runs, self._due = cold, runs, due
        self._results: list[tuple[Entries, GateFailure]] = []  # by the code that was tested

    async def prove_early(self, commit: str, finishing: Sequence[Task]) -> None:
        """Start on what `prove` will test if this commit lands, and with it the work is finished."""
        with_own, _ = await asyncio.to_thread(self._on, commit, self._due([task.id for task in finishing]))
        await self._runs.start_early(with_own, finishing)

    async def prove(self) -> SuiteReport | None:
        """Test the tip with what is due, so that `write` need not. None if nothing is due, or tests fail."""
        commit, code = await asyncio.to_thread(self._on, self._state.git.tip, self._due(()))
        if commit == self._state.git.tip:
            return None
        report, failure = await self._test(commit, code)
        return None if failure else report

    async def write(self, may_test: bool, give_up: Callable[[], Coroutine[None, None, None]]) -> None:
        """All of them, or else each kind that passes. What cannot be tested in time is left for the next run."""
        tip = self._state.git.tip
        if due := await until_either(self._passing(self._due(()), may_test), give_up()):
            async with self._writer.transaction() as transaction:
                for own in due if tip == self._state.git.tip else ():
                    await transaction.write(own.subject, own.files)

    async def _passing(self, due: Sequence[OwnCommit], may_test: bool) -> Sequence[OwnCommit]:
        if not (failure := await self._failure_with(due, may_test)):
            return () if failure is None else due
        passing: list[OwnCommit] = []
        for what in dict.fromkeys(own.what for own in due):
            more = [*passing, *(own for own in due if own.what == what)]
            if failure := await self._failure_with(more, may_test):
                self._journal.record(OwnFilesWithheld(what, refusals.first_error(failure)))
            elif failure is not None:
                passing = more
        return passing

    async def _failure_with(self, due: Sequence[OwnCommit], may_test: bool) -> GateFailure | None:
        """None if that cannot be told now."""
        commit, code = await asyncio.to_thread(self._on, self._state.git.tip, due)
        if commit == self._state.git.tip or not self._state.tests.passing:
            return GateFailure()
        known = next((failure for tested, failure in self._results if tested == code), None)
        return (await self._test(commit, code))[1] if known is None and may_test else known

    async def _test(self, commit: str, code: Entries) -> tuple[SuiteReport, GateFailure]:
        tests = self._state.tests
        report = await self._runs.run(commit)
        failure = verdicts.failure(self._state, sorted(tests.passing), (), report)
        if failure.lost:  # a flaky test says nothing against them
            failure = verdicts.failure(self._state, failure.lost, (), await self._cold.run(commit, Scope(failure.lost)))
        self._results = [*self._results[-2:], (code, failure)]
        return report, failure

    def _on(self, base: str, due: Sequence[OwnCommit]) -> tuple[str, Entries]:
        files = {path: content for own in due for path, content in own.files.items()}
        commit = self._writer.repository.commit_with(base, files, "Try swarm's own files")
        return commit, self._writer.repository.split(commit).code
