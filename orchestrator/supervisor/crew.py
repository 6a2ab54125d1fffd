"""Keeps as many seats as the user wants, and gives each review a sandbox of its own."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass
from itertools import count
from math import inf

from orchestrator.rules import duties, goal
from orchestrator.supervisor.dispatch import Dispatcher
from orchestrator.supervisor.plan import Run
from orchestrator.supervisor.seat import Seat, keep_seat, review_once


@dataclass(frozen=True)
class _Member:
    seat: Seat
    life: asyncio.Task[None]


class Crew:
    def __init__(self, run: Run, dispatcher: Dispatcher) -> None:
        self._run, self._dispatcher = run, dispatcher
        self._members: dict[str, _Member] = {}

    async def serve(self) -> None:
        """Until cancelled, or a seat fails."""
        while True:
            change = self._run.journal.next_change()
            for name in [name for name, member in self._members.items() if member.life.done()]:
                self._members.pop(name).life.result()
            self._resize()
            self._call_reviewers()
            await change.wait()

    def dismiss(self) -> list[asyncio.Task[None]]:
        for member in self._members.values():
            member.seat.leaving.set()
        return [member.life for member in self._members.values()]

    def _resize(self) -> None:
        staying = [m.seat for m in self._members.values() if not (m.seat.duty or m.seat.leaving.is_set())]
        if (surplus := len(staying) - self._run.config.agents) > 0:
            since = {session.agent: session.started for session in self._run.state.open_sessions.values()}
            # The idle go first, and then those who have least in their heads.
            for seat in sorted(staying, key=lambda seat: (since.get(seat.agent, inf), seat.number), reverse=True)[
                :surplus
            ]:
                seat.leaving.set()
        for _ in range(-surplus):
            seat = self._vacant("agent")
            self._start(seat, keep_seat(self._run, self._dispatcher, seat))

    def _call_reviewers(self) -> None:
        state, config = self._run.state, self._run.config
        if not (config.evaluator or config.judge):
            return
        called = {member.seat.duty.name for member in self._members.values() if member.seat.duty}
        reviews = [duty for duty in duties.due(state, config) if duty.is_review and goal.may_start(state, duty.role)]
        for duty in reviews[: goal.sessions_allowed(state, config)]:
            if duty.name not in called:
                seat = self._vacant("review", duty)
                self._start(seat, review_once(self._run, self._dispatcher, seat))

    def _vacant(self, kind: str, duty: duties.Duty | None = None) -> Seat:
        number = next(number for number in count(1) if f"{kind}-{number:02}" not in self._members)
        return Seat(f"{kind}-{number:02}", number, duty)

    def _start(self, seat: Seat, life: Coroutine[None, None, None]) -> None:
        self._members[seat.agent] = _Member(seat, task := asyncio.create_task(life))
        task.add_done_callback(lambda _: self._run.journal.wake())
