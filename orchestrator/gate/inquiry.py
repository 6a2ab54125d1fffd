"""Finds out why tests failed: by chance, on the branch itself, or through a push, and then through which."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator import ids
from orchestrator.gate.examiner import Examiner, Scope
from orchestrator.rules.ratchet import Report, over_rounds, regressions
from orchestrator.sandbox.contract import SandboxError
from orchestrator.text import last_lines

QUICK_ROUNDS = 5
TESTS_WEIGHED = 20
BASE_FACTOR = 3  # the base gets this many times the reruns, since a push is blamed for what the base never shows


@dataclass(frozen=True)
class Flaky:
    """Seen both ways on one tree, with no push to blame."""

    tests: Sequence[str]


@dataclass(frozen=True)
class Rotten:
    """They no longer pass on the base either."""

    tests: Sequence[str]


@dataclass(frozen=True)
class Fault:
    """The pushes' doing, and how to bring it about again. With no tests, it is a breakdown."""

    tests: Sequence[str]
    scope: Scope
    rounds: int = 1

    @property
    def is_intermittent(self) -> bool:
        return self.rounds > 1

    def shows_in(self, report: Report) -> bool:
        return bool(report.breakdown or _lost(self.tests, report))


Finding = Flaky | Rotten | Fault


class Inquiry:
    def __init__(self, examiner: Examiner, reruns: int) -> None:
        self._examiner, self._reruns = examiner, reruns

    async def weigh(self, base: str, top: str, lost: Sequence[str], scope: Scope) -> Finding:
        """`lost` passed on `base`, and did not on `top` when `scope` was run. If it is empty, that run broke down."""
        if not lost:
            await self._run_base(base, scope)
            return Fault((), scope)
        tests = witnesses(lost)
        alone = Scope(tests)
        on_top, on_base = await self._compare(base, top, alone, QUICK_ROUNDS, QUICK_ROUNDS)
        firm = [test for test in _lost(tests, on_top) if test not in on_top.unsteady and test in on_base.passed]
        if firm and not on_base.unsteady:
            return Fault(firm, Scope(firm))
        if not on_base.unsteady.intersection(tests):
            factor = 1 if _lost(tests, on_base) else BASE_FACTOR
            more = await self._compare(base, top, alone, self._reruns, factor * self._reruns)
            on_top, on_base = over_rounds([on_top, more[0]]), over_rounds([on_base, more[1]])
        if flaky := [test for test in tests if test in on_base.unsteady]:
            return Flaky(flaky)
        if again := [test for test in _lost(tests, on_top) if test in on_base.passed]:
            return Fault(again, Scope(again), self._reruns)
        return await self._weigh_in_company(base, top, tests, scope, on_base)

    async def first_with(self, fault: Fault, commits: Sequence[str]) -> int:
        """By bisection. The first commit is free of the fault, and the last has it."""
        good, bad = 0, len(commits) - 1
        while bad - good > 1:
            middle = (good + bad) // 2
            report = await self._examiner.run(commits[middle], fault.scope, fault.rounds, tries=2 if fault.tests else 1)
            good, bad = (good, middle) if fault.shows_in(report) else (middle, bad)
        return bad

    async def _compare(self, base: str, top: str, scope: Scope, on_top: int, on_base: int) -> tuple[Report, Report]:
        reports = await asyncio.gather(self._examiner.run(top, scope, on_top), self._examiner.run(base, scope, on_base))
        return reports[0], await self._run_base(base, scope) if reports[1].breakdown else reports[1]

    async def _weigh_in_company(
        self, base: str, top: str, tests: Sequence[str], scope: Scope, alone_on_base: Report
    ) -> Finding:
        """Alone, the tests do the same on both trees. But one test can pass, or fail, only after another."""
        passes_alone = not _lost(tests, alone_on_base)
        if passes_alone and not _lost(tests, await self._examiner.run(top, scope)):
            return Flaky(tests)
        if lost := _lost(tests, await self._run_base(base, scope)):
            return Rotten(lost)
        if passes_alone or _lost(tests, await self._examiner.run(top, scope)):
            return Fault(tests, scope)
        return Flaky(tests)

    async def _run_base(self, base: str, scope: Scope) -> Report:
        """With no cache, so that the set-up runs too. If that breaks down, nobody's push can be judged."""
        report = await self._examiner.run_afresh(base, scope)
        if report.breakdown:
            raise SandboxError(
                "the gate can no longer test the branch itself, which is no push's fault. "
                f"`swarm doctor` tries it, and `swarm run` resumes.\n{last_lines(report.breakdown, 12)}"
            )
        return report


def witnesses(lost: Sequence[str]) -> list[str]:
    """The few that are run again. A `verify` mostly fails through a test that it runs, and takes longer to."""
    return ([test for test in lost if not ids.is_command(test)] or list(lost))[:TESTS_WEIGHED]


def _lost(tests: Sequence[str], report: Report) -> list[str]:
    return regressions(tests, report).tests
