"""What makes a run of a slow suite quicker than a plain one: shards, and the tests most likely to fail going first."""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from orchestrator.gate.commit_tester import Scope
from orchestrator.journal.state import State
from orchestrator.rules import pacing
from orchestrator.rules.ratchet import Timing

FAILURES_REMEMBERED = 50


class Shortcuts:
    def __init__(self, state: State, workers: Callable[[Timing], int]) -> None:
        self._state, self._workers = state, workers
        self.timing = Timing()  # of the last run that was complete
        self.are_harmful = False  # some tests pass only in their own order, or in each other's company
        self.are_suspended = False  # until the next verdict
        self._failed: deque[str] = deque(maxlen=FAILURES_REMEMBERED)
        self._passed: set[str] = set()  # in the runs that were cut short since the last complete one

    @property
    def pace(self) -> pacing.Pace:
        return pacing.pace_for(self.timing, self._workers(self.timing), self._are_on)

    def applied_to(self, scope: Scope, changed: Collection[str]) -> Scope:
        if not (self._are_on and pacing.is_selective(self.timing)) or scope.tests == set():
            return scope
        passing = self._state.tests.passing
        touched = (test for test, file in passing.items() if file in changed)
        untried = (test for test in passing if test not in self._passed) if self._passed else ()
        first = [test for test in dict.fromkeys((*reversed(self._failed), *touched, *untried)) if test in passing]
        return replace(scope, first=first, shards=self.pace.shards)

    def note_failed(self, tests: Iterable[str]) -> None:
        self._failed.extend(tests)

    def note_cut_short(self, passed: Iterable[str]) -> None:
        self._passed.update(passed)

    def note_complete(self, timing: Timing) -> None:
        self.timing = timing
        self._passed.clear()

    @property
    def _are_on(self) -> bool:
        return not (self.are_harmful or self.are_suspended)
