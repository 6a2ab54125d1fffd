"""The supervisor's parts as they were, when each took one `Run` that held everything."""

import asyncio
import os
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from orchestrator.config.schema import Config
from orchestrator.door.gateway.forwarding import Gateway
from orchestrator.door.host_proxy import HostProxy
from orchestrator.door.routes import Holder, handlers_for
from orchestrator.door.tokens import Handler, Push, TokenRegistry, Verdict, known_commits
from orchestrator.gate.gate import Gate
from orchestrator.journal.events import Noted
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.memory.search import Index
from orchestrator.sandbox.contract import Purpose, SandboxSpec
from orchestrator.settings import Settings
from orchestrator.supervisor import dispatcher as dispatching
from orchestrator.supervisor import live_session
from orchestrator.supervisor.agent_pool import AgentPool
from orchestrator.supervisor.agent_slot import AgentLoop, AgentSlot, SlotRunner
from orchestrator.supervisor.auto_notes import SUBJECT, NotePages, notes_for
from orchestrator.supervisor.control_api import ControlApi
from orchestrator.supervisor.disk_monitor import DiskMonitor
from orchestrator.supervisor.memory_api import MemoryApi
from orchestrator.supervisor.notices import Notices
from orchestrator.supervisor.push_api import PushApi
from orchestrator.supervisor.reloader import Reloader
from orchestrator.supervisor.rescuer import Rescuer, SaveApi
from orchestrator.supervisor.run_spec import RunSpec
from orchestrator.supervisor.sandboxes import Sandboxes
from orchestrator.supervisor.session_starter import SessionStarter
from orchestrator.supervisor.task_api import TaskApi
from orchestrator.upstream.writer import Writer


@dataclass(frozen=True)
class Run:
    plan: RunSpec
    settings: Settings
    journal: Journal
    writer: Writer
    gate: Gate
    passes: TokenRegistry
    door: Path
    hosts: HostProxy
    gateway: Gateway | None
    index: Index
    clones: defaultdict[str, deque[str]] = field(default_factory=lambda: defaultdict(known_commits))
    oversized: set[str] = field(default_factory=set)
    starting: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(os.cpu_count() or 1))

    @property
    def state(self) -> State:
        return self.journal.state

    @property
    def config(self) -> Config:
        return self.settings.config

    def spec(self, name: str, command: list[str], agent: str, disk: str, token: str, purpose: Purpose) -> SandboxSpec:
        return self._sandboxes.spec(name, command, agent, disk, token, purpose)

    @cached_property
    def _sandboxes(self) -> Sandboxes:
        shared = (self.clones, self.oversized, self.starting)
        return Sandboxes(self.settings, self.state.git.branch, self.plan.backend, self.passes, self.door, *shared)

    @cached_property
    def _rescuer(self) -> Rescuer:
        return Rescuer(self.settings, self.journal, self.writer, self._sandboxes)

    @cached_property
    def _pushes(self) -> PushApi:
        return PushApi(self.settings, self.journal, self.writer, self.gate, self.plan.backend.loses_disks)

    def _starter(self, dispatcher: dispatching.Dispatcher) -> SessionStarter:
        parts = (self.plan, self.settings, self.journal, self.writer, self.index, self.gateway, self._sandboxes)
        return SessionStarter(*parts, dispatcher, self._pushes)

    def _slots(self, dispatcher: dispatching.Dispatcher) -> SlotRunner:
        return SlotRunner(self.settings, self._sandboxes, dispatcher, self._starter(dispatcher), self._rescuer)


class Dispatcher(dispatching.Dispatcher):
    def __init__(self, run: Run) -> None:
        super().__init__(run.settings, run.journal, run.writer, run.plan.project.logs)


class Crew(AgentPool):
    def __init__(self, run: Run, dispatcher: Dispatcher) -> None:
        super().__init__(run.settings, run.journal, run._slots(dispatcher), asyncio.create_task)


class Desk(TaskApi):
    def __init__(self, run: Run, dispatcher: Dispatcher, session: Session) -> None:
        super().__init__(run.settings, run.journal, run.writer, run.index, dispatcher, session)

    def calls(self) -> dict[str, Handler]:
        return handlers_for(Holder.REVIEWER if self._session.is_review else Holder.WORKER, self)


class Notebook(MemoryApi):
    def __init__(self, run: Run, session: Session) -> None:
        super().__init__(run.settings, run.journal, run.index, run.plan.project.evidence, session)

    def calls(self) -> dict[str, Handler]:
        return handlers_for(Holder.REVIEWER if self._session.is_review else Holder.WORKER, self)


class Orders(ControlApi):
    def calls(self) -> dict[str, Handler]:
        return handlers_for(Holder.USER, self)


class Edits(Reloader):
    def __init__(self, run: Run) -> None:
        super().__init__(run.plan, run.settings, run.journal, run.writer.repository, run.hosts)


class News(Notices):
    def __init__(self, run: Run, session: Session) -> None:
        ledger = run.gateway.ledger if run.gateway else None
        super().__init__(run.settings, run.journal, run.writer.repository, ledger, session, run._pushes.outbox(session))


class Saver(SaveApi):
    def __init__(self, run: Run, session: Session) -> None:
        vars(self).update(vars(run._rescuer.save_api(session)))


class LiveSession(live_session.LiveSession):
    def __init__(self, run: Run, dispatcher: Dispatcher, record: Session) -> None:
        self._starter = run._starter(dispatcher)
        self._started = self._starter.start(record)
        self.__dict__ = _shared(self, self._started.session)

    def brief(self, door: str) -> dict[str, object]:
        return self._starter.instructions(self._started, door)


class Loop(AgentLoop):
    def __init__(self, run: Run, dispatcher: Dispatcher, seat: AgentSlot, disk: str) -> None:
        super().__init__(seat, disk, run.settings, run._sandboxes, dispatcher, run._starter(dispatcher), run._rescuer)

    pulse: Callable[..., object] = AgentLoop.heartbeat


async def keep_seat(run: Run, dispatcher: Dispatcher, seat: AgentSlot) -> None:
    await run._slots(dispatcher).work(seat)


async def review_once(run: Run, dispatcher: Dispatcher, seat: AgentSlot) -> None:
    await run._slots(dispatcher).review_once(seat)


async def rescue(run: Run, session: Session) -> None:
    await run._rescuer.rescue(session)


async def secure_all(run: Run, why: str, retry_kept: bool) -> None:
    await run._rescuer.rescue_all(why, retry_kept)


async def judge_push(run: Run, session: Session, push: Push) -> Verdict:
    return await run._pushes.receive(session, push)


async def notes_from_the_facts(run: Run, session: Session) -> list[Noted]:
    if not run.config.memory.notes:
        return []
    return await notes_for(run.state, run.writer.repository, run.plan.project.logs, session)


async def keep_pages(run: Run) -> None:
    await NotePages(run.settings, run.journal).serve(run.gate.land_notes)


async def write_pages(run: Run) -> None:
    async with run.writer.transaction() as transaction:
        await transaction.write(SUBJECT, NotePages(run.settings, run.journal).files())


async def watch_disks(run: Run) -> None:
    await DiskMonitor(run.settings, run.journal, run.plan.backend, run.plan.project.state, run.oversized).serve()


def _shared(adapter: object, original: object) -> dict[str, object]:
    """One set of attributes for both, since the door's routes are bound to the original."""
    vars(original).update(vars(adapter))
    return vars(original)
