"""Runs commands on one commit, in sandboxes that have run nothing before but, for a probe, other probes."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from orchestrator.concurrency import alongside
from orchestrator.config.hidden import HiddenFile
from orchestrator.door.sandbox_environment import sandbox_environment
from orchestrator.door.tokens import TokenRegistry
from orchestrator.gate import shards
from orchestrator.gate.worker_api import GateApi, Watcher
from orchestrator.gate.workers import Candidate, Workers
from orchestrator.inside.clone import UNFIT
from orchestrator.rules.ratchet import CaseResult, SuiteReport
from orchestrator.sandbox.contract import Exit, ManagedBackend, SandboxError
from orchestrator.sandbox.heartbeat import Heartbeat
from orchestrator.settings import Settings
from orchestrator.text import duration, last_lines
from test_harness import dependencies
from test_harness.config import parse_suites
from test_harness.schedule import Shard

PAUSES = (0, 0.5, 2)  # before each try
ROUND_SECONDS = 6  # no further round starts once this much has been spent for each that was asked for


@dataclass(frozen=True)
class MergeJob:
    theirs: str  # to merge into the job's commit
    partial: str  # a commit with the files that are `resolved` already
    paths: Sequence[str]  # to resolve
    resolved: Sequence[str]
    regenerate: Mapping[str, str]  # some of the paths, each with its command
    uses_drivers: bool
    uses_syntax: bool


@dataclass(frozen=True)
class Job:
    commit: str
    tests: Sequence[str] | None  # exact ids, or None for all of them
    patterns: Sequence[str] = ()  # further tests, which need not exist
    checks: Mapping[str, str] = field(default_factory=dict)  # name to shell command
    measures: Mapping[str, str] = field(default_factory=dict)  # the same, for commands that print a number
    rounds: int = 1  # fewer are run if time is short, or once two of them differ
    is_hidden: bool = False  # of the hidden suites, in place of the project's
    is_cold: bool = False
    may_warm: bool = False  # if its tree lands, later jobs can start from what it built
    timeout: float | None = None  # seconds, if fewer than `gate.timeout`
    first: Sequence[str] = ()  # tests and checks to run before the others, where their suite allows it
    shards: int = 1  # sandboxes that share the work
    watch: Watcher | None = None  # hears of results as they come. They are hints, and only the report decides
    times_each_check: bool = False  # a check that takes the whole timeout fails by itself, and the job goes on
    merge: MergeJob | None = None  # in place of any test
    is_probe: bool = False  # nothing is decided by its results, so other probes may have used its sandbox
    listing: str | None = None  # a command whose output is wanted, in place of any test


class JobRunner(Protocol):
    async def run(self, job: Job) -> list[SuiteReport]:
        """One report for each round, and at least one."""

    def keep_warm(self, commit: str | None = None) -> None:
        """This job that `may_warm`, or the last, has the branch's tree now, so its build output can be trusted."""

    async def close(self) -> None: ...


