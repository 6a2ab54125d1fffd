"""Decides what to do about a stack that failed. Only a push that fails by itself is refused."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.gate.commit_tester import Scope
from orchestrator.gate.stack_tester import Stack, StackResult, StackTester
from orchestrator.gate.triage import BadCache, FailsOnBase, Flaky, Regression, Symptom, Triage, witnesses
from orchestrator.journal.events import Doubted
from orchestrator.journal.store import Journal
from orchestrator.rules import queue
from orchestrator.rules.ratchet import SuiteReport
from orchestrator.rules.verdicts import GateFailure, LandingRequest

CONFIRMATIONS = 3


@dataclass(frozen=True)
class Refuse:
    request: LandingRequest
    failure: GateFailure
    is_intermittent: bool = False
    is_early: bool = False  # the other tests were not waited for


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
        finding, located = await asyncio.gather(
            self._triage.weigh(stack.commits[0], stack.commits[-1], lost, trial.scope),
            self._triage.locate(lost, stack.commits),
        )
        if not isinstance(finding, Regression):
            return [finding]
        if others := tuple(test for test in lost if test not in finding.tests):
            self._journal.record(Doubted(others, _sessions(stack.requests)))
        if finding.is_plain and len(stack.requests) > 1:
            suspects = _suspects(stack, located, finding.tests)
            refusals: list[Ruling] = [*await self._refuse_the_guilty(stack, trial, suspects)]
            return refusals or [Shrink(min(suspects) or len(stack.requests) // 2)]
        return [await self._confirm(stack, trial, await self._triage.first_with(finding, stack.commits) - 1, finding)]

    async def culprits(self, stack: Stack, failure: GateFailure) -> list[Refuse]:
        """Those that plainly break these tests by themselves. Anything less clear needs the whole run's results."""
        lost = witnesses(failure.lost)
        broken, located = await asyncio.gather(
            self._triage.plainly_broken(stack.commits[0], stack.commits[-1], lost),
            self._triage.locate(lost, stack.commits),
        )
        trial = StackResult(Scope(failure.lost), SuiteReport(), failure)
        return await self._refuse_the_guilty(stack, trial, _suspects(stack, located, broken))

    async def rule_on_hang(self, stack: Stack, trial: StackResult) -> Ruling:
        """Its one push has run out of time twice, so only the branch is tried."""
        base, lost = stack.commits[0], witnesses(trial.failure.lost)
        if not lost:
            finding = await self._triage.weigh(base, stack.commits[-1], (), trial.scope)
            return Refuse(stack.requests[0], trial.failure) if isinstance(finding, Regression) else finding
        on_base = await self._triage.lost_on(base, lost)
        return FailsOnBase(on_base) if on_base else Refuse(stack.requests[0], trial.failure)

    async def _refuse_the_guilty(
        self, stack: Stack, trial: StackResult, suspects: Mapping[int, Sequence[str]]
    ) -> list[Refuse]:
        """Each runs all that was lost, so that its agent hears of all that it broke."""

        async def refusal(position: int, tests: Sequence[str]) -> Refuse | None:
            async with self._triage.probes:
                alone = await self._test_alone(stack, position, trial)
            is_guilty = alone and Symptom.NEVER_PASSES.among(tests, alone.report)
            return Refuse(stack.requests[position], alone.failure) if alone and is_guilty and alone.failure else None

        return list(filter(None, await asyncio.gather(*(refusal(*suspect) for suspect in suspects.items()))))

    async def _confirm(self, stack: Stack, trial: StackResult, position: int, regression: Regression) -> Ruling:
        request, is_alone = stack.requests[position], len(stack.requests) == 1
        if is_alone and not regression.is_intermittent:
            return Refuse(request, trial.failure)
        rounds = regression.rounds * (CONFIRMATIONS if regression.is_intermittent else 1)
        alone = await self._test_alone(stack, position, trial, regression.scope, rounds)
        is_guilty = alone is not None and regression.shows_in(alone.report)
        if is_alone and not is_guilty:
            return Flaky(regression.tests)
        if regression.is_intermittent:  # or the same work would get through on a lucky run
            suspects = [request] if is_guilty else stack.requests
            self._journal.record(Doubted(tuple(regression.tests), _sessions(suspects)))
        if alone and is_guilty:
            return Refuse(request, alone.failure, regression.is_intermittent)
        return Shrink(position or len(stack.requests) // 2)

    async def _unfinished(self, stack: Stack, trial: StackResult) -> list[Ruling]:
        """Nothing broke, but tasks that pushes call done are not."""
        if len(stack.requests) == 1:
            return [Refuse(stack.requests[0], trial.failure)]
        suspects = [r for r in stack.requests if any(task.id in trial.failure.tasks for task in r.finishes)]
        tried = {request: await self._test_alone(stack, stack.requests.index(request), trial) for request in suspects}
        rulings: list[Ruling] = [
            Refuse(request, alone.failure)
            for request, alone in tried.items()
            if alone and any(task.id in alone.failure.tasks for task in request.finishes)
        ]
        return rulings or [Shrink(stack.requests.index(suspects[0]) or len(stack.requests) // 2)]

    async def _test_alone(
        self, stack: Stack, position: int, trial: StackResult, scope: Scope | None = None, rounds: int = 1
    ) -> StackResult | None:
        """None if it does not even merge without those ahead of it."""
        request = stack.requests[position]
        alone = await self._stack_tester.stack(queue.with_prerequisites(request, stack.requests[:position]))
        return await self._stack_tester.test_again(alone, trial, scope, rounds) if request in alone.requests else None


def _suspects(stack: Stack, located: Mapping[str, Sequence[str]], broken: Sequence[str]) -> dict[int, list[str]]:
    """The places of the pushes with which the tests first fail."""
    found = {stack.commits.index(commit) - 1: [t for t in tests if t in broken] for commit, tests in located.items()}
    return {position: tests for position, tests in found.items() if tests}


def _sessions(requests: Sequence[LandingRequest]) -> tuple[int, ...]:
    return tuple(request.session for request in requests if not request.is_own)
