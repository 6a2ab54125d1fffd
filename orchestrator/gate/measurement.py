"""Sets the ratchet's baseline from the tip, as a fresh clone of it would run."""

from collections.abc import Sequence
from contextlib import closing

from orchestrator.errors import SetupError
from orchestrator.gate.baseline import Baseline
from orchestrator.gate.commit_tester import CommitTester, Scope
from orchestrator.gate.epoch import Epoch
from orchestrator.gate.run_record import RunRecord
from orchestrator.gate.runner import JobRunner
from orchestrator.gate.triage import COMPANY_ROUNDS, Symptom
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import pacing
from orchestrator.rules.ratchet import SuiteReport, Timing
from orchestrator.settings import Settings
from orchestrator.text import last_lines


class Measurement:
    def __init__(
        self, settings: Settings, journal: Journal, runner: JobRunner, cold: CommitTester, baseline: Baseline
    ) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._runner, self._cold, self._baseline = runner, cold, baseline
        self.timing = Timing(suite=journal.state.tests.suite_seconds or 0)  # of a cold run

    @property
    def seconds(self) -> float:
        return pacing.pace_for(self.timing, 1).seconds

    async def take(self) -> None:
        state, epoch, commit = self._state, Epoch(self._state), self._state.git.tip
        scope = Scope(None if self._settings.config.gate.enabled else [])
        with closing(RunRecord(self._journal, ev.RunPurpose.BASELINE, self.timing, self.seconds)) as record:
            report = await self._cold.run_afresh(commit, scope, may_warm=True)
            record.complete(report.timing)
            report, flaky = await self._baseline.confirm(report, lambda scope: self._cold.run_afresh(commit, scope))
            broken = await self.never_passing(commit, report)
        if epoch.is_stale:
            return
        if report.breakdown:
            raise SetupError(f"the branch cannot be tested as it stands: {last_lines(report.breakdown, 12)}")
        self._runner.keep_warm(commit)
        self.timing = report.timing
        if flaky:
            self._baseline.quarantine(sorted(flaky), flaky)
        if broken:
            self._journal.record(ev.Steadied(tuple(broken), always_fail=True))
        checked = [ev.ColdChecked(commit)] if state.tests.unchecked else []
        verified = [ev.Verified(commit)] if report.results else []
        counted = self._baseline.count_diagnostics(report, is_whole=True)
        self._journal.record(*self._baseline.adopt(report, is_afresh=True), *counted, *verified, *checked)
        self._baseline.assign_tasks()

    async def never_passing(self, commit: str, report: SuiteReport) -> Sequence[str]:
        """The quarantined tests that are no longer flaky, but broken. A series of rounds ends when any test wavers."""
        results = report.by_id
        tests = [test for test in self._state.tests.quarantined if test in results and results[test].status == "failed"]
        for is_alone, rounds in ((True, self._settings.config.gate.reruns), (False, COMPANY_ROUNDS)):
            earlier = None
            while tests and tests != earlier:
                again = await self._cold.run(commit, Scope(tests if is_alone else None), rounds)
                earlier, tests = tests, [] if again.breakdown else Symptom.NEVER_PASSES.among(tests, again)
        return tests
