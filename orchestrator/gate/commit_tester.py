"""Tests one commit. Suites, hidden suites, `verify` commands and numeric ratchets all answer as tests with ids."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator import ids
from orchestrator.config.schema import Ratchet
from orchestrator.gate.diagnostic_counts import BranchCounts
from orchestrator.gate.runner import Job, JobRunner
from orchestrator.journal.state import State
from orchestrator.rules import measures, renames
from orchestrator.rules.ratchet import CaseResult, SuiteReport, over_rounds
from orchestrator.settings import Settings
from orchestrator.tasks import Task
from orchestrator.text import last_lines, one_line
from orchestrator.upstream.repository import Repository

_HIDDEN_BREAKDOWN = "the hidden tests could not be run."


@dataclass(frozen=True)
class Scope:
    """What to run."""

    tests: Collection[str] | None = None  # None for everything
    patterns: Sequence[str] = ()
    finishing: Sequence[Task] = ()  # their `verify` commands too
    first: Sequence[str] = ()
    shards: int = 1
    is_cold: bool = False
    is_probe: bool = False  # it only points to a suspect

    @property
    def has_shortcuts(self) -> bool:
        return bool(self.first) or self.shards > 1


class CommitTester:
    def __init__(
        self,
        settings: Settings,
        state: State,
        runner: JobRunner,
        is_cold: bool = False,
        repository: Repository | None = None,
    ) -> None:
        self._settings, self._state, self._runner, self._repository = settings, state, runner, repository
        self.is_cold = is_cold  # for the cold check, or once the build cache has proved harmful

    @property
    def runs_cold(self) -> bool:
        return self.is_cold or not self._state.tests.cold_for.isdisjoint(self._state.backlog.unfinished)

    async def run(
        self,
        commit: str,
        scope: Scope,
        rounds: int = 1,
        may_warm: bool = False,
        tries: int = 2,
        watch: Callable[[Sequence[CaseResult]], None] | None = None,
        timeout: float | None = None,
    ) -> SuiteReport:
        """Rounds end once two differ. A sandbox runs fewer if they are slow, but never so few as to prove nothing."""
        is_cold = self.runs_cold or scope.is_cold
        job = Job(commit, None, rounds=rounds, is_cold=is_cold, may_warm=may_warm, watch=watch, timeout=timeout)
        report = await self._run_with_tries(job, scope, tries)
        while report.rounds < rounds.bit_length() and report.results and not (report.breakdown or report.unsteady):
            report = over_rounds([report, await self._run_with_tries(replace(job, rounds=1), scope, tries)])
        return report

    async def _run_with_tries(self, job: Job, scope: Scope, tries: int) -> SuiteReport:
        """One breakdown is no evidence against a tree: the sandbox may be to blame, or what an earlier round left."""
        tests = self._state.tests
        report = await self._run(job, scope, tests.passing, tests.values, is_for_agents=True)
        if report.breakdown and (job.rounds > 1 or (tries > 1 and not report.has_timed_out)):
            return await self._run_with_tries(replace(job, rounds=1), scope, tries - 1)
        return report

    async def run_afresh(self, commit: str, scope: Scope, may_warm: bool = False) -> SuiteReport:
        """Trusting nothing from before: no cache, and no baselines. For the branch itself, so nothing is hidden."""
        done = [ids.id_of(ids.VERIFY, task) for task in self._state.backlog.tasks if self._state.is_done(task)]
        sandbox = self._settings.config.sandbox
        checks = (
            {"set-up": "true"} if sandbox.setup or sandbox.services else {}
        )  # it is tried even where there are no tests
        job = Job(commit, None, checks=checks, is_cold=True, may_warm=may_warm, times_each_check=True)
        report = await self._run(job, scope, done, {}, is_for_agents=False)
        return await self._run(job, scope, done, {}, is_for_agents=False) if report.breakdown else report

    async def _run(
        self, job: Job, scope: Scope, done: Collection[str], baselines: Mapping[str, float], is_for_agents: bool
    ) -> SuiteReport:
        commands = self._verify_commands(done if scope.tests is None else scope.tests, scope.finishing)
        if scope.tests is not None:
            scope = replace(scope, tests=renames.with_families(self._state.tests, scope.tests))
        ratchets = [
            r for r in self._settings.config.ratchets if scope.tests is None or measures.id_of(r) in scope.tests
        ]
        counts = BranchCounts(self._state, self._repository, self._settings.config.retired, not is_for_agents)
        visible = replace(
            job,
            tests=None if scope.tests is None else sorted(test for test in scope.tests if not ids.is_reserved(test)),
            patterns=[*(p for p in scope.patterns if not ids.is_reserved(p)), *counts.suites_for(scope.tests)],
            checks={**job.checks, **commands},
            measures={measures.id_of(ratchet): ratchet.run for ratchet in ratchets},
            first=scope.first,
            shards=scope.shards,
            is_probe=scope.is_probe and not (job.is_cold or self._settings.config.sandbox.sidecars),
        )
        rounds, hidden = await asyncio.gather(self._runner.run(visible), self._run_hidden(job, scope))
        rounds = [renames.follow(self._state.tests, found, scope.tests) for found in rounds]
        rounds = [_with_commands(found, commands, ratchets, baselines) for found in rounds]
        report = over_rounds([await counts.judge(job.commit, scope.tests, found) for found in rounds])
        hidden_breakdown = hidden.breakdown and (_HIDDEN_BREAKDOWN if is_for_agents else hidden.breakdown)
        return replace(
            report,
            results=(*report.results, *hidden.results),
            unsteady=report.unsteady | hidden.unsteady,
            renamed=report.renamed | hidden.renamed,
            breakdown=report.breakdown or hidden_breakdown,
            has_timed_out=report.has_timed_out or hidden.has_timed_out,
            rounds=max(report.rounds, hidden.rounds),
        )

    async def _run_hidden(self, job: Job, scope: Scope) -> SuiteReport:
        """In a sandbox of their own, of which nothing is kept."""

        def own(names: Collection[str]) -> list[str]:
            return sorted(ids.name_in(name) or "*" for name in names if ids.is_a(ids.HIDDEN, name))

        tests = None if scope.tests is None else own(scope.tests)
        job = replace(
            job, tests=tests, patterns=own(scope.patterns), checks={}, is_hidden=True, may_warm=False, watch=None
        )
        rounds = await self._runner.run(job)
        return over_rounds([renames.follow(self._state.tests, _as_hidden(found), scope.tests) for found in rounds])

    def _verify_commands(self, tests: Collection[str], finishing: Sequence[Task]) -> dict[str, str]:
        tasks = [self._state.backlog.tasks.get(ids.name_in(test)) for test in tests if ids.is_a(ids.VERIFY, test)]
        return {ids.id_of(ids.VERIFY, task.id): task.verify for task in (*tasks, *finishing) if task and task.verify}


def _hidden(test: str) -> str:
    return ids.id_of(ids.HIDDEN, test)


def _as_hidden(report: SuiteReport) -> SuiteReport:
    results = (
        replace(r, id=_hidden(r.id), aliases=tuple(map(_hidden, r.aliases)), file=None, suite=None, check=None)
        for r in report.results
    )
    return replace(report, results=tuple(results), unsteady=frozenset(map(_hidden, report.unsteady)))


def _with_commands(
    report: SuiteReport, commands: Mapping[str, str], ratchets: Sequence[Ratchet], baselines: Mapping[str, float]
) -> SuiteReport:
    if report.breakdown:
        return report
    results = [result for result in report.results if not ids.is_reserved(result.id)]
    results += [_verdict_on(test, command, report.failed_checks.get(test)) for test, command in commands.items()]
    results += [measures.judged(ratchet, report, baselines) for ratchet in ratchets]
    return replace(report, results=tuple(results))


def _verdict_on(test: str, command: str, output: str | None) -> CaseResult:
    if output is None:
        return CaseResult(test, "passed")
    errors = [line.removeprefix("ERROR ") for line in output.splitlines() if line.startswith("ERROR ")]
    return CaseResult(
        test, "failed", f"`{one_line(command, 80)}` fails: {errors[0] if errors else last_lines(output, 1)}"
    )
