"""One agent's place in the team: keeps a sandbox running its loop, and replaces it after any abnormal end."""

import asyncio
import secrets
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from orchestrator.door.passes import Pass, Push, Verdict
from orchestrator.errors import Refusal
from orchestrator.journal.events import Outcome
from orchestrator.journal.state import Session
from orchestrator.rules.duties import Duty
from orchestrator.rules.endings import pause_after
from orchestrator.sandbox.contract import Exit, Purpose, SandboxError, running
from orchestrator.supervisor.dispatch import Applicant, Dispatcher
from orchestrator.supervisor.plan import Run
from orchestrator.supervisor.rescue import MAX_SECONDS, Saver, rescue
from orchestrator.supervisor.session import Ending, Limit, LiveSession, past
from orchestrator.text import duration, last_lines
from orchestrator.waiting import at_most, unless

TICK = 0.5
FALSE_STARTS = 5

_STOPPED = (Outcome.INTERRUPTED, "the run was stopped, or the team made smaller")


@dataclass
class Seat:
    agent: str
    number: int
    duty: Duty | None = None  # the one review that it is for
    leaving: asyncio.Event = field(default_factory=asyncio.Event)
    false_starts: int = 0

    def count_start(self, has_asked: bool, detail: str) -> None:
        self.false_starts = 0 if has_asked else self.false_starts + 1
        if self.false_starts >= FALSE_STARTS and not self.leaving.is_set():
            raise SandboxError(f"{self.agent}'s sandbox does not start. Run `swarm doctor`.\n{detail}")

    async def rest(self, failures: int) -> None:
        await at_most(pause_after(max(failures, self.false_starts)), self.leaving.wait())


async def review_once(run: Run, dispatcher: Dispatcher, seat: Seat) -> None:
    """On an empty disk, so that nothing which a worker left behind can sway it."""
    while not seat.leaving.is_set():
        loop = Loop(run, dispatcher, seat, disk := _new_name(seat.agent))
        _, detail = await loop.live()
        await run.plan.backend.remove_disk(disk)
        run.clones.pop(disk, None)
        if loop.has_asked:
            return
        seat.count_start(False, detail)
        await seat.rest(0)


async def keep_seat(run: Run, dispatcher: Dispatcher, seat: Seat) -> None:
    agent, disk, failures = seat.agent, _new_name(seat.agent), 0
    while not seat.leaving.is_set():
        loop = Loop(run, dispatcher, seat, disk)
        _, detail = await loop.live()
        seat.count_start(loop.has_asked, detail)
        spent = disk if disk in run.oversized else None
        if session := loop.session:
            if not session.record.saved:
                await rescue(run, session.record)
            if session.record.kept_at or not session.has_begun:  # it holds unsaved work, or it may be what is broken
                disk = _new_name(agent)
            spent = None if session.record.kept_at else spent
            went_well = session.record.outcome in (Outcome.FINISHED, Outcome.INTERRUPTED) or session.record.landed
            failures = 0 if went_well else 1 if loop.sessions > 1 else failures + 1
        if spent:
            await run.plan.backend.remove_disk(spent)
            disk = _new_name(agent)
        await seat.rest(failures)
    await run.plan.backend.remove_disk(disk)


