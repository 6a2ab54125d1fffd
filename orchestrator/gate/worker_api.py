"""Answers `swarm-check`, in one of the gate's sandboxes."""

import asyncio
import base64
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from orchestrator.concurrency import at_most, now
from orchestrator.config.hidden import HiddenFile
from orchestrator.door.routes import Holder, permissions_for
from orchestrator.door.tokens import TokenRegistry
from orchestrator.inside.check_round import MOST_TIMEOUTS
from orchestrator.rules.ratchet import CaseResult, SuiteReport, Timing
from orchestrator.sandbox.heartbeat import Heartbeat

IDLE_SECONDS = 2  # for which a sandbox that has run a probe waits for the next

Watcher = Callable[[Sequence[CaseResult]], None]


class GateApi:
    def __init__(
        self,
        tokens: TokenRegistry,
        instructions: dict[str, object],
        hidden: Sequence[HiddenFile],
        heartbeat: Heartbeat,
        watch: Watcher | None = None,
    ) -> None:
        self._tokens, self._instructions, self._hidden, self.heartbeat = tokens, instructions, hidden, heartbeat
        self._watch = watch
        self._created = time.monotonic()
        self._sandbox_seconds = self._cpu = 0.0
        self._testing_since: float | None = None
        self._extensions = MOST_TIMEOUTS if instructions.get("check_seconds") else 0
        self.has_begun = self.is_idle = False
        self.dismissed, self._has_more = asyncio.Event(), asyncio.Event()
        self.clock: asyncio.Timeout | None = None  # while the sandbox runs
        self.may_begin = asyncio.Event()  # once its services are ready
        self.findings: asyncio.Future[list[SuiteReport]] = asyncio.get_running_loop().create_future()
        self.token = tokens.issue(permissions_for(Holder.GATE, self, heartbeat, goes_first=True))
        self._hosts_token = tokens.issue(permissions_for(Holder.GATE_TESTS))

    async def job(self) -> dict[str, object]:
        await self.may_begin.wait()
        self.has_begun, self._sandbox_seconds = True, time.monotonic() - self._created
        return self._instructions | {"hosts_token": self._hosts_token}

    async def next_job(self) -> dict[str, object] | None:
        """After a probe."""
        await at_most(IDLE_SECONDS if self.is_idle else 0, self._has_more.wait())
        has_more, self.is_idle = self._has_more.is_set(), False
        self._has_more.clear()
        return await self.job() if has_more else None

    def go_on(self, instructions: dict[str, object], seconds: float) -> None:
        """Gives an idle sandbox another job."""
        self._instructions, self._created, self.is_idle = instructions, time.monotonic(), False
        self.findings = asyncio.get_running_loop().create_future()
        self._has_more.set()
        if self.clock and not self.clock.expired():
            self.clock.reschedule(now() + seconds)

    async def hidden(self) -> list[tuple[str, str, bool]]:
        """A sandbox that has these can no longer reach any host."""
        self._tokens.revoke(self._hosts_token)
        return [(file.path, base64.b64encode(file.content).decode(), file.is_executable) for file in self._hidden]

    async def progress(self, results: tuple[CaseResult, ...] = (), cpu: float = 0) -> None:
        self._testing_since, self._cpu = self._testing_since or time.monotonic(), max(self._cpu, cpu)
        if results and self._watch:
            self._watch(results)

    async def allow_for_a_check(self) -> None:
        """The worker will time a check by itself, so that check's time is added to the job's."""
        seconds, deadline = self._instructions["check_seconds"], self.clock and self.clock.when()
        if (
            self._extensions
            and self.clock
            and deadline
            and not self.clock.expired()
            and isinstance(seconds, int | float)
        ):
            self._extensions -= 1
            self.clock.reschedule(deadline + seconds)

    async def report(self, first: SuiteReport, later: list[SuiteReport]) -> None:
        if not self.findings.done():
            timing = replace(first.timing, startup=self._sandbox_seconds + first.timing.startup)
            self.findings.set_result([replace(first, timing=timing), *later])
            self.is_idle = bool(self._instructions.get("is_probe")) and not first.breakdown

    def timing_so_far(self) -> Timing:
        """Of a job that has ended without a report."""
        ended = time.monotonic()
        since = self._testing_since or ended
        return Timing(startup=since - self._created, suite=ended - since, cpu=self._cpu)

    def dismiss(self) -> None:
        self._watch = self.clock = None
        self.is_idle = False
        self.dismissed.set()
        self._tokens.revoke(self.token)
        self._tokens.revoke(self._hosts_token)
