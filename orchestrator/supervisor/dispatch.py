"""Gives each waiting agent its next session, and ends the claims of sessions that are over."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

from orchestrator.journal.events import Claimed, Event, Released, SessionStarted
from orchestrator.journal.state import Session
from orchestrator.rules import affinity, endings, goal, schedule
from orchestrator.supervisor.plan import Run
from orchestrator.tasks import Task, lock_name
from orchestrator.text import one_line

CHOICES = 16  # how far down the list the dispatcher looks for a task that keeps clear of the others


@dataclass(frozen=True, eq=False)
class Applicant:
    agent: str
    disk: str
    is_wanted: Callable[[], bool]
    begin: Callable[[Session], None]


class Dispatcher:
    def __init__(self, run: Run) -> None:
        self._run, self._state = run, run.state
        self._line = asyncio.Lock()  # first come, first served, and only the first in line looks
        self._waiting: list[Applicant] = []
        self._ranks: dict[str, schedule.Rank] = {}
        self._ranked_version = -1

    def ready_tasks(self) -> Iterator[Task]:
        state = self._state
        if self._ranked_version != state.plan_version:
            self._ranks, self._ranked_version = schedule.ranks(state.unfinished), state.plan_version
        elif len(self._ranks) > len(state.unfinished) + 100:
            self._ranks = {name: rank for name, rank in self._ranks.items() if name in state.unfinished}
        return (task for name in self._ranks if schedule.is_ready(state, task := state.tasks[name]))

    def best_task(self, taken: Collection[str] = ()) -> str | None:
        """Among tasks of the best rank, one that is unlikely to touch the files that others are working in."""
        if not (ready := list(islice((task for task in self.ready_tasks() if task.id not in taken), CHOICES))):
            return None
        equals = takewhile(lambda task: self._ranks[task.id] == self._ranks[ready[0].id], ready)
        return affinity.least_crowded(self._state, list(equals), taken).id

    async def next_session(self, applicant: Applicant) -> bool:
        """Wait for work. False if it is no longer wanted."""
        self._waiting.append(applicant)
        try:
            async with self._line:
                while applicant in self._waiting:
                    async with self._run.writer.turn:
                        change = self._run.journal.next_change()
                        if not applicant.is_wanted():
                            return False
                        if await self._start_sessions():
                            continue
                    await change.wait()
            return True
        finally:
            if applicant in self._waiting:
                self._waiting.remove(applicant)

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

    async def _start_sessions(self) -> bool:
        """For all who wait and can have work, in one commit: a landing frees many agents at once."""
        state, config = self._state, self._run.config
        offers: list[tuple[int, Applicant, str | None]] = []
        wanted = [applicant for applicant in self._waiting if applicant.is_wanted()]
        for number, applicant in enumerate(wanted[: goal.sessions_allowed(state, config)], len(state.sessions) + 1):
            task = self.best_task([task for _, _, task in offers if task])
            if not (task or schedule.names_own_work(state)):
                break
            offers.append((number, applicant, task))
        if not offers:
            return False

        def started(commit: str) -> list[Event]:
            return [
                SessionStarted(n, a.agent, t, a.disk, f"agent_{commit[:6]}_{a.agent}_{n}.log", commit=commit)
                for n, a, t in offers
            ]

        claims = await asyncio.gather(*(self.claim_for(n, applicant.agent, t) for n, applicant, t in offers if t))
        lines = [f"Claim {task} for {applicant.agent}" for _, applicant, task in offers]
        message = "\n".join([f"Claim {len(lines)} tasks", "", *lines] if len(lines) > 1 else lines)
        await self._run.writer.advance(message, claims, announce=started)
        for number, applicant, _ in offers:
            self._waiting = [other for other in self._waiting if other is not applicant]
            applicant.begin(state.sessions[number])
        return True
