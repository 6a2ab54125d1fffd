"""Runs the whole suite behind a gate that runs only samples, and takes back the push that broke it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from orchestrator.gate.baseline import Baseline
from orchestrator.gate.commit_tester import CommitTester, Scope
from orchestrator.gate.epoch import Epoch
from orchestrator.gate.stack_tester import StackTester
from orchestrator.gate.triage import BadCache, FailsOnBase, Flaky, Regression, Triage
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import ratchet, renames, reverts, verdicts
from orchestrator.rules.verdicts import GateFailure
from orchestrator.sandbox.contract import SandboxError
from orchestrator.text import last_lines
from orchestrator.upstream.writer import Writer

MAX_SEARCHES = 10  # after which what fails becomes a task


class Audit:
    def __init__(
        self,
        journal: Journal,
        writer: Writer,
        tester: CommitTester,
        triage: Triage,
        stack_tester: StackTester,
        baseline: Baseline,
        gates_round: asyncio.Lock,
    ) -> None:
        self._journal, self._state, self._writer = journal, journal.state, writer
        self._tester, self._stack_tester, self._baseline, self._gates_round = (
            tester,
            stack_tester,
            baseline,
            gates_round,
        )
        self._triage = triage
        self._epoch = Epoch(journal.state)  # of the present audit
        self._searches = 0  # in a row that came to nothing

    async def serve(self) -> None:
        while True:
            await self._journal.until(lambda: self._state.tests.unaudited)
            self._epoch = Epoch(self._state)
            await self._audit(self._state.git.tip, list(self._state.tests.unaudited))

    async def _audit(self, commit: str, pushes: Sequence[ev.Provisional]) -> None:
        """Landings go on meanwhile. They are left to the next audit."""
        state = self._state
        retired = self._stack_tester.retired_by(())
        required, flaky = state.tests.passing.keys() - retired, set(state.tests.quarantined)
        report = renames.with_retired(await self._tester.run(commit, Scope()), state.tests, retired)
        while not self._epoch.is_stale:
            steadied = flaky - state.tests.quarantined.keys()  # on a later tree
            required = (required & state.tests.passing.keys()) - steadied
            failure = verdicts.failure(state, sorted(required), (), report)
            if not failure:
                newer = steadied | {test for push in state.tests.unaudited[len(pushes) :] for test in push.brought}
                self._journal.record(*self._baseline.adopt(report, retired, newer), ev.Verified(commit, len(pushes)))
                self._baseline.assign_tasks()
                self._stack_tester.excused.clear()
                self._searches = 0
                return
            if (conceded := await self.trace(commit, pushes, failure)) is None:
                return
            required.difference_update(conceded)

    async def trace(self, commit: str, pushes: Sequence[ev.Provisional], failure: GateFailure) -> Sequence[str] | None:
        """Revert the push behind a failure. Returns the tests that are beyond that, or None to start again."""
        self._epoch, reverted = Epoch(self._state), len(self._state.tests.reverts)
        if self._searches >= MAX_SEARCHES and failure.breakdown:
            raise SandboxError(
                f"the whole suite broke down {MAX_SEARCHES} times, and no push is to blame. "
                f"`swarm doctor` tries it, and `swarm run` resumes.\n{last_lines(failure.breakdown, 12)}"
            )
        conceded = await self._search(commit, pushes, failure) if self._searches < MAX_SEARCHES else failure.lost
        is_fruitless = conceded is None and reverted == len(self._state.tests.reverts)
        self._searches = self._searches + 1 if is_fruitless else 0
        return conceded

    async def _search(
        self, commit: str, pushes: Sequence[ev.Provisional], failure: GateFailure
    ) -> Sequence[str] | None:
        tests, base, suspects = reverts.search_range(pushes, failure.lost)
        finding = await self._triage.weigh(base, commit, tests, Scope())
        match finding:
            case Flaky() if not self._epoch.is_stale:
                self._baseline.quarantine(finding.tests, failure.broken)
                return finding.tests
            case FailsOnBase():
                return finding.tests
            case BadCache():
                self._tester.is_cold = True
            case Regression():
                regression = replace(finding, tests=finding.tests[:1])  # the others may be another push's doing
                line = await asyncio.to_thread(self._without_reverted, suspects, list(self._state.tests.reverts))
                suspects, count = list(line), await self._triage.first_with(regression, [base, *line.values()])
                if suspects and await self._revert(suspects[count - 1], regression, failure):
                    return None
                if failure.breakdown and not self._epoch.is_stale:
                    raise SandboxError(
                        "the whole suite no longer runs, and the push that broke it cannot be reverted. "
                        f"Mend it, and `git push swarm`.\n{last_lines(failure.breakdown, 12)}"
                    )
                return regression.tests
        return None

    def _without_reverted(
        self, pushes: Sequence[ev.Provisional], reverts: Sequence[ev.Reverted]
    ) -> dict[ev.Provisional, str]:
        """The code after each push that still stands. One that broke everything would otherwise hide all after it."""
        repository, taken_back = self._writer.repository, {revert.tried for revert in reverts}
        line: dict[ev.Provisional, str] = {}
        for position, push in enumerate(pushes):
            if push.is_revertible:
                line[push] = push.tried
                for undone in (earlier for earlier in pushes[:position] if earlier.tried in taken_back):
                    if not (merge := repository.revert(line[push], undone.onto, undone.tried)).conflicts:
                        line[push] = repository.commit(merge.tree, [line[push]], "Try a revert")
        return line

    async def _revert(self, push: ev.Provisional, regression: Regression, failure: GateFailure) -> bool:
        """False if the fault has to stay, since later work depends on the push. It then becomes a task."""
        state, repository = self._state, self._writer.repository
        await self._journal.until(lambda: not state.team.is_paused)
        async with self._gates_round:
            tip = state.git.tip
            if not regression.shows_in(await self._tester.run(tip, regression.scope, regression.rounds)):
                return True  # it has been mended since, or the sandbox was to blame
            merge = await asyncio.to_thread(repository.revert, tip, push.onto, push.tried)
            if merge.conflicts:
                return False
            tried = await asyncio.to_thread(repository.commit, merge.tree, [tip], "Try a revert")
            if (mended := await self._mended_by(tried, tip, push, regression)) is None:
                return False
            async with self._writer.transaction() as transaction:
                if not (self._epoch.is_stale or state.team.is_paused):
                    own = {test: why for test, why in failure.broken.items() if test in mended}
                    gone = tuple(test for test in failure.missing if test in mended)
                    found = replace(failure, broken=own, missing=gone)
                    await transaction.advance(
                        f"Revert: {push.subject}\n\n{reverts.reason(found)}",
                        [ev.Sampled(push.session, f"Revert: {push.subject}", tip, tried, is_revertible=False)],
                        layout=await transaction.with_code_of(tried),
                        announce=lambda commit: reverts.consequences(state, push, found, commit, self._tester.is_cold),
                    )
        return True

    async def _mended_by(
        self, reverted: str, tip: str, push: ev.Provisional, regression: Regression
    ) -> set[str] | None:
        """None unless the fault is gone, and nothing that passes on the tip is lost but what came with the push."""
        brought = {test for other in self._state.tests.unaudited for test in other.brought}
        scope = Scope((self._stack_tester.sample(set()) | brought) - set(push.brought))
        before, after, again = await asyncio.gather(
            self._tester.run(tip, scope),
            self._tester.run(reverted, scope),
            self._tester.run(reverted, regression.scope, regression.rounds),
        )
        held = before.passed.intersection(scope.tests or ())
        is_worse = ratchet.regressions(held, after, self._state.tests.quarantined).tests
        return None if is_worse or regression.shows_in(again) else again.passed
