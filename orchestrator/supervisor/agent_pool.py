"""Keeps as many agent slots as the user wants, and gives each review a sandbox of its own."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from itertools import count
from math import inf

from orchestrator.journal.store import Journal
from orchestrator.rules import duties, goal
from orchestrator.settings import Settings
from orchestrator.supervisor.agent_slot import AgentSlot, SlotRunner


@dataclass(frozen=True)
class _Member:
    slot: AgentSlot
    life: asyncio.Task[None]


class AgentPool:
    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        runner: SlotRunner,
        start: Callable[[Coroutine[None, None, None]], asyncio.Task[None]],
    ) -> None:
        """`start` puts a slot's task into the caller's task group, since slots wind down after `serve` has ended."""
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._runner, self._start_task = runner, start
        self._members: dict[str, _Member] = {}

    async def serve(self) -> None:
        """Until cancelled, or a slot fails."""
        while True:
            change = self._journal.next_change()
            for name in [name for name, member in self._members.items() if member.life.done()]:
                self._members.pop(name).life.result()
            self._resize()
            self._call_reviewers()
            self._seat_the_user()
            await change.wait()

    def dismiss(self) -> list[asyncio.Task[None]]:
        for member in self._members.values():
            member.slot.leaving.set()
        return [member.life for member in self._members.values()]

    def _resize(self) -> None:
        staying = [m.slot for m in self._members.values() if not (m.slot.is_for_one_session or m.slot.leaving.is_set())]
        if (surplus := len(staying) - (0 if self._state.is_errand else self._settings.config.agents)) > 0:
            since = {session.agent: session.started for session in self._state.team.open_sessions.values()}
            # The idle go first, and then those who have least in their heads.
            for slot in sorted(staying, key=lambda slot: (since.get(slot.agent, inf), slot.number), reverse=True)[
                :surplus
            ]:
                slot.leaving.set()
        for _ in range(-surplus):
            slot = self._vacant("agent")
            self._start(slot, self._runner.work(slot))

    def _call_reviewers(self) -> None:
        state, config = self._state, self._settings.config
        if not (config.evaluator or config.judge or config.review):
            return
        called = {member.slot.duty.name for member in self._members.values() if member.slot.duty}
        reviews = [duty for duty in duties.due(state, config) if duty.is_review and goal.may_start(state, duty.role)]
        for duty in reviews[: goal.sessions_allowed(state, config)]:
            if duty.name not in called:
                slot = self._vacant("review", duty)
                self._start(slot, self._runner.review_once(slot))

    def _seat_the_user(self) -> None:
        for task in self._state.user.taken - {member.slot.task for member in self._members.values()}:
            (slot := self._vacant("user")).task = task
            self._start(slot, self._runner.work(slot))

    def _vacant(self, kind: str, duty: duties.Duty | None = None) -> AgentSlot:
        number = next(number for number in count(1) if f"{kind}-{number:02}" not in self._members)
        return AgentSlot(f"{kind}-{number:02}", number, duty)

    def _start(self, slot: AgentSlot, life: Coroutine[None, None, None]) -> None:
        self._members[slot.agent] = _Member(slot, task := self._start_task(life))
        task.add_done_callback(lambda _: self._journal.wake())
