"""What a run is asked to do, and the parts that it is made of."""

import asyncio
import os
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from orchestrator.agents.cli import AgentCli
from orchestrator.agents.provider import Provider
from orchestrator.config.hidden import HiddenFile
from orchestrator.config.schema import Config
from orchestrator.door.gateway.forwarding import Gateway
from orchestrator.door.passes import Passes, known_commits
from orchestrator.gate.gate import Gate
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.project import Project
from orchestrator.rules.paths import Protection
from orchestrator.sandbox.contract import Backend, Spec
from orchestrator.tasks import Task
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.writer import Writer


@dataclass(frozen=True)
class Source:
    """Where the work starts from."""

    root: Path
    branch: str
    commit: str | None  # None in a repository with no commits


class Agenda(Protocol):
    """Supplies the prompt and the listed tasks. It is asked again whenever the state changes."""

    @property
    def prompt(self) -> str: ...

    def tasks(self, state: State, repository: Repository) -> tuple[Task, ...]: ...


@dataclass(frozen=True)
class Plan:
    project: Project
    source: Source
    config: Config
    agenda: Agenda
    protection: Protection
    backend: Backend
    cli: AgentCli
    provider: Provider | None
    agent_label: str
    say: Callable[[str], None]
    task_file: str | None = None  # where to mark finished tasks when the run ends
    hidden: tuple[HiddenFile, ...] = ()


@dataclass(frozen=True)
class Run:
    plan: Plan
    journal: Journal
    writer: Writer
    gate: Gate
    passes: Passes
    door: Path
    gateway: Gateway | None
    clones: defaultdict[str, deque[str]] = field(default_factory=lambda: defaultdict(known_commits))  # by disk
    oversized: set[str] = field(default_factory=set)  # disks
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    # Starting every sandbox at once would starve the gate's, and the first agents' too.
    starting: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(os.cpu_count() or 1))

    @property
    def state(self) -> State:
        return self.journal.state

    @property
    def config(self) -> Config:
        return self.plan.config

    def spec(self, name: str, command: list[str], agent: str, disk: str, token: str) -> Spec:
        environment = {"SWARM_AGENT": agent, "SWARM_BRANCH": self.state.branch, "SWARM_TOKEN": token}
        return Spec(name, command, disk, self.config.sandbox.env | environment, self.door)
