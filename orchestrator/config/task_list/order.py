"""Puts tasks in sequence, with a number of dependencies that is linear in the number of tasks."""

from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.config.task_list.fields import id_from
from orchestrator.config.task_list.links import Draft
from orchestrator.tasks import Origin, Task

_EDGES_PER_TASK = 4


class Frontier(NamedTuple):
    """What the next step waits for."""

    last: tuple[Draft, ...] = ()
    behind: tuple[Draft, ...] = ()  # open tasks before a step that is ticked already


class Order:
    START = Frontier()

    def __init__(self) -> None:
        self._joints: dict[str, Draft] = {}

    @property
    def joints(self) -> list[Draft]:
        """Checks with nothing to run, which stand where many tasks wait for many."""
        return list(self._joints.values())

    def step(self, drafts: Sequence[Draft], after: Frontier) -> Frontier:
        """The tasks go side by side, once those before them are done."""
        if not (drafts := [draft for draft in drafts if not draft.shelved]):
            return after
        if all(draft.task.marked_done for draft in drafts):
            if len(drafts) * len(after.last) <= _EDGES_PER_TASK * (len(drafts) + len(after.last)):
                for draft in drafts:
                    draft.implied += (before.task.id for before in after.last)
            return Frontier(tuple(drafts), (*after.behind, *(d for d in after.last if not d.task.marked_done)))
        needs = [draft.task.id for draft in (*after.behind, *after.last)]
        if len(drafts) * len(needs) > _EDGES_PER_TASK * (len(drafts) + len(needs)):
            first = drafts[0].task.id
            name = id_from(f"before {first}, after {needs[0]} to {needs[-1]}")
            joint = Task(name, f"Finish the tasks that come before {first}", origin=Origin.CHECK)
            self._joints.setdefault(name, Draft(joint)).implied.extend(needs)
            needs = [joint.id]
        for draft in drafts:
            draft.implied += needs
        return Frontier(tuple(drafts))


def joined(frontiers: Sequence[Frontier]) -> Frontier:
    last = {draft.task.id: draft for frontier in frontiers for draft in frontier.last}
    behind = {draft.task.id: draft for frontier in frontiers for draft in frontier.behind}
    return Frontier(tuple(last.values()), tuple(behind.values()))
