"""Finds out why tests failed: by chance, on the branch itself, or through a push, and then through which.

Every comparison runs both trees in the same way, so that neither a cache nor a busy machine counts against a push.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from orchestrator import ids
from orchestrator.concurrency import Limiter
from orchestrator.gate.commit_tester import CommitTester, Scope
from orchestrator.rules.ratchet import SuiteReport, over_rounds, regressions
from orchestrator.sandbox.contract import SandboxError
from orchestrator.text import last_lines

QUICK_ROUNDS = 5
COMPANY_ROUNDS = 3
TESTS_WEIGHED = 20
PROBES_AT_ONCE = 4  # or one for each worker, if that is more
BASE_FACTOR = 5  # further reruns of the base, before a push is blamed for something that happens only now and then


@dataclass(frozen=True)
class Flaky:
    """Seen both ways on one tree, with no push to blame."""

    tests: Sequence[str]


@dataclass(frozen=True)
class FailsOnBase:
    """They no longer pass on the base either."""

    tests: Sequence[str]


@dataclass(frozen=True)
class BadCache:
    """The base breaks down too, but not without the build cache."""


class Symptom(Enum):
    """What a fault looks like, over the rounds of a run."""

    SOMETIMES_FAILS = "sometimes fails"
    NEVER_PASSES = "never passes"
    NEVER_RUNS = "never runs"

    def among(self, tests: Sequence[str], report: SuiteReport) -> list[str]:
        lost = regressions(tests, report)
        found = lost.missing if self is Symptom.NEVER_RUNS else lost.tests
        return [test for test in found if self is Symptom.SOMETIMES_FAILS or test not in report.unsteady]


@dataclass(frozen=True)
class Regression:
    """The pushes' doing, and how to bring it about again. With no tests, it is a breakdown."""

    tests: Sequence[str]
    scope: Scope
    symptom: Symptom = Symptom.NEVER_PASSES
    rounds: int = 1

    @property
    def is_intermittent(self) -> bool:
        return self.symptom is Symptom.SOMETIMES_FAILS

    @property
    def is_plain(self) -> bool:
        """One run of its tests alone shows it."""
        return self == Regression(self.tests, Scope(self.tests))

    def shows_in(self, report: SuiteReport) -> bool:
        return bool(report.breakdown or self.symptom.among(self.tests, report))


Finding = Flaky | FailsOnBase | BadCache | Regression


