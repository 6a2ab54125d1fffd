"""Keeps the journal's record of which tests pass on the branch, and of the tasks that follow from the others."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain

from orchestrator import ids
from orchestrator.gate.commit_tester import Scope
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import diagnostics, measures, ratchet, timeouts, varying_ids, verdicts
from orchestrator.rules.diagnostic_tasks import diagnostic_tasks
from orchestrator.rules.failures import failure_tasks, flaky_tasks
from orchestrator.rules.ratchet import BY_THE_USER, CaseResult, SuiteReport
from orchestrator.settings import Settings
from orchestrator.tasks import Task
from test_harness.selection import Patterns

BY_A_COMMIT = "a commit retired them"
BY_THEMSELVES = "they do not pass on the branch itself"

_patterns = lru_cache(maxsize=1)(Patterns)


class Baseline:
    def __init__(self, settings: Settings, journal: Journal) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._latest = SuiteReport()  # of the whole suite
        self._files: dict[str, list[CaseResult]] = {}  # the checked ones on the tip, by suite

    @property
    def _retired(self) -> Patterns:
        return _patterns(self._settings.config.retired, self._state.user.tests_set_aside)

    async def confirm(
        self, report: SuiteReport, run: Callable[[Scope], Awaitable[SuiteReport]]
    ) -> tuple[SuiteReport, dict[str, str]]:
        """Run the same tree again if a test was lost or newly timed out, or a random-looking id does not come back.

        Returns the report with templates for the ids that vary, and the failures that did not happen again.
        One timeout is not among those, since it shows only that the machine was busy.
        """
        tests = self._state.tests
        if report.breakdown or not report.results:
            return report, {}
        held = [test for test in tests.passing if test not in self._retired]
        lost = ratchet.regressions(held, report, tests.quarantined)
        is_in_doubt = lost.broken or timeouts.has_new_timeouts(self._state, report)
        if not is_in_doubt and all(map(ids.is_command, lost.missing)):
            suspects = varying_ids.suspects(tests, report)
            if not suspects or {r.id for r in (await run(Scope(suspects))).results}.issuperset(suspects):
                return report, {}
        again = timeouts.without_single_timeouts(report, await run(Scope()))
        passed = again.passed
        flaky = {test: why for test, why in lost.broken.items() if test in passed and not timeouts.is_timeout(why)}
        return varying_ids.between_runs(tests, report, again), flaky

    def adopt(
        self,
        report: SuiteReport,
        by_commits: Collection[str] = (),
        newer: Collection[str] = (),
        is_afresh: bool = False,
    ) -> list[ev.Event]:
        """The events that make a run of the whole suite the branch's own. No test leaves the ratchet without one."""
        state, by_user = self._state, self._retired_by_user(report)
        if state.tests.is_measured:  # so no push of the user's accounts for a test that has vanished
            report = varying_ids.since_measured(state.tests, report, {*by_user, *by_commits, *newer})
        self._latest = report
        lost = ratchet.regressions(
            sorted(state.tests.passing.keys() - by_user - set(newer)), report, state.tests.quarantined
        )
        fails_on_base = [test for test in lost.tests if test not in by_commits]
        reasons = {
            BY_THE_USER: sorted(by_user - state.tests.retired.keys()),
            BY_A_COMMIT: [test for test in lost.tests if test in by_commits],
            BY_THEMSELVES: fails_on_base,
        }
        values = measures.new_baselines(self._settings.config.ratchets, report, {} if is_afresh else state.tests.values)
        return [
            *(ev.Retired(tuple(tests), reason) for reason, tests in reasons.items() if tests),
            ratchet.measured(state, report, self._retired, values, newer),
            *self._quarantine_moved(report),
            *self._reopened(fails_on_base, lost.broken),
        ]

    def count_diagnostics(self, report: SuiteReport, is_whole: bool) -> list[ev.Event]:
        """The events that make the counts of a report on the tip the branch's own."""
        known = self._state.tests.diagnostics
        ran = {ids.name_in(result.id) for result in report.results if ids.is_a(ids.DIAGNOSTICS, result.id)}
        events: list[ev.Event] = []
        for suite in sorted(ran | set(known) if is_whole else ran & set(known)):
            self._files[suite] = diagnostics.files_of(suite, report, self._retired)
            events += diagnostics.changes(suite, known.get(suite), self._files[suite], report)
        return events

    def brought_by(self, tasks: Sequence[Task], report: SuiteReport) -> dict[str, str]:
        """What finishing these tasks adds to the ratchet at once, when the whole suite has not run. Ids to files."""
        results = (result for task in tasks for result in verdicts.results_of(task, report) if not result.check)
        passed = (r for r in results if r.status == "passed" and not ratchet.is_retired(r, self._retired))
        return {result.id: result.file or "" for result in passed if result.id not in self._state.tests.passing}

    def quarantine(self, tests: Sequence[str], reasons: Mapping[str, str]) -> None:
        """One that came and went, and did not simply fail, has to leave the ratchet: nothing could be asked of it."""
        tests = [test for test in tests if test in self._state.tests.passing]
        failed = {test: reasons[test] for test in tests if test in reasons}
        events: list[ev.Event] = [ev.Quarantined(failed)] if failed else []
        if vanished := tuple(test for test in tests if test not in failed):
            events += [ev.Retired(vanished, "they run only some of the time"), ev.Sighted(gone=vanished)]
        self._journal.record(*events)
        self.assign_tasks()

    def assign_tasks(self) -> None:
        state, config = self._state, self._settings.config
        by_file = diagnostic_tasks(state, chain(*self._files.values()), config.agents)
        tasks = (*failure_tasks(state, self._latest), *by_file, *flaky_tasks(state)) if config.failure_tasks else ()
        known = {name: task for name, task in state.backlog.unfinished.items() if task.is_from_the_gate}
        changed = tuple(task for task in tasks if known.pop(task.id, None) != task)
        if changed or known:
            self._journal.record(ev.FailuresReassigned(changed, tuple(known)))

    def _retired_by_user(self, report: SuiteReport) -> set[str]:
        """Under the ids that the journal has for them, if it has any."""
        if not self._retired:
            return set()
        tests = self._state.tests
        named = [result for result in report.results if ratchet.is_retired(result, self._retired)]
        found = {next((name for name in result.names if name in tests.retired), result.id) for result in named}
        return found | {test for test in tests.passing if test in self._retired}

    def _quarantine_moved(self, report: SuiteReport) -> Iterator[ev.Event]:
        """A flaky test takes its quarantine along to its new id."""
        before, results = self._state.tests.quarantined, report.by_id
        ran = (test for test in before if test in results and results[test].status != "skipped")
        after = {results[t].id: before[t] for t in ran if not ratchet.is_retired(results[t], self._retired)}
        reused = {result.id for result in report.results if result.id in before and result.id in report.renamed}
        if left := tuple(sorted(reused - after.keys())):
            yield ev.Steadied(left)
        if arrived := {test: why for test, why in after.items() if test not in before}:
            yield ev.Quarantined(arrived)

    def _reopened(self, tests: Sequence[str], reasons: Mapping[str, str]) -> Iterator[ev.Event]:
        for test in tests:
            if (
                ids.is_a(ids.VERIFY, test)
                and test in reasons
                and not self._state.backlog.tasks[ids.name_in(test)].marked_done
            ):
                reason = reasons[test]
                if timeouts.is_timeout(reason):
                    named = (result for result in self._latest.results if f" {result.id}: " in reason)
                    reason += f". {timeouts.evidence(self._state, test, named)}"
                yield ev.TaskReopened(ids.name_in(test), f"It was done, and no longer is: {reason}")
