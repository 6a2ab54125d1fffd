"""Merges pushes onto the tip, tests the result, and finds which push a failure belongs to."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.gate.runner import Job, Runner
from orchestrator.journal.state import State
from orchestrator.rules import ratchet, verdicts
from orchestrator.rules.paths import Protection
from orchestrator.rules.ratchet import Report
from orchestrator.rules.verdicts import Objection, Request
from orchestrator.upstream.repository import Repository


@dataclass
class Stack:
    """Requests merged in order onto the tip. `commits[n]` holds the first n of them."""

    commits: list[str]
    requests: list[Request] = field(default_factory=list)
    changes_code: bool = False
    unmergeable: dict[Request, str] = field(default_factory=dict)  # left out, with the reason

    def first(self, count: int) -> "Stack":
        return Stack(self.commits[: count + 1], self.requests[:count], self.changes_code)


@dataclass(frozen=True)
class Trial:
    report: Report
    objection: Objection
    is_of_whole_suite: bool


class Trials:
    def __init__(
        self, state: State, repository: Repository, runner: Runner, protection: Protection, runs_suite: bool
    ) -> None:
        self._state, self._repository, self._runner = state, repository, runner
        self._protection, self._runs_suite = protection, runs_suite

    async def stack(self, batch: Sequence[Request]) -> Stack:
        return await asyncio.to_thread(self._merge, self._state.tip, batch)

    async def test(self, stack: Stack, only: Objection | None = None) -> Trial:
        """Run everything that the stack has to pass, or only what `only` found failing."""
        finishing = [task for request in stack.requests for task in request.finishes]
        required = set(self._state.passing) - self.retired_by(stack)
        tests: list[str] | None = None if self._runs_suite and stack.changes_code else []
        if only is not None and not only.breakdown:
            finishing = [task for task in finishing if task.id in only.tasks]
            tests = sorted(required.intersection(only.lost))
        if any(map(verdicts.is_judged_by_tests, finishing)):
            tests = None
        checks = {task.id: task.verify for task in finishing if task.verify}
        report = await self._runner.run(Job(stack.commits[-1], tests, checks))
        retires = [pattern for request in stack.requests for pattern in request.retires]
        found = verdicts.objection(self._state, required if tests is None else set(tests), finishing, report, retires)
        return Trial(report, found, is_of_whole_suite=tests is None and self._runs_suite)

    async def suspect(self, stack: Stack, objection: Objection) -> int:
        """The position of the push whose task failed or, by bisection, of the first that brings the failure."""
        for position, request in enumerate(stack.requests):
            if any(task.id in objection.tasks for task in request.finishes):
                return position
        passes, fails = 0, len(stack.requests)
        while fails - passes > 1:
            middle = (passes + fails) // 2
            trial = await self.test(stack.first(middle), only=objection)
            passes, fails = (passes, middle) if trial.objection else (middle, fails)
        return passes

    async def fail_on_the_tip(self, tests: Sequence[str]) -> bool:
        return bool(tests and ratchet.regressions(tests, await self._runner.run(Job(self._state.tip, tests, {}))).tests)

    def retired_by(self, stack: Stack) -> set[str]:
        patterns = [pattern for request in stack.requests for pattern in request.retires]
        return ratchet.retirable(self._state.passing, patterns, self._protection)

    def _merge(self, tip: str, batch: Sequence[Request]) -> Stack:
        stack = Stack([tip])
        for request in batch:
            top = stack.commits[-1]
            merge = self._repository.merge(top, request.commit)
            # Protection is checked on arrival too, but only the merge shows all that a push would change.
            work = [change for change in self._repository.changes(top, merge.tree) if not change.in_lock_folder]
            forbidden = [change.path for change in work if self._protection.forbids(change.path, not change.before)]
            if not merge.conflicts and not forbidden:
                stack.commits.append(self._repository.commit(merge.tree, [top, request.commit], "Try a push"))
                stack.requests.append(request)
                stack.changes_code |= bool(work)
            elif not stack.requests:  # otherwise it waits: the push that it clashes with may not land
                stack.unmergeable[request] = (
                    verdicts.conflict(merge.conflicts, self._state.branch)
                    if merge.conflicts
                    else f"Refused: {verdicts.protected(forbidden[0])}"
                )
        return stack
