"""Runs with one of swarm's own scripts as the agent, in scratch state: for `doctor`, `rehearse` and `shell`."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.checkout import Checkout
from orchestrator.config.hidden import read_hidden
from orchestrator.config.schema import Config, Goal, MemorySettings
from orchestrator.config.secrets import read_logins
from orchestrator.errors import STOPPED_SHORT
from orchestrator.journal.events import GoalState
from orchestrator.journal.state import State
from orchestrator.launch.backends import backend_for
from orchestrator.launch.secret_check import check_for_secrets
from orchestrator.launch.settings import mcp_servers_of
from orchestrator.project import Project
from orchestrator.sandbox.choose import choose_kind, sweep
from orchestrator.sandbox.contract import ManagedBackend
from orchestrator.sandbox.local import remove_tree
from orchestrator.settings import Settings
from orchestrator.shipped import cache_folder
from orchestrator.supervisor.run_spec import RunSpec, StartingPoint, Workload
from orchestrator.tasks import Task
from orchestrator.terminal import say
from orchestrator.upstream.repository import Repository


@contextmanager
def scratch_project(root: Path, purpose: str) -> Iterator[Project]:
    """Always in the same place for one repository, so that a trial clears what a killed one left. Logs stay."""
    folder = cache_folder() / "trials" / f"{Project.at(root).path_id}-{purpose}"
    project = Project.at(folder)
    with project.locked():
        _clear(project)
        remove_tree(project.logs)
        try:
            yield project
        finally:
            _clear(project)


def _clear(project: Project) -> None:
    asyncio.run(sweep(project))
    remove_tree(project.upstream)
    for file in project.state.glob("*.db*"):
        file.unlink()


@dataclass(frozen=True)
class OneTask:
    """The workload of a script that needs a single session, and no prompt."""

    task: Task

    def prompt(self, role: str) -> str:
        return ""

    def tasks(self, state: State, repository: Repository) -> tuple[Task, ...]:
        return (self.task,)


def scripted_run(
    project: Project, source: StartingPoint, config: Config, workload: Workload, backend: ManagedBackend, command: str
) -> RunSpec:
    """The user's sandbox, tests and gate, with one of swarm's own scripts in the agent's place."""
    agent = config.agent.model_copy(update={"cli": "command", "command": command, "api": None})
    budget = config.budget.model_copy(update={"sessions": 1_000_000, "hours": 24, "no_progress": 1_000_000})
    changes = {"agent": agent, "budget": budget, "goal": Goal(), "attempts": 1, "unverified": "accept", "roles": {}}
    changes |= dict.fromkeys(("planner", "evaluator", "judge", "stronger", "smoke", "review", "follow", "forge"))
    changes["allow_filters"] = ("*",)  # nothing leaves the scratch state, and a replay's files are filtered already
    changes["gate"] = config.gate.model_copy(update={"build_on_queued": False})
    config = config.model_copy(update=changes | {"failure_tasks": False, "memory": MemorySettings(files=False)})
    settings = Settings(config, logins=read_logins(config.sandbox.credentials))
    return RunSpec(
        project, source, settings, workload, backend, "scripted, no model", say, hidden=read_hidden(source.root, config)
    )


@contextmanager
def interruptible(what: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say(f"\n{what} was interrupted, and proves nothing. Run it again.")
        sys.exit(STOPPED_SHORT)


def to_its_end(state: State) -> State:
    """What a trial leaves undone when it is stopped is no finding."""
    if state.goal.state is GoalState.STOPPED:
        raise KeyboardInterrupt
    return state


def checked_backend(project: Project, checkout: Checkout, config: Config, has_clis: bool = True) -> ManagedBackend:
    check_for_secrets(config, mcp_servers_of(checkout.root, config))
    return backend_for(choose_kind(config.sandbox, say), project, checkout, config, has_clis)