class Loop:
    """The door's side of one sandbox's `agent-loop.sh`."""

    def __init__(self, run: Run, dispatcher: Dispatcher, seat: Seat, disk: str) -> None:
        self.session: LiveSession | None = None  # the latest
        self.sessions = 0
        self.has_asked = False
        self._run, self._dispatcher, self._seat, self._disk = run, dispatcher, seat, disk
        self._is_over = asyncio.Event()
        self._has_started = asyncio.Event()  # with its services
        self._is_waiting = False
        self._limit_hit: Limit | None = None
        self._since_pulse = self._saving = 0.0

    async def live(self) -> Ending:
        """Returns when the sandbox and all of its processes are gone, and its session has ended."""
        run = self._run
        calls = {"next": self.next, "pulse": self.pulse, "unlanded": self.unlanded, "saved": self.saved}
        has = run.clones[self._disk]
        token = run.passes.issue(Pass(calls, fetch=True, push=self.push, has=has))  # type: ignore[arg-type]
        purpose = Purpose.CHECK if self._seat.duty else Purpose.WORK
        spec = run.spec(_new_name(self._seat.agent), ["agent-loop.sh"], self._seat.agent, self._disk, token, purpose)
        async with AsyncExitStack() as stack:
            stack.callback(run.passes.revoke, token)
            try:
                await unless(self._seat.leaving, run.plan.backend.prepare(spec))
                async with run.starting:
                    if self._seat.leaving.is_set():
                        return _STOPPED
                    sandbox = await stack.enter_async_context(running(run.plan.backend, spec, is_prepared=True))
            except SandboxError as error:  # the engine or a service may only have stumbled
                return Outcome.KILLED, str(error)
            self._has_started.set()
            exit = asyncio.create_task(sandbox.wait())
            ending = await self._watch(exit)
            self._is_over.set()
            run.passes.revoke(token)
            async with run.writer.turn:  # a session that is just being started comes first
                if self.session:
                    self.session.end(*ending)
        await exit
        return ending

    async def _watch(self, exit: asyncio.Task[Exit]) -> Ending:
        alarms = [asyncio.create_task(event.wait()) for event in (self._is_over, self._seat.leaving)]
        try:
            while True:
                before = time.monotonic()
                if (await asyncio.wait([exit, *alarms], timeout=TICK, return_when=asyncio.FIRST_COMPLETED))[0]:
                    return _ending_of(exit.result(), self._limit_hit) if exit.done() else _STOPPED
                # Time for which the supervisor itself stood still is not held against anyone.
                if ending := self._tick(min(time.monotonic() - before, 2 * TICK)):
                    return ending
        finally:
            for alarm in alarms:
                alarm.cancel()

    def _tick(self, seconds: float) -> Ending | None:
        self._since_pulse += seconds
        if self._limit_hit or self._disk in self._run.oversized:
            return past(self._limit_hit or "disk")
        if self._since_pulse > self._run.config.sandbox.frozen_after:
            return Outcome.FROZEN, f"its sandbox gave no sign of life for {duration(self._since_pulse)}"
        if self.session is None or self.session.record.saved:
            return _STOPPED if self.session and self._seat.duty else None
        if self.session.record.outcome is None:
            return self.session.tick(seconds)
        self._saving += seconds
        return (Outcome.STALLED, "saving took too long") if self._saving > MAX_SECONDS else None

    async def next(self, door: str) -> dict[str, object]:
        await self._has_started.wait()
        self.has_asked = True
        if self.session and not self.session.record.saved:
            raise Refusal("this sandbox has a session already.")
        if self.session and (self._run.config.sandbox.fresh or self.session.record.outcome is not Outcome.FINISHED):
            self._is_over.set()
        if self._is_waiting:
            raise Refusal("this sandbox is waiting for a session already.")
        self._is_waiting = True
        try:
            if not await self._dispatcher.next_session(
                Applicant(
                    self._seat.agent, self._seat.number, self._disk, self._seat.duty, self._wants_work, self._begin
                )
            ):
                raise Refusal("this sandbox is being replaced.")
        finally:
            self._is_waiting = False
        assert self.session
        return self.session.brief(door)

    def _begin(self, record: Session) -> None:
        self.session, self._saving = LiveSession(self._run, self._dispatcher, record), 0
        self.sessions += 1

    async def pulse(self, limit_hit: Limit | None = None) -> None:
        self._since_pulse, self._limit_hit = 0, limit_hit

    async def unlanded(self, commits: list[str]) -> dict[str, object]:
        return await self._saver().unlanded(commits)

    async def push(self, push: Push) -> Verdict:
        return await self._saver().push(push)

    async def saved(self) -> None:
        await self._saver().saved()

    def _wants_work(self) -> bool:
        is_free = self.session is None or (self.session.record.saved and not self._seat.duty)
        return is_free and not self._is_over.is_set() and not self._seat.leaving.is_set()

    def _saver(self) -> Saver:
        if self.session is None or self.session.record.outcome is None:
            raise Refusal("no session has ended here.")
        if self._seat.duty:
            self._is_over.set()
            raise Refusal("nothing of a review's is saved.")
        return Saver(self._run, self.session.record)


def _ending_of(exit: Exit, limit_hit: str | None) -> Ending:
    if limit := exit.exhausted or limit_hit:
        return past(limit)
    if exit.is_imposed:
        return Outcome.INTERRUPTED, exit.output
    return Outcome.KILLED, f"its sandbox ended with status {exit.status}\n{last_lines(exit.output, 4)}".strip()


def _new_name(agent: str) -> str:
    return f"{agent}-{secrets.token_hex(3)}"
