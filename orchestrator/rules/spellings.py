"""A task keeps the id that the journal first knew it by, however it is spelled later.

So a respelling changes nothing that is recorded under the id, and nothing that a session or the gate has in hand.
"""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.journal.state import State
from orchestrator.rules.schedule import task_id_for
from orchestrator.tasks import Task


def as_known(state: State, tasks: Sequence[Task]) -> tuple[Task, ...]:
    return tuple(_as_known(state, task) for task in tasks)


def _as_known(state: State, task: Task) -> Task:
    name, needs = task_id_for(state, task.id), tuple(task_id_for(state, need) for need in task.depends_on)
    if (name, needs) == (task.id, task.depends_on):
        return task
    known = state.backlog.tasks.get(name)
    is_untitled = task.title == task.id and not (known and known.title == task.title)  # its id stands in for its text
    return replace(task, id=name, title=name if is_untitled else task.title, depends_on=needs)
