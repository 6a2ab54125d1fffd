"""Runs commands on one commit, in a sandbox that has run nothing before."""

import asyncio
import base64
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from orchestrator.concurrency import BackgroundTasks
from orchestrator.config.hidden import HiddenFile
from orchestrator.door.routes import Holder, permissions_for
from orchestrator.door.sandbox_environment import sandbox_environment
from orchestrator.door.tokens import TokenRegistry
from orchestrator.rules.ratchet import CaseResult, SuiteReport
from orchestrator.sandbox.contract import Exit, ManagedBackend, SandboxError, SandboxSpec, running
from orchestrator.sandbox.heartbeat import Heartbeat
from orchestrator.settings import Settings
from orchestrator.text import duration, last_lines

PAUSES = (0, 0.5, 2)  # before each try
ROUND_SECONDS = 6  # no further round starts once this much has been spent for each that was asked for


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
    watch: Callable[[Sequence[CaseResult]], None] | None = (
        None  # hears of results as they come, for what they are worth
    )


class JobRunner(Protocol):
    async def run(self, job: Job) -> list[SuiteReport]:
        """One report for each round, and at least one."""

    def keep_warm(self, commit: str | None = None) -> None:
        """This job that `may_warm`, or the last, has the branch's tree now, so its build output can be trusted."""

    async def close(self) -> None: ...


class GateApi:
    """Answers `swarm-check`, in one of the gate's sandboxes."""

    def __init__(
        self, tokens: TokenRegistry, instructions: dict[str, object], hidden: Sequence[HiddenFile], heartbeat: Heartbeat
    ) -> None:
        self._tokens, self._instructions, self._hidden, self.heartbeat = tokens, instructions, hidden, heartbeat
        self.has_begun = False
        self.may_begin = asyncio.Event()  # once its services are ready
        self.findings: asyncio.Future[list[SuiteReport]] = asyncio.get_running_loop().create_future()
        self.token = tokens.issue(permissions_for(Holder.GATE, self, heartbeat, goes_first=True))
        self._hosts_token = tokens.issue(permissions_for(Holder.GATE_TESTS))

    async def job(self) -> dict[str, object]:
        await self.may_begin.wait()
        self.has_begun = True
        return self._instructions | {"hosts_token": self._hosts_token}

    async def hidden(self) -> list[tuple[str, str, bool]]:
        """A sandbox that has these can no longer reach any host."""
        self._tokens.revoke(self._hosts_token)
        return [(file.path, base64.b64encode(file.content).decode(), file.is_executable) for file in self._hidden]

    async def report(self, first: SuiteReport, later: list[SuiteReport]) -> None:
        if not self.findings.done():
            self.findings.set_result([first, *later])

    def dismiss(self) -> None:
        self._tokens.revoke(self.token)
        self._tokens.revoke(self._hosts_token)


@dataclass(frozen=True)
class _Attempt:
    disk: str
    seed: str | None
    life: asyncio.Task[Exit | None]  # ends when the sandbox is gone; None if it ran out of time


