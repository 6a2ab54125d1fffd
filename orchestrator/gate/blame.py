"""Decides what to do about a stack that failed. Only a push that fails by itself is refused."""

import asyncio
from dataclasses import dataclass

from orchestrator.gate.commit_tester import Scope
from orchestrator.gate.stack_tester import Stack, StackResult, StackTester
from orchestrator.gate.triage import BadCache, FailsOnBase, Flaky, Regression, Triage, witnesses
from orchestrator.journal.events import Doubted
from orchestrator.journal.store import Journal
from orchestrator.rules.verdicts import GateFailure, LandingRequest

CONFIRMATIONS = 3


@dataclass(frozen=True)
class Refuse:
    request: LandingRequest
    failure: GateFailure
    is_intermittent: bool = False


@dataclass(frozen=True)
class Shrink:
    """It takes company to fail, so those ahead go first."""

    limit: int


Ruling = Refuse | Shrink | Flaky | FailsOnBase | BadCache


class Blame:
    def __init__(self, journal: Journal, stack_tester: StackTester, triage: Triage) -> None:
        self._journal, self._stack_tester, self._triage = journal, stack_tester, triage

    async def rule_on(self, stack: Stack, trial: StackResult) -> list[Ruling]:
        lost = witnesses(trial.failure.lost)
        if not (lost or trial.failure.breakdown):
            return await self._unfinished(stack, trial)
        # Most failures are plain ones, so the search starts while the failure is still being weighed.
        guess = Regression(lost, Scope(lost))
        finding, count = await asyncio.gather(
            self._triage.weigh(stack.commits[0], stack.commits[-1], lost, trial.scope),
            self._triage.first_with(guess, stack.commits if lost else stack.commits[:2]),
        )
        if not isinstance(finding, Regression):
            return [finding]
        if others := tuple(test for test in lost if test not in finding.tests):
            self._journal.record(Doubted(others, tuple(request.session for request in stack.requests)))
        if not finding.is_plain:
            count = await self._triage.first_with(finding, stack.commits)
        return [await self._confirm(stack, trial, count - 1, finding)]

    async def _confirm(self, stack: Stack, trial: StackResult, position: int, regression: Regression) -> Ruling:
        request, is_alone = stack.requests[position], len(stack.requests) == 1
        if is_alone and not regression.is_intermittent:
            return Refuse(request, trial.failure)
        rounds = regression.rounds * (CONFIRMATIONS if regression.is_intermittent else 1)
        # Where it is quick, all that was lost is run, so that the agent hears of all that it broke.
        alone = await self._test_alone(request, trial, None if regression.is_plain else regression.scope, rounds)
        is_guilty = alone is not None and regression.shows_in(alone.report)
        if is_alone and not is_guilty:
            return Flaky(regression.tests)
        if regression.is_intermittent:  # or the same work would get through on a lucky run
            suspects = [request] if is_guilty else stack.requests
            self._journal.record(Doubted(tuple(regression.tests), tuple(suspect.session for suspect in suspects)))
        if alone and is_guilty:
            return Refuse(request, alone.failure, regression.is_intermittent)
        return Shrink(position or len(stack.requests) // 2)

    async def _unfinished(self, stack: Stack, trial: StackResult) -> list[Ruling]:
        """Nothing broke, but tasks that pushes call done are not."""
        if len(stack.requests) == 1:
            return [Refuse(stack.requests[0], trial.failure)]
        suspects = [r for r in stack.requests if any(task.id in trial.failure.tasks for task in r.finishes)]
        tried = {request: await self._test_alone(request, trial) for request in suspects}
        rulings: list[Ruling] = [
            Refuse(r, alone.failure) for r, alone in tried.items() if alone and alone.failure.tasks
        ]
        return rulings or [Shrink(stack.requests.index(suspects[0]) or len(stack.requests) // 2)]

    async def _test_alone(
        self, request: LandingRequest, trial: StackResult, scope: Scope | None = None, rounds: int = 1
    ) -> StackResult | None:
        """None if it does not even merge without those ahead of it."""
        alone = await self._stack_tester.stack([request])
        return await self._stack_tester.test_again(alone, trial, scope, rounds) if alone.requests else None