class Triage:
    def __init__(self, tester: CommitTester, reruns: int, workers: Callable[[], int] = lambda: 1) -> None:
        self._tester, self._reruns = tester, reruns
        self.probes = Limiter(lambda: max(PROBES_AT_ONCE, workers()))

    async def weigh(self, base: str, top: str, lost: Sequence[str], scope: Scope) -> Finding:
        """`lost` passed on `base`, and did not on `top` when `scope` was run. If it is empty, that run broke down."""
        scope = replace(scope, finishing=())  # on the base those fail, or hang
        try:
            if lost:
                return await self._weigh_alone(base, top, witnesses(lost), scope)
            await self._run_base(base, scope)
            await self._require_cold_base(base, scope)  # the set-up, which a warm run skips, may be what is broken
            return Regression((), scope)
        except _BaseBrokeDown:
            await self._require_cold_base(base, scope)
            return BadCache()

    async def plainly_broken(self, base: str, top: str, tests: Sequence[str]) -> Sequence[str]:
        """The first step of `weigh`, for failures that come in while the other tests are still running."""
        try:
            return _plainly_broken(tests, *await self._compare(base, top, Scope(tests), QUICK_ROUNDS))
        except _BaseBrokeDown:
            return ()

    async def lost_on(self, commit: str, tests: Sequence[str]) -> list[str]:
        return _lost(tests, await self._tester.run(commit, Scope(tests)))

    async def locate(self, tests: Sequence[str], commits: Sequence[str]) -> dict[str, list[str]]:
        """The commits that break the tests, each with its own. One bisection, which forks where the tests part ways.

        Its steps share sandboxes, so what it finds has to be confirmed in a clean one.
        """
        if not tests or len(commits) <= 2:
            return {commits[-1]: list(tests)} if tests else {}
        middle = (len(commits) - 1) // 2
        async with self.probes:
            early = _lost(tests, await self._tester.run(commits[middle], Scope(tests, is_probe=True)))
        late = [test for test in tests if test not in early]
        left, right = await asyncio.gather(
            self.locate(early, commits[: middle + 1]), self.locate(late, commits[middle:])
        )
        return left | right

    async def first_with(self, regression: Regression, commits: Sequence[str]) -> int:
        """By bisection. The first commit is free of the fault, and the last has it."""
        good, bad = 0, len(commits) - 1
        while bad - good > 1:
            middle = (good + bad) // 2
            report = await self._tester.run(
                commits[middle], regression.scope, regression.rounds, tries=2 if regression.tests else 1
            )
            good, bad = (good, middle) if regression.shows_in(report) else (middle, bad)
        return bad

    async def _weigh_alone(self, base: str, top: str, tests: Sequence[str], scope: Scope) -> Finding:
        alone, reruns = Scope(tests), self._reruns
        on_top, on_base = await self._compare(base, top, alone, QUICK_ROUNDS)
        if firm := _plainly_broken(tests, on_top, on_base):
            return Regression(firm, Scope(firm))
        ran = [result.id for result in on_base.results if result.id in tests and result.status != "skipped"]
        if gone := Symptom.NEVER_RUNS.among(ran, on_top):
            return Regression(gone, Scope(gone), Symptom.NEVER_RUNS)

        if not on_base.unsteady.intersection(tests):
            more_top, more_base = await self._compare(base, top, alone, reruns)
            on_top, on_base = over_rounds([on_top, more_top]), over_rounds([on_base, more_base])
        again = [test for test in _lost(tests, on_top) if test in on_base.passed]
        if again and not on_base.unsteady.intersection(tests):
            on_base = over_rounds([on_base, await self._run_base(base, Scope(again), BASE_FACTOR * reruns)])
            if flaky := [test for test in again if test in on_base.unsteady]:
                return Flaky(flaky)
            if on_base.rounds < 2 * reruns:  # they are too slow to show that the branch is steadier
                return Flaky(again)
            return Regression(again, Scope(again), Symptom.SOMETIMES_FAILS, reruns)
        if flaky := [test for test in tests if test in on_base.unsteady]:
            return await self._weigh_flaky(top, flaky, on_top)
        return await self._weigh_in_company(base, top, tests, scope)

    async def _weigh_flaky(self, top: str, flaky: Sequence[str], on_top: SuiteReport) -> Finding:
        """That a test is flaky is no licence to break it for good."""
        broken, earlier = Symptom.NEVER_PASSES.among(flaky, on_top), None
        while broken and broken != earlier:  # the rounds end when any test wavers
            report = await self._tester.run(top, Scope(broken), self._reruns)
            earlier, broken = broken, Symptom.NEVER_PASSES.among(broken, report)
        return Regression(broken[:1], Scope(broken[:1]), Symptom.NEVER_PASSES, self._reruns) if broken else Flaky(flaky)

    async def _weigh_in_company(self, base: str, top: str, tests: Sequence[str], scope: Scope) -> Finding:
        """Alone, the tests do the same on both trees. But one test can pass, or fail, only after another."""
        on_top = await self._tester.run(top, scope, COMPANY_ROUNDS)
        if not (again := _lost(tests, on_top)):
            return Flaky(tests)
        on_base = await self._run_base(base, scope, 2 * COMPANY_ROUNDS)
        if flaky := [test for test in tests if test in on_base.unsteady]:
            return Flaky(flaky)
        if fails_on_base := _lost(tests, on_base):
            return FailsOnBase(fails_on_base)
        if firm := Symptom.NEVER_PASSES.among(again, on_top):
            return Regression(firm, scope)
        return Regression(again, scope, Symptom.SOMETIMES_FAILS, COMPANY_ROUNDS)

    async def _compare(self, base: str, top: str, scope: Scope, rounds: int) -> tuple[SuiteReport, SuiteReport]:
        on_top, on_base = await asyncio.gather(*(self._tester.run(commit, scope, rounds) for commit in (top, base)))
        if on_base.breakdown:
            raise _BaseBrokeDown
        return on_top, on_base

    async def _run_base(self, base: str, scope: Scope, rounds: int = 1) -> SuiteReport:
        if (report := await self._tester.run(base, scope, rounds)).breakdown:
            raise _BaseBrokeDown
        return report

    async def _require_cold_base(self, base: str, scope: Scope) -> None:
        if breakdown := (await self._tester.run_afresh(base, replace(scope, first=(), shards=1))).breakdown:
            raise SandboxError(
                "the gate can no longer test the branch itself, which is no push's fault. "
                f"`swarm doctor` tries it, and `swarm run` resumes.\n{last_lines(breakdown, 12)}"
            )


class _BaseBrokeDown(Exception):
    pass


def witnesses(lost: Sequence[str]) -> list[str]:
    """The few that are run again. A `verify` mostly fails through a test that it runs, and takes longer to."""
    return ([test for test in lost if not ids.is_command(test)] or list(lost))[:TESTS_WEIGHED]


def _plainly_broken(tests: Sequence[str], on_top: SuiteReport, on_base: SuiteReport) -> list[str]:
    steady = [] if on_base.unsteady.intersection(tests) else [test for test in tests if test in on_base.passed]
    return Symptom.NEVER_PASSES.among(steady, on_top)


def _lost(tests: Sequence[str], report: SuiteReport) -> list[str]:
    return regressions(tests, report).tests
