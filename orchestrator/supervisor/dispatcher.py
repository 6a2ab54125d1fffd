"""Assigns tasks: gives each waiting agent its next task or duty, and ends the claims of sessions that are over."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.journal.events import Claimed, Event, Released, SessionStarted
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.roles import PERSON, STRONGER
from orchestrator.rules import affinity, duties, goal, schedule, session_end
from orchestrator.rules.duties import Duty
from orchestrator.rules.run_end import is_out_of_money
from orchestrator.settings import Settings
from orchestrator.supervisor.auto_notes import notes_for
from orchestrator.supervisor.bases import Base, Bases, CannotStart
from orchestrator.tasks import Task, lock_name
from orchestrator.text import one_line
from orchestrator.upstream.writer import Transaction, Writer

CHOICES = 16  # how far down the list the dispatcher looks for a task that keeps clear of the others


@dataclass(frozen=True, eq=False)
class WorkRequest:
    agent: str
    slot: int
    disk: str
    review: Duty | None  # the only thing that it will take
    is_wanted: Callable[[], bool]
    begin: Callable[[Session], None]
    task: str | None = None  # the user's, and likewise


@dataclass(frozen=True)
class _Offer:
    request: WorkRequest
    role: str
    task: str | None = None
    duty: Duty | None = None

    def started(self, number: int, commit: str, label: str) -> SessionStarted:
        agent, disk = self.request.agent, self.request.disk
        name, covers = (self.duty.name, self.duty.covers) if self.duty else ("", ())
        commit = (self.duty and self.duty.commit) or commit
        log = f"agent_{commit[:6]}_{agent}_{number}.log"
        return SessionStarted(number, agent, self.task, disk, log, self.role, commit, name, covers, label)


class Dispatcher:
    def __init__(self, settings: Settings, journal: Journal, writer: Writer, logs: Path) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._writer, self._logs = writer, logs
        self._waiting: dict[WorkRequest, asyncio.Future[bool]] = {}  # first come, first served
        self._ranks: dict[str, schedule.Rank] = {}
        self._ranked_version = -1
        self._bases = Bases(settings, journal.state, writer.repository)

    def ready_tasks(self) -> Iterator[Task]:
        state = self._state
        if goal.awaits_a_plan(state):
            return iter(())
        if self._ranked_version != state.backlog.plan_version:
            self._ranks, self._ranked_version = schedule.ranks(state.backlog.unfinished), state.backlog.plan_version
        elif len(self._ranks) > len(state.backlog.unfinished) + 100:
            self._ranks = {name: rank for name, rank in self._ranks.items() if name in state.backlog.unfinished}
        return (task for name in self._ranks if schedule.is_ready(state, task := state.backlog.tasks[name]))

    def best_task(self, taken: Collection[str] = ()) -> str | None:
        """Among tasks of the best rank, one that is unlikely to touch the files that others are working in."""
        ready = (task for task in self.ready_tasks() if task.id not in taken)
        return next((task.id for task in affinity.in_turn(self._state, ready, self._ranks, CHOICES, taken)), None)

    async def next_session(self, request: WorkRequest) -> bool:
        """Wait for work. False if it is no longer wanted."""
        self._waiting[request] = asyncio.get_running_loop().create_future()
        self._journal.wake()
        return await asyncio.shield(self._waiting[request])

    async def serve(self) -> None:
        """Until cancelled."""
        while True:
            change = self._journal.next_change()
            if self._waiting:
                await self.release_ended()  # a task that was refused just now goes ahead of new work
                async with self._writer.transaction() as transaction:
                    await self._start_sessions(transaction, self._offers())
            await change.wait()

    def between_starts(self) -> AbstractAsyncContextManager[object]:
        """Inside this, no session is half started."""
        return self._writer.transaction()

    async def claim_for(self, session: int, agent: str, task: str) -> Claimed:
        title = self._state.backlog.tasks[task].title if task in self._state.backlog.tasks else task
        prose = f"{one_line(title, 500)}\n\nClaimed by {agent}, session {session}.\n"
        blob = await asyncio.to_thread(self._writer.repository.store, prose.encode())
        return Claimed(task, session, lock_name(task), blob)

    async def release_ended(self) -> None:
        """A claim lasts until its session's work is safe and its queued pushes have their verdicts."""
        if not self._ended():
            return
        async with self._writer.transaction() as transaction:
            events: list[Event] = []
            for session in self._ended():
                if self._settings.config.memory.notes:
                    events += await notes_for(self._state, self._writer.repository, self._logs, session)
                events += session_end.release_all(self._state, self._settings.config, session)
            names = ", ".join(event.task for event in events if isinstance(event, Released))
            await transaction.advance(one_line(f"Release {names}", 100), events)

    def _ended(self) -> list[Session]:
        holders = {
            claim.session: self._state.team.sessions[claim.session] for claim in self._state.backlog.claims.values()
        }
        return [s for number, s in holders.items() if number not in self._state.team.open_sessions and not s.queued]

    def _best_tasks(self) -> Iterator[str]:
        """For one agent after another: refused work, then as `best_task` would choose, then what needs queued work."""
        state, backlog = self._state, self._state.backlog
        if goal.awaits_a_plan(state):
            return
        refused = (backlog.unfinished[name] for name in backlog.to_mend if name in backlog.unfinished)
        yield from (task.id for task in refused if schedule.is_ready(state, task) or self._bases.may_start(task))
        ready = (task for task in self.ready_tasks() if task.id not in backlog.to_mend)
        yield from (task.id for task in affinity.in_turn(state, ready, self._ranks, CHOICES))
        for name in self._ranks if backlog.requests else ():
            is_new = name not in backlog.to_mend and not schedule.is_beyond_the_pilot(state, name)
            if is_new and self._bases.may_start(backlog.tasks[name]):
                yield name

    def _offers(self) -> list[_Offer]:
        """Reviews come first, and keep their places while their sandboxes start. Then other duties, and then tasks."""
        state, config = self._state, self._settings.config
        due = {duty.name: duty for duty in duties.due(state, config)}
        for request in list(self._waiting):
            is_moot = (request.review and request.review.name not in due) or request.task not in (
                None,
                *state.user.taken,
            )
            if is_moot or not request.is_wanted():
                self._waiting.pop(request).set_result(False)
        room = 0 if is_out_of_money(state, config) else goal.sessions_allowed(state, config)
        offers = [_Offer(r, PERSON, r.task) for r in self._waiting if r.task and r.task not in state.backlog.claims]
        roles = set[str]()

        def may_start(role: str) -> bool:
            return goal.may_start(state, role, roles)

        reviewers = {request.review.name: request for request in self._waiting if request.review}
        for duty in due.values():
            if duty.is_review and room > 0 and may_start(duty.role):
                offers += [_Offer(reviewers[duty.name], duty.role, duty=duty)] if duty.name in reviewers else []
                roles.add(duty.role)
                room -= 1
        others = [duty for duty in due.values() if not duty.is_review]
        tasks = (
            task for task in self._best_tasks() if not duties.is_escalated(state, config, task) or may_start(STRONGER)
        )
        for request in (a for a in self._waiting if not (a.review or a.task)):
            if room <= 0:
                break
            if first := next((duty for duty in others if may_start(duty.role)), None):
                others.remove(first)
                offers.append(_Offer(request, first.role, duty=first))
            elif not may_start(duties.role_of_slot(config, request.slot)):
                continue
            elif (task := next(tasks, None)) or duties.may_name_own_work(state, config):
                offers.append(_Offer(request, duties.role_for(state, config, request.slot, task), task))
            else:
                break
            roles.add(offers[-1].role)
            room -= 1
        return offers

    async def _start_sessions(self, transaction: Transaction, offers: list[_Offer]) -> None:
        """All in one commit: a landing frees many agents at once."""
        bases: dict[_Offer, Base | None] = {}
        for offer in offers:
            try:
                bases[offer] = await self._bases.prepare(offer.task)
            except CannotStart:
                self._journal.wake()  # its agent gets another offer
        if not (offers := list(bases)):
            return
        numbered = dict(enumerate(offers, len(self._state.team.sessions) + 1))
        claims = await asyncio.gather(
            *(self.claim_for(n, o.request.agent, o.task) for n, o in numbered.items() if o.task)
        )
        lines = [f"Claim {offer.task} for {offer.request.agent}" for offer in offers if offer.task]
        message = "\n".join([f"Claim {len(lines)} tasks", "", *lines] if len(lines) > 1 else lines)
        labels = {offer.role: self._settings.config.agent_of(offer.role).label for offer in offers}
        await transaction.advance(
            message, claims, announce=lambda tip: [o.started(n, tip, labels[o.role]) for n, o in numbered.items()]
        )
        for number, offer in numbered.items():
            if base := bases[offer]:
                self._journal.record(await self._bases.built_on(number, base))
        for number, offer in numbered.items():
            offer.request.begin(self._state.team.sessions[number])
            self._waiting.pop(offer.request).set_result(True)
