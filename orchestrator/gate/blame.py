"""Decides what to do about a stack that failed. Only a push that fails by itself is refused."""

import asyncio
from dataclasses import dataclass

from orchestrator.gate.examiner import Scope
from orchestrator.gate.inquiry import BadCache, Fault, Flaky, Inquiry, Rotten, witnesses
from orchestrator.gate.trials import Stack, Trial, Trials
from orchestrator.journal.events import Doubted
from orchestrator.journal.store import Journal
from orchestrator.rules.verdicts import Objection, Request

CONFIRMATIONS = 3


@dataclass(frozen=True)
class Refuse:
    request: Request
    objection: Objection
    is_intermittent: bool = False


@dataclass(frozen=True)
class Shrink:
    """It takes company to fail, so those ahead go first."""

    limit: int


Ruling = Refuse | Shrink | Flaky | Rotten | BadCache


class Blame:
    def __init__(self, journal: Journal, trials: Trials, inquiry: Inquiry) -> None:
        self._journal, self._trials, self._inquiry = journal, trials, inquiry

    async def rule_on(self, stack: Stack, trial: Trial) -> list[Ruling]:
        lost = witnesses(trial.objection.lost)
        if not (lost or trial.objection.breakdown):
            return await self._unfinished(stack, trial)
        # Most failures are plain ones, so the search starts while the failure is still being weighed.
        guess = Fault(lost, Scope(lost))
        finding, count = await asyncio.gather(
            self._inquiry.weigh(stack.commits[0], stack.commits[-1], lost, trial.scope),
            self._inquiry.first_with(guess, stack.commits if lost else stack.commits[:2]),
        )
        if not isinstance(finding, Fault):
            return [finding]
        if others := tuple(test for test in lost if test not in finding.tests):
            self._journal.record(Doubted(others, tuple(request.session for request in stack.requests)))
        if not finding.is_plain:
            count = await self._inquiry.first_with(finding, stack.commits)
        return [await self._confirm(stack, trial, count - 1, finding)]

    async def _confirm(self, stack: Stack, trial: Trial, position: int, fault: Fault) -> Ruling:
        request, is_alone = stack.requests[position], len(stack.requests) == 1
        if is_alone and not fault.is_intermittent:
            return Refuse(request, trial.objection)
        rounds = fault.rounds * (CONFIRMATIONS if fault.is_intermittent else 1)
        # Where it is quick, all that was lost is run, so that the agent hears of all that it broke.
        alone = await self._test_alone(request, trial, None if fault.is_plain else fault.scope, rounds)
        is_guilty = alone is not None and fault.shows_in(alone.report)
        if is_alone and not is_guilty:
            return Flaky(fault.tests)
        if fault.is_intermittent:  # or the same work would get through on a lucky run
            suspects = [request] if is_guilty else stack.requests
            self._journal.record(Doubted(tuple(fault.tests), tuple(suspect.session for suspect in suspects)))
        if alone and is_guilty:
            return Refuse(request, alone.objection, fault.is_intermittent)
        return Shrink(position or len(stack.requests) // 2)

    async def _unfinished(self, stack: Stack, trial: Trial) -> list[Ruling]:
        """Nothing broke, but tasks that pushes call done are not."""
        if len(stack.requests) == 1:
            return [Refuse(stack.requests[0], trial.objection)]
        suspects = [r for r in stack.requests if any(task.id in trial.objection.tasks for task in r.finishes)]
        tried = {request: await self._test_alone(request, trial) for request in suspects}
        rulings: list[Ruling] = [
            Refuse(r, alone.objection) for r, alone in tried.items() if alone and alone.objection.tasks
        ]
        return rulings or [Shrink(stack.requests.index(suspects[0]) or len(stack.requests) // 2)]

    async def _test_alone(
        self, request: Request, trial: Trial, scope: Scope | None = None, rounds: int = 1
    ) -> Trial | None:
        """None if it does not even merge without those ahead of it."""
        alone = await self._trials.stack([request])
        return await self._trials.test_again(alone, trial, scope, rounds) if alone.requests else None
