"""What a run is asked to do, and the parts that it is made of."""

import asyncio
import os
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from orchestrator.config.hidden import HiddenFile
from orchestrator.config.schema import Config
from orchestrator.door.gateway.forwarding import Gateway
from orchestrator.door.hosts import Hosts
from orchestrator.door.passes import Call, Passes, known_commits
from orchestrator.gate.gate import Gate
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.memory.search import Index
from orchestrator.project import Project
from orchestrator.sandbox.contract import Backend, Purpose, Spec
from orchestrator.settings import Settings
from orchestrator.tasks import Task
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.writer import Writer


@dataclass(frozen=True)
class Source:
    """Where the work starts from."""

    root: Path
    branch: str
    commit: str | None  # None if there is none to take in


class Agenda(Protocol):
    """Supplies the prompts and the listed tasks. It is asked again whenever the state changes."""

    def prompt(self, role: str) -> str: ...

    def tasks(self, state: State, repository: Repository) -> tuple[Task, ...]: ...


class Editable(Protocol):
    """Files that the user may change while the run goes on."""

    def reread(self, state: State, repository: Repository) -> dict[str, str | None]:
        """What has just been read anew, each with what is wrong with it. The last good version stays."""

    def settings(self, state: State) -> Settings:
        """The same object for as long as nothing changes."""


@dataclass(frozen=True)
class Plan:
    project: Project
    source: Source
    settings: Settings  # at the start
    agenda: Agenda
    backend: Backend
    agent_label: str
    say: Callable[[str], None]
    files: Editable | None = None
    hidden: tuple[HiddenFile, ...] = ()
    gate_settings: Settings | None = None  # if they are not the sessions'
    calls: Mapping[str, Call] = field(default_factory=dict)  # further ones, for one of swarm's own scripts
    is_held: bool = False  # it starts paused


@dataclass(frozen=True)
class Run:
    plan: Plan
    settings: Settings
    journal: Journal
    writer: Writer
    gate: Gate
    passes: Passes
    door: Path
    hosts: Hosts
    gateway: Gateway | None
    index: Index
    clones: defaultdict[str, deque[str]] = field(default_factory=lambda: defaultdict(known_commits))  # by disk
    oversized: set[str] = field(default_factory=set)  # disks
    # Starting every sandbox at once would starve the gate's, and the first agents' too.
    starting: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(os.cpu_count() or 1))

    @property
    def state(self) -> State:
        return self.journal.state

    @property
    def config(self) -> Config:
        return self.settings.config

    def spec(self, name: str, command: list[str], agent: str, disk: str, token: str, purpose: Purpose) -> Spec:
        environment = self.config.sandbox.env | {"SWARM_AGENT": agent, "SWARM_BRANCH": self.state.branch}
        has_services = purpose is not Purpose.RESCUE
        return Spec(name, command, disk, environment | {"SWARM_TOKEN": token}, self.door, None, has_services, purpose)
