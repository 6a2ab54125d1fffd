"""Tests the branch as a fresh clone would: whole, in order, and without the build cache.

It runs beside the queue from time to time, and once more when the work is finished.
"""

from collections.abc import Sequence
from contextlib import closing

from orchestrator.concurrency import at_most, until_either
from orchestrator.gate.audit import Audit
from orchestrator.gate.cold_runs import ColdRuns
from orchestrator.gate.epoch import Epoch
from orchestrator.gate.measurement import Measurement
from orchestrator.gate.own_files import OwnFiles
from orchestrator.gate.run_record import RunRecord
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import goal, verdicts
from orchestrator.rules.ratchet import SuiteReport
from orchestrator.settings import Settings

MIN_INTERVAL = 60
INTERVAL_IN_RUNS = 10


class ColdCheck:
    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        runs: ColdRuns,
        audit: Audit,
        measurement: Measurement,
        own_files: OwnFiles,
    ) -> None:
        """`audit` runs its tests cold too."""
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._runs, self._audit = runs, audit
        self._measurement, self._own_files = measurement, own_files
        self._has_failed = False  # and has not passed since

    async def serve(self) -> None:
        state, journal = self._state, self._journal
        while True:
            await journal.until(lambda: state.tests.unchecked and state.tests.is_measured)
            if not self._has_failed:
                interval = max(MIN_INTERVAL, INTERVAL_IN_RUNS * self._measurement.seconds)
                await at_most(interval, journal.until(self._is_awaited))
            await journal.until(lambda: not state.tests.unaudited)
            if state.tests.unchecked and state.tests.is_measured:
                await self._check(state.git.tip, list(state.tests.unchecked))

    def _is_awaited(self) -> bool:
        return goal.awaits_a_cold_check(self._state, self._settings.config)

    async def _check(self, commit: str, pushes: Sequence[ev.Provisional]) -> None:
        state, epoch, version = self._state, Epoch(self._state), self._state.git.code_version
        required, is_last = set(state.tests.passing), self._is_awaited()

        def is_outdated() -> bool:
            return epoch.is_stale or (version != state.git.code_version and self._is_awaited())

        timing, seconds = self._measurement.timing, self._measurement.seconds
        with closing(RunRecord(self._journal, ev.RunPurpose.COLD_CHECK, timing, seconds)) as record:
            report = await until_either(self._run(commit, is_last), self._journal.until(is_outdated))
            if report is None:
                return
            record.complete(report.timing)
            is_broken = is_last and bool(await self._measurement.never_passing(commit, report))
            # What later pushes have renamed or retired is no longer asked for.
            while failure := verdicts.failure(state, sorted(required & state.tests.passing.keys()), (), report):
                if epoch.is_stale:
                    return
                record.fail()
                self._has_failed = True
                if (conceded := await self._audit.trace(commit, pushes, failure)) is None:
                    return
                if not conceded or any(test not in state.tests.quarantined for test in conceded):
                    is_broken = True
                    break
                required.difference_update(conceded)
        if not epoch.is_stale:
            self._has_failed = False
            self._journal.record(ev.ColdCheckFailed() if is_broken else ev.ColdChecked(commit, pushes[-1].tried))

    async def _run(self, commit: str, is_last: bool) -> SuiteReport:
        """The last run is of the tree that the user gets, with swarm's own files, unless they are what fails."""
        if is_last and (report := await self._own_files.prove()):
            return report
        return await self._runs.run(commit)
