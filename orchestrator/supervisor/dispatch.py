"""Gives each waiting agent its next session, and ends the claims of sessions that are over."""

import asyncio
from collections.abc import Callable, Iterator
from itertools import islice, takewhile

from orchestrator.journal.events import Claimed, Event, Released, SessionStarted
from orchestrator.journal.state import Session
from orchestrator.rules import affinity, endings, goal, schedule
from orchestrator.supervisor.plan import Run
from orchestrator.tasks import Task, lock_name
from orchestrator.text import one_line

CHOICES = 16  # how far down the list the dispatcher looks for a task that keeps clear of the others


class Dispatcher:
    def __init__(self, run: Run) -> None:
        self._run, self._state = run, run.state
        self._line = asyncio.Lock()  # first come, first served, and only the first in line looks
        self._ranks: dict[str, schedule.Rank] = {}
        self._ranked_version = -1

    def ready_tasks(self) -> Iterator[Task]:
        state = self._state
        if self._ranked_version != state.plan_version:
            self._ranks, self._ranked_version = schedule.ranks(state.unfinished), state.plan_version
        elif len(self._ranks) > len(state.unfinished) + 100:
            self._ranks = {name: rank for name, rank in self._ranks.items() if name in state.unfinished}
        return (task for name in self._ranks if schedule.is_ready(state, task := state.tasks[name]))

    def best_task(self) -> str | None:
        """Among tasks of the best rank, one that is unlikely to touch the files that others are working in."""
        if not (ready := list(islice(self.ready_tasks(), CHOICES))):
            return None
        equals = takewhile(lambda task: self._ranks[task.id] == self._ranks[ready[0].id], ready)
        return affinity.least_crowded(self._state, list(equals)).id

    async def next_session(self, agent: str, disk: str, is_wanted: Callable[[], bool]) -> tuple[Session, str] | None:
        """Wait for work. Returns the session and the commit that it starts on, or None if no longer wanted."""
        async with self._line:
            while True:
                async with self._run.writer.turn:
                    change = self._run.journal.next_change()
                    if not is_wanted():
                        return None
                    if goal.may_start_session(self._state, self._run.config):
                        task = self.best_task()
                        if task or schedule.names_own_work(self._state):
                            return await self._start(agent, disk, task)
                await change.wait()

    async def claim_for(self, session: int, agent: str, task: str) -> Claimed:
        title = self._state.tasks[task].title if task in self._state.tasks else task
        prose = f"{one_line(title, 500)}\n\nClaimed by {agent}, session {session}.\n"
        blob = await asyncio.to_thread(self._run.writer.repository.store, prose.encode())
        return Claimed(task, session, lock_name(task), blob)

    async def release_ended(self) -> None:
        """A claim lasts until its session's work is safe and its queued pushes have their verdicts."""
        if not self._ended():
            return
        async with self._run.writer.turn:
            attempts = self._run.config.attempts
            events = [
                event for session in self._ended() for event in endings.release_all(self._state, session, attempts)
            ]
            names = ", ".join(event.task for event in events if isinstance(event, Released))
            await self._run.writer.advance(one_line(f"Release {names}", 100), events)

    def _ended(self) -> list[Session]:
        holders = {claim.session: self._state.sessions[claim.session] for claim in self._state.claims.values()}
        return [s for number, s in holders.items() if number not in self._state.open_sessions and not s.queued]

    async def _start(self, agent: str, disk: str, task: str | None) -> tuple[Session, str]:
        number = len(self._state.sessions) + 1

        def started(commit: str) -> list[Event]:
            return [SessionStarted(number, agent, task, disk, f"agent_{commit[:6]}_{agent}_{number}.log")]

        claims = [await self.claim_for(number, agent, task)] if task else []
        commit = await self._run.writer.advance(f"Claim {task} for {agent}", claims, announce=started)
        return self._state.sessions[number], commit
