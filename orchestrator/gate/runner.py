"""Runs tests on one commit, in a sandbox that has run nothing before."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.config.schema import Config
from orchestrator.door.passes import Pass, Passes
from orchestrator.rules.ratchet import Report
from orchestrator.sandbox.contract import Backend, Exit, SandboxError, Spec, running
from orchestrator.text import duration, last_lines

TRIES = 3


@dataclass(frozen=True)
class Job:
    commit: str
    tests: Sequence[str] | None  # None for all of them
    checks: Mapping[str, str]  # name to shell command


class _Worker:
    """The door's side of one sandbox."""

    def __init__(self, orders: dict[str, object]) -> None:
        self._orders = orders
        self.has_begun = False
        self.findings: asyncio.Future[Report] = asyncio.get_running_loop().create_future()

    async def job(self) -> dict[str, object]:
        self.has_begun = True
        return self._orders

    async def report(self, report: Report) -> None:
        if not self.findings.done():
            self.findings.set_result(report)

    async def pulse(self) -> None:
        pass


@dataclass(frozen=True)
class _Attempt:
    disk: str
    life: asyncio.Task[Exit | None]  # ends when the sandbox is gone; None if it ran out of time


class Runner:
    """Each run starts from a copy of the last one that was kept, which is how builds stay warm.

    A report is returned at once. Its sandbox and disk are removed while the gate goes on.
    """

    def __init__(self, config: Config, branch: str, backend: Backend, passes: Passes, door: Path) -> None:
        self._config, self._branch, self._backend, self._passes, self._door = config, branch, backend, passes, door
        self._warm: _Attempt | None = None
        self._last: _Attempt | None = None
        self._attempts: list[_Attempt] = []

    async def run(self, job: Job) -> Report:
        self._last = None
        if not job.checks and (job.tests == [] or not self._config.tests):
            return Report()
        for _ in range(TRIES):
            hosts_token = self._passes.issue(Pass(hosts=True))
            worker = _Worker(self._orders(job, hosts_token))
            disk = f"gate-{secrets.token_hex(4)}"
            self._last = _Attempt(disk, asyncio.create_task(self._live(disk, worker, hosts_token)))
            self._attempts.append(self._last)
            await self._remove_spent_disks()
            endings: list[asyncio.Future[Any]] = [worker.findings, self._last.life]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            if worker.findings.done():
                return worker.findings.result()
            if (exit := self._last.life.result()) is None:
                return Report(breakdown=f"the tests ran past `gate.timeout` ({duration(self._config.gate.timeout)}).")
        assert exit
        if not worker.has_begun:
            raise SandboxError(f"the gate's sandbox does not start. Run `swarm doctor`.\n{last_lines(exit.output)}")
        cause = f"ran out of {exit.exhausted}" if exit.exhausted else f"died with status {exit.status}"
        return Report(breakdown=f"the test sandbox {cause}, {TRIES} times.\n{exit.output}")

    def keep_warm(self) -> None:
        """The last run's tree is now the branch's, so its build output can be trusted."""
        self._warm = self._last or self._warm

    async def close(self) -> None:
        for attempt in self._attempts:
            attempt.life.cancel()
        await asyncio.gather(*(attempt.life for attempt in self._attempts), return_exceptions=True)

    def _orders(self, job: Job, hosts_token: str) -> dict[str, object]:
        setting = {"setup": self._config.sandbox.setup, "harness": {"tests": self._config.tests}}
        return {"commit": job.commit, "tests": job.tests, "checks": job.checks, "hosts_token": hosts_token, **setting}

    async def _live(self, disk: str, worker: _Worker, hosts_token: str) -> Exit | None:
        token = self._passes.issue(
            Pass({"job": worker.job, "report": worker.report, "pulse": worker.pulse}, fetch=True)
        )
        environment = self._config.sandbox.env | {"SWARM_TOKEN": token, "SWARM_BRANCH": self._branch}
        try:
            if seed := self._warm:
                await asyncio.shield(seed.life)  # nothing may still be writing to it
            spec = Spec(disk, ["swarm-check"], disk, environment, self._door, seed.disk if seed else None)
            async with running(self._backend, spec) as sandbox, asyncio.timeout(self._config.gate.timeout):
                return await sandbox.wait()
        except TimeoutError:
            return None
        finally:
            self._passes.revoke(token)
            self._passes.revoke(hosts_token)

    async def _remove_spent_disks(self) -> None:
        earlier = self._attempts[:-1]
        await asyncio.gather(*(asyncio.shield(attempt.life) for attempt in earlier))
        for attempt in earlier:
            if attempt is not self._warm:
                self._attempts.remove(attempt)
                await self._backend.remove_disk(attempt.disk)
