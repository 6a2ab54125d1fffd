"""What each task waits for. The tasks come from several hands, so only here can a cycle among them be seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from orchestrator.tasks import SMOKE, Origin, Task

Parts = Mapping[str, tuple[str, ...]]  # of each task that the planner has split


def prerequisites(task: Task, parts: Parts) -> tuple[str, ...]:
    """A broken project is mended before new work, and a task that has been split follows its parts."""
    is_exempt = task.id == SMOKE or task.id in parts.get(SMOKE, ())
    return (*task.depends_on, *parts.get(task.id, ()), *(() if is_exempt else (SMOKE,)))


def cycle_in(needs: Mapping[str, Sequence[str]]) -> list[str]:
    """Each in it needs the next, and the last is the first again. Empty if there is none."""
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def without_cycles(tasks: Mapping[str, Task]) -> dict[str, Task]:
    """Each cycle loses one dependency: that of the task which an agent added last, so that the user's order holds."""
    found = dict(tasks)
    while cycle := cycle_in({task.id: task.depends_on for task in found.values() if task.depends_on}):
        rank = {task.id: (task.origin is Origin.ADDED, place) for place, task in enumerate(found.values())}
        name, needed = max(pairwise(cycle), key=lambda pair: rank[pair[0]])
        found[name] = replace(found[name], depends_on=tuple(n for n in found[name].depends_on if n != needed))
    return found


def parts_without_cycles(unfinished: Mapping[str, Task], parts: Parts) -> dict[str, tuple[str, ...]]:
    """A task does not wait for a part that has come to wait for it."""
    found = dict(parts)
    while found and (cycle := cycle_in({task.id: prerequisites(task, found) for task in unfinished.values()})):
        if not (splits := [(whole, part) for whole, part in pairwise(cycle) if part in found.get(whole, ())]):
            break
        whole, part = splits[0]
        found[whole] = tuple(other for other in found[whole] if other != part)
    return found
