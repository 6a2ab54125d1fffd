"""What a run is asked to do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from orchestrator.config.hidden import HiddenFile
from orchestrator.door.tokens import Handler
from orchestrator.journal.state import State
from orchestrator.project import Project
from orchestrator.sandbox.contract import ManagedBackend
from orchestrator.settings import Settings
from orchestrator.tasks import Task
from orchestrator.upstream.repository import Repository


@dataclass(frozen=True)
class StartingPoint:
    """Where the work starts from."""

    root: Path
    branch: str
    commit: str | None  # None if there is none to take in
    work_tree: Path | None = None  # the user's, if `root` is not


class Workload(Protocol):
    """Supplies the prompts and the listed tasks. It is asked again whenever the state changes."""

    def prompt(self, role: str) -> str: ...

    def tasks(self, state: State, repository: Repository) -> tuple[Task, ...]: ...


class ReloadableFiles(Protocol):
    """Files that the user may change while the run goes on."""

    def reread(self, state: State, repository: Repository) -> dict[str, str | None]:
        """What has just been read anew, each with what is wrong with it. The last good version stays."""

    def settings(self, state: State) -> Settings:
        """The same object for as long as nothing changes."""


@dataclass(frozen=True)
class RunSpec:
    project: Project
    source: StartingPoint
    settings: Settings  # at the start
    workload: Workload
    backend: ManagedBackend
    agent_label: str
    say: Callable[[str], None]
    files: ReloadableFiles | None = None
    hidden: tuple[HiddenFile, ...] = ()
    gate_settings: Settings | None = None  # if they are not the sessions'
    calls: Mapping[str, Handler] = field(default_factory=dict)  # further ones, for one of swarm's own scripts
    is_paused: bool = False  # at the start
    pilot: int = 0  # how many tasks to do, if not all
    is_errand: bool = False  # it starts no agent, and ends when it is told to finish
