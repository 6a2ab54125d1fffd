"""Counts the tasks for agents, in the same words wherever they read of them."""

from collections import Counter

from orchestrator.journal.state import State
from orchestrator.rules.schedule import statuses
from orchestrator.tasks import Origin
from orchestrator.text import counted


def progress(state: State) -> str:
    """The task list's own are counted apart, so that the total is that of the plan."""
    tasks, found = state.backlog.tasks, statuses(state)
    counts = Counter((name in tasks and tasks[name].origin is Origin.LISTED, found[name] == "done") for name in found)
    listed, others = (counts[is_listed, True] + counts[is_listed, False] for is_listed in (True, False))
    parts = [
        f"{counts[True, True]} of {counted(listed, 'listed task')} done." if listed else "",
        f"{counts[False, True]} of {others} from failing tests or from agents done." if others else "",
    ]
    return " ".join(filter(None, parts))
