"""A task keeps the id that the journal first knew it by, however it is spelled later.

So a respelling changes nothing that is recorded under the id, and nothing that a session or the gate has in hand.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from orchestrator.journal.state import State
from orchestrator.rules.schedule import task_id_for
from orchestrator.tasks import Task, task_key


def as_known(state: State, tasks: Sequence[Task]) -> tuple[Task, ...]:
    names = {task.id: known_id(state, task) for task in tasks}
    return tuple(_as_known(state, task, names) for task in tasks)


def known_id(state: State, task: Task) -> str:
    name = task_id_for(state, task.id)
    is_former = task.former_id and name not in state.backlog.tasks
    return state.backlog.task_ids.get(task_key(task.former_id), name) if is_former else name


def _as_known(state: State, task: Task, names: Mapping[str, str]) -> Task:
    name, needs = names[task.id], tuple(names.get(need) or task_id_for(state, need) for need in task.depends_on)
    if (name, needs) == (task.id, task.depends_on):
        return task
    known = state.backlog.tasks.get(name)
    is_untitled = task.title == task.id and not (known and known.title == task.title)  # its id stands in for its text
    return replace(task, id=name, title=name if is_untitled else task.title, depends_on=needs)