class Runner:
    """Each job starts from a copy of the last one that was kept, which is how builds stay warm. Jobs may overlap.

    Reports are returned at once. Their sandbox and disk are removed while the gate goes on.
    """

    def __init__(
        self,
        settings: Settings,
        branch: str,
        backend: ManagedBackend,
        tokens: TokenRegistry,
        door: Path,
        hidden: Sequence[HiddenFile],
    ) -> None:
        self._settings, self._branch, self._backend, self._tokens, self._door = settings, branch, backend, tokens, door
        self._hidden = hidden
        self._warm: _Attempt | None = None
        self._candidate: _Attempt | None = None
        self._attempts: list[_Attempt] = []
        self._lives = BackgroundTasks()

    async def run(self, job: Job) -> list[SuiteReport]:
        if job.rounds == 1 or not self._settings.config.sandbox.sidecars:
            return await self._run(job)
        # A service in a container of its own starts clean only in a new sandbox.
        deadline, reports = time.monotonic() + ROUND_SECONDS * job.rounds, await self._run(replace(job, rounds=1))
        while len(reports) < job.rounds and time.monotonic() < deadline and _are_alike(reports[0], reports[-1]):
            reports += await self._run(replace(job, rounds=1))
        return reports

    async def _run(self, job: Job) -> list[SuiteReport]:
        if job.may_warm:
            self._candidate = None
        if not (job.checks or job.measures or (self._suites(job) and (job.tests != [] or job.patterns))):
            return [SuiteReport()]
        for pause in PAUSES:
            await asyncio.sleep(pause)
            heartbeat = Heartbeat(self._settings.config.sandbox.frozen_after)
            api = GateApi(self._tokens, self._instructions(job), self._hidden if job.is_hidden else (), heartbeat)
            life = self._start(job, api).life
            await self._remove_spent_disks()
            endings: list[asyncio.Future[Any]] = [api.findings, life]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            if api.findings.done():
                return api.findings.result()
            if (exit := life.result()) is None:
                limit = duration(self._settings.config.gate.timeout)
                return [SuiteReport(breakdown=f"the tests ran past `gate.timeout` ({limit}).", has_timed_out=True)]
        assert exit
        if not api.has_begun:
            raise SandboxError(f"the gate's sandbox does not start. Run `swarm doctor`.\n{last_lines(exit.output, 12)}")
        cause = f"ran out of {exit.exhausted}" if exit.exhausted else f"died with status {exit.status}"
        return [SuiteReport(breakdown=f"the test sandbox {cause}, {len(PAUSES)} times.\n{exit.output}")]

    def keep_warm(self, commit: str | None = None) -> None:
        self._warm = self._candidate or self._warm

    async def close(self) -> None:
        await self._lives.cancel()

    def _suites(self, job: Job) -> Sequence[object]:
        return self._settings.config.hidden.tests if job.is_hidden else self._settings.config.tests

    def _instructions(self, job: Job) -> dict[str, object]:
        seconds = min(ROUND_SECONDS * job.rounds, self._settings.config.gate.timeout / 3)
        return (
            vars(replace(job, watch=None))
            | sandbox_environment(self._settings)
            | {"suites": self._suites(job), "seconds": seconds}
        )

    def _start(self, job: Job, api: GateApi) -> _Attempt:
        disk, seed = f"gate-{secrets.token_hex(4)}", None if job.is_cold else self._warm
        attempt = _Attempt(
            disk, seed.disk if seed else None, self._lives.start(self._live(disk, seed, api, job.timeout))
        )
        self._attempts.append(attempt)
        if job.may_warm:
            self._candidate = attempt
        return attempt

    async def _live(self, disk: str, seed: _Attempt | None, api: GateApi, timeout: float | None) -> Exit | None:
        environment = self._settings.config.sandbox.env | {"SWARM_TOKEN": api.token, "SWARM_BRANCH": self._branch}
        try:
            if seed:
                await asyncio.shield(seed.life)  # nothing may still be writing to it
            spec = SandboxSpec(
                disk, ["swarm-check"], disk, environment, self._door, seed.disk if seed else None, has_services=True
            )
            limit = timeout or self._settings.config.gate.timeout
            async with running(self._backend, spec) as sandbox, asyncio.timeout(limit):
                api.may_begin.set()
                return await api.heartbeat.watch(sandbox)
        except TimeoutError:
            return None
        except SandboxError as error:  # the engine may only have stumbled
            return Exit(1, str(error))
        finally:
            api.dismiss()

    async def _remove_spent_disks(self) -> None:
        living = [attempt for attempt in self._attempts if not attempt.life.done()]
        needed = {a.disk for a in (self._warm, self._candidate, *living) if a} | {attempt.seed for attempt in living}
        spent = [attempt.disk for attempt in self._attempts if attempt.disk not in needed]
        self._attempts = [attempt for attempt in self._attempts if attempt.disk in needed]
        # What cannot be removed now is removed when the run ends.
        await asyncio.gather(*map(self._backend.remove_disk, spent), return_exceptions=True)


def _are_alike(one: SuiteReport, other: SuiteReport) -> bool:
    return not other.breakdown and (one.passed, one.failed_checks.keys()) == (other.passed, other.failed_checks.keys())
