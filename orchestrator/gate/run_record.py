"""Tells the journal how far one test run is, and what its time went on."""

from collections.abc import Sequence

from orchestrator.concurrency import now
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules.ratchet import Timing

STEPS = 10  # reports of progress, at most


class RunRecord:
    """`usual` is the timing of earlier runs, by which one that is cut short is accounted."""

    def __init__(
        self,
        journal: Journal,
        purpose: ev.RunPurpose,
        usual: Timing,
        seconds: float,
        pushes: Sequence[str] = (),
        shards: int = 1,
        tests: int | None = None,
    ) -> None:
        known = journal.state.tests
        self._journal, self._timing, self._number = journal, usual, journal.state.events + 1
        self._total = len(known.passing) + len(known.failing) if tests is None else tests
        self._began, self._done, self._told, self._is_complete = now(), 0, 0, False
        self._first_pass: float | None = None  # how long it took, up to its end or its first failure
        journal.record(ev.GateRunStarted(self._number, purpose, tuple(pushes), seconds, self._total, shards))

    @property
    def age(self) -> float:
        return now() - self._began

    def advance(self, tests: int) -> None:
        self._done += tests
        if self._first_pass is None and self._told + self._total / STEPS <= self._done < self._total:
            self._told = self._done
            self._journal.record(ev.GateRunAdvanced(self._number, self._done))

    def fail(self) -> None:
        self._first_pass = self._first_pass or self.age
        self._journal.record(ev.GateRunAdvanced(self._number, self._done, is_failing=True))

    def complete(self, timing: Timing) -> None:
        self._first_pass, self._timing, self._done, self._is_complete = self.age, timing, self._total, True

    def close(self) -> None:
        timing, age = self._timing, self.age
        first_pass = self._first_pass or age
        startup = min(timing.startup, first_pass)
        checks = (first_pass - startup) * timing.checks / (timing.suite + timing.checks or 1)
        startup, suite, checks, reruns = (
            round(part, 3) for part in (startup, first_pass - startup - checks, checks, age - first_pass)
        )
        if not self._journal.failure:
            self._journal.record(ev.GateRunEnded(self._number, startup, suite, checks, reruns, self._is_complete))
