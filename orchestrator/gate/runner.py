"""Runs tests on one commit, in a sandbox that has run nothing before."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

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
        self.findings: Report | None = None

    async def job(self) -> dict[str, object]:
        self.has_begun = True
        return self._orders

    async def report(self, report: Report) -> None:
        self.findings = report

    async def pulse(self) -> None:
        pass


class Runner:
    """Each run starts from a copy of the last one that was kept, which is how builds stay warm."""

    def __init__(self, config: Config, branch: str, backend: Backend, passes: Passes, door: Path) -> None:
        self._config, self._branch, self._backend, self._passes, self._door = config, branch, backend, passes, door
        self._warm: str | None = None
        self._last: str | None = None
        self._spent: list[str] = []

    async def run(self, job: Job) -> Report:
        if not job.checks and (job.tests == [] or not self._config.tests):
            self._retire(self._last)
            self._last = None
            return Report()
        for _ in range(TRIES):
            worker, exit = await self._try(job)
            if worker.findings:
                return worker.findings
            if exit is None:
                return Report(breakdown=f"the tests ran past `gate.timeout` ({duration(self._config.gate.timeout)}).")
        assert exit
        if not worker.has_begun:
            raise SandboxError(f"the gate's sandbox does not start. Run `swarm doctor`.\n{last_lines(exit.output)}")
        cause = f"ran out of {exit.exhausted}" if exit.exhausted else f"died with status {exit.status}"
        return Report(breakdown=f"the test sandbox {cause}, {TRIES} times.\n{exit.output}")

    def keep_warm(self) -> None:
        """The last run's tree is now the branch's, so its build output can be trusted."""
        if self._last:
            self._retire(self._warm)
            self._warm, self._last = self._last, None

    async def _try(self, job: Job) -> tuple[_Worker, Exit | None]:
        self._retire(self._last)
        self._last = disk = f"gate-{secrets.token_hex(4)}"
        hosts_token = self._passes.issue(Pass(hosts=True))
        orders: dict[str, object] = {"commit": job.commit, "tests": job.tests, "checks": job.checks}
        orders |= {"setup": self._config.sandbox.setup, "harness": {"tests": self._config.tests}}
        worker = _Worker(orders | {"hosts_token": hosts_token})
        token = self._passes.issue(
            Pass({"job": worker.job, "report": worker.report, "pulse": worker.pulse}, fetch=True)
        )
        environment = self._config.sandbox.env | {"SWARM_TOKEN": token, "SWARM_BRANCH": self._branch}
        try:
            async with running(
                self._backend, Spec(disk, ["swarm-check"], disk, environment, self._door, self._warm)
            ) as box:
                async with asyncio.timeout(self._config.gate.timeout):
                    exit, _ = await asyncio.gather(box.wait(), self._remove_spent_disks())
                    return worker, exit
        except TimeoutError:
            return worker, None
        finally:
            self._passes.revoke(token)
            self._passes.revoke(hosts_token)

    def _retire(self, disk: str | None) -> None:
        self._spent += [disk] if disk else []

    async def _remove_spent_disks(self) -> None:
        while self._spent:
            await asyncio.shield(self._backend.remove_disk(self._spent.pop()))
