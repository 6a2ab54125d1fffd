"""The tasks between runs: as the user's files have them now, and not as the last run left them."""

import time
from contextlib import closing, suppress
from pathlib import Path

from orchestrator.checkout import Checkout
from orchestrator.journal.effects import apply
from orchestrator.journal.events import TasksListed
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal, read_state
from orchestrator.launch.control import control
from orchestrator.launch.user_files import UserFiles
from orchestrator.project import Project, ProjectBusy
from orchestrator.rules.goal import listed
from orchestrator.supervisor.reloader import listing
from orchestrator.upstream.repository import Repository


def current_state(checkout: Checkout) -> State:
    """It writes nothing."""
    state = read_state((project := Project.at(checkout.root)).journal)
    if not project.is_running():
        apply(state, _listing(checkout, state), time.time())
    return state


def order(checkout: Checkout, name: str, **arguments: object) -> str:
    """Like `control`. An order about a task is carried out on the tasks as they now stand."""
    if not (project := Project.at(checkout.root)).is_running() and name in ("add", "retry", "drop"):
        tasks = _listing(checkout, read_state(project.journal))
        with suppress(ProjectBusy), project.locked(), closing(Journal(project.journal)) as journal:
            journal.record(tasks)
    return control(project, name, **arguments)


def _listing(checkout: Checkout, state: State) -> TasksListed:
    """The command of an `each` needs a sandbox, so its tasks appear with the first run."""
    files = UserFiles(checkout, state)
    if state.git.tip:
        written = files.tasks(state, Repository(Project.at(checkout.root).upstream))
        return listing(state, written, [task for task in listed(state) if task.files], files.written.smoke)
    users, head = Repository(Path(checkout.git.rev_parse("--absolute-git-dir"))), checkout.head()
    paths = users.file_sizes(head) if head and files.written.each else {}
    made = [each.task_for(path) for each in files.written.each if each.files for path in each.chosen(paths)]
    return listing(state, files.listed, made, files.written.smoke)
