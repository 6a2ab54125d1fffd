"""Counts the tasks for agents, in the same words wherever they read of them."""

from collections.abc import Collection

from orchestrator.journal.state import State
from orchestrator.tasks import Origin, Task
from orchestrator.text import counted


def progress(state: State) -> str:
    """The task list's own are counted apart, so that the total is that of the plan."""
    (listed, others), (listed_left, others_left) = map(
        _counts, (state.backlog.tasks.values(), state.backlog.unfinished.values())
    )
    parts = [
        f"{listed - listed_left} of {counted(listed, 'listed task')} done." if listed else "",
        f"{others - others_left} of {others} from failing tests or from agents done." if others else "",
    ]
    return " ".join(filter(None, parts))


def _counts(tasks: Collection[Task]) -> tuple[int, int]:
    origins = [task.origin for task in tasks]
    listed = origins.count(Origin.LISTED)
    return listed, len(origins) - listed - origins.count(Origin.CHECK)
