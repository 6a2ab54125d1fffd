"""The functions of the Python API. `orchestrator/__init__.py` lists all of it, and docs/api.md describes it."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from orchestrator.checkout import Checkout
from orchestrator.config.schema import MAX_AGENTS
from orchestrator.errors import SetupError
from orchestrator.journal.store import read_rows
from orchestrator.launch.control import stop_the_run
from orchestrator.launch.stopping import StopRequested
from orchestrator.project import Project
from orchestrator.terminal import Say
from orchestrator.views.follower import Follower
from orchestrator.views.overview import Overview, overview

POLL_SECONDS = 0.3


@dataclass(frozen=True)
class JournalEntry:
    id: int
    time: datetime
    kind: str  # such as "TaskDone"
    data: dict[str, Any]


def run(
    repository: str | PathLike[str] = ".",
    *,
    agents: int | None = None,
    accept_plans: bool = False,
    say: Say = lambda message: None,
) -> Overview:
    """Starts the team, or resumes it, and returns its status when it ends. `say` gets the run's few messages."""
    from orchestrator.journal.state import State  # reading a run needs none of these, and they are slow to load
    from orchestrator.launch.first_plan import answer_plan
    from orchestrator.launch.team import run_team, run_through_planning

    if agents is not None and not 1 <= agents <= MAX_AGENTS:
        raise SetupError(f"`agents` must be from 1 to {MAX_AGENTS}.")
    checkout = Checkout(Path(repository))

    def settle_plan(state: State) -> bool:
        if accept_plans:
            answer_plan(checkout, state, is_accepted=True)
        return accept_plans

    def run_once(state: State) -> State:
        return run_team(checkout, agents, accepts_plans=accept_plans, state=state, say=say)

    try:
        return overview(run_through_planning(checkout, run_once, settle_plan), False, time.time())
    except StopRequested:
        return status(repository)


def stop(repository: str | PathLike[str] = ".") -> None:
    """Saves the agents' work and stops the run, if one is up. Returns when it has ended."""
    stop_the_run(_project(repository))


def status(repository: str | PathLike[str] = ".") -> Overview:
    """What `swarm status --json` prints, before, during or after a run."""
    follower = Follower(_project(repository).state.parent)
    return overview(follower.look_ahead(), follower.is_running, time.time())


def events(repository: str | PathLike[str] = ".", *, after: int = 0, follow: bool = False) -> Iterator[JournalEntry]:
    """The journal's entries after the one with that id. With `follow`, it goes on for as long as a run is up."""
    project = _project(repository)
    while True:
        goes_on = follow and project.is_running()
        for number, seconds, kind, data in read_rows(project.journal, after):
            after = number
            yield JournalEntry(number, datetime.fromtimestamp(seconds, UTC), kind, json.loads(data))
        if not goes_on:
            return
        time.sleep(POLL_SECONDS)


def _project(repository: str | PathLike[str]) -> Project:
    project = Project.at(Checkout(Path(repository)).root)
    project.settle()
    return project