class Runner:
    """Jobs may overlap. Reports are returned at once, and their sandboxes and disks removed while the gate goes on."""

    def __init__(
        self,
        settings: Settings,
        branch: str,
        backend: ManagedBackend,
        tokens: TokenRegistry,
        door: Path,
        hidden: Sequence[HiddenFile],
    ) -> None:
        self._settings, self._tokens, self._hidden = settings, tokens, hidden
        self._workers = Workers(settings, branch, backend, door)
        self._idle: dict[GateApi, asyncio.Task[Exit | None]] = {}  # the lives of sandboxes that have run a probe

    async def run(self, job: Job) -> list[SuiteReport]:
        """Cancelling this removes the job's sandboxes."""
        if job.rounds == 1 or not (self._settings.config.sandbox.sidecars or job.shards > 1):
            return await self._run(job)
        # A service in a container of its own starts clean only in a new sandbox, and shards must keep in step.
        deadline, reports = time.monotonic() + ROUND_SECONDS * job.rounds, await self._run(replace(job, rounds=1))
        while len(reports) < job.rounds and time.monotonic() < deadline and _are_alike(reports[0], reports[-1]):
            reports += await self._run(replace(job, rounds=1))
        return reports

    def keep_warm(self, commit: str | None = None) -> None:
        self._workers.keep_warm(commit)

    async def close(self) -> None:
        await self._workers.close()

    async def _run(self, job: Job) -> list[SuiteReport]:
        if not job.may_warm:
            return await self._run_shards(job, None)
        with self._workers.candidate(job.commit) as candidate:
            reports = await self._run_shards(job, candidate)
            candidate.is_usable = not reports[0].breakdown
            return reports

    async def _run_shards(self, job: Job, candidate: Candidate | None) -> list[SuiteReport]:
        if job.shards <= 1:
            return await self._run_one(job, Shard(), candidate) if self._has_work(job) else [SuiteReport()]
        suites = parse_suites(list(self._suites(job))) if self._has_tests(job) else ()
        shares, held_back = shards.share_out(job.checks, suites, job.shards, job.tests is None, job.first)
        is_divisible = any(dependencies.is_divisible(suite, suites) for suite in suites)
        others = replace(job, measures={}) if is_divisible else replace(job, measures={}, tests=[], patterns=())
        parts = {
            Shard(number, job.shards): replace(job if number == 1 else others, checks=checks)
            for number, checks in enumerate(shares, start=1)
        }
        runs = {shard: part for shard, part in parts.items() if self._has_work(part)}
        began = time.monotonic()
        report = await self._side_by_side(runs, candidate)
        if report.breakdown:
            return [report]
        if job.tests is None:
            report = shards.with_empty_suites(report, suites)
        unproven = shards.unproven(held_back, report, suites)
        if job.watch and (proven := [CaseResult(name, "passed") for name in held_back if name not in unproven]):
            job.watch(proven)
        if unproven:
            left = max(1, self._limit(job) - (time.monotonic() - began))
            rest = replace(job, tests=[], patterns=(), checks=unproven, measures={})
            (later,) = await self._run_shards(rest if job.times_each_check else replace(rest, timeout=left), None)
            report = shards.merged([report, later])
        return [report]

    async def _side_by_side(self, runs: Mapping[Shard, Job], candidate: Candidate | None) -> SuiteReport:
        """The first breakdown ends the other shards."""
        jobs = (self._run_one(job, shard, None if n else candidate) for n, (shard, job) in enumerate(runs.items()))
        async with alongside(*jobs) as tasks:
            running = set(tasks)
            while running:
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                if any(task.cancelled() or task.exception() or task.result()[0].breakdown for task in done):
                    break
        return shards.merged([task.result()[0] for task in tasks if not task.cancelled()])

    async def _run_one(self, job: Job, shard: Shard, candidate: Candidate | None) -> list[SuiteReport]:
        limit = self._limit(job)
        for pause in PAUSES:
            await asyncio.sleep(pause)
            api, life = self._reuse(job, shard) or self._start(job, shard, candidate)
            try:
                endings: list[asyncio.Future[Any]] = [api.findings, life]
                await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            except BaseException:
                api.dismiss()  # its sandbox is removed in the background
                raise
            if api.findings.done():
                self._idle |= {api: life} if api.is_idle else {}
                return api.findings.result()
            if (exit := life.result()) is None:
                return [SuiteReport(breakdown=_too_long(limit), has_timed_out=True, timing=api.timing_so_far())]
        assert exit
        if not api.has_begun or exit.status == UNFIT:
            raise SandboxError(f"the gate's sandbox does not start. Run `swarm doctor`.\n{last_lines(exit.output, 12)}")
        cause = f"ran out of {exit.exhausted}" if exit.exhausted else f"died with status {exit.status}"
        breakdown = f"the test sandbox {cause}, {len(PAUSES)} times.\n{exit.output}"
        return [SuiteReport(breakdown=breakdown, timing=api.timing_so_far())]

    def _reuse(self, job: Job, shard: Shard) -> tuple[GateApi, asyncio.Task[Exit | None]] | None:
        """Starting a sandbox takes longer than most probes do. Any other job ends the idle ones, to have their room."""
        while self._idle:
            api, life = self._idle.popitem()
            if job.is_probe and api.is_idle:
                api.go_on(self._instructions(job, shard), self._limit(job))
                return api, life
            api.dismiss()
        return None

    def _start(self, job: Job, shard: Shard, candidate: Candidate | None) -> tuple[GateApi, asyncio.Task[Exit | None]]:
        hidden, heartbeat = self._hidden if job.is_hidden else (), Heartbeat(self._settings.config.sandbox.frozen_after)
        api = GateApi(self._tokens, self._instructions(job, shard), hidden, heartbeat, job.watch)
        return api, self._workers.start(api, self._limit(job), job.is_cold, candidate)

    def _suites(self, job: Job) -> Sequence[object]:
        return self._settings.config.hidden.tests if job.is_hidden else self._settings.config.tests

    def _has_tests(self, job: Job) -> bool:
        return bool(self._suites(job) and (job.tests is None or job.tests or job.patterns))

    def _has_work(self, job: Job) -> bool:
        return bool(job.checks or job.measures or job.merge or job.listing or self._has_tests(job))

    def _limit(self, job: Job) -> float:
        return job.timeout or self._settings.config.gate.timeout

    def _instructions(self, job: Job, shard: Shard) -> dict[str, object]:
        return (
            vars(replace(job, watch=None))
            | sandbox_environment(self._settings)
            | {
                "suites": self._suites(job),
                "has_tests": self._has_tests(job),
                "seconds": min(ROUND_SECONDS * job.rounds, self._limit(job) / 3),
                "check_seconds": self._limit(job) if job.times_each_check else None,
                "shard": list(shard),
                "is_watched": job.watch is not None,
                "merge": job.merge and vars(job.merge),
            }
        )


def _too_long(limit: float) -> str:
    return f"the tests ran past `gate.timeout` ({duration(limit)})."


def _are_alike(one: SuiteReport, other: SuiteReport) -> bool:
    return not other.breakdown and (one.passed, one.failed_checks.keys()) == (other.passed, other.failed_checks.keys())
