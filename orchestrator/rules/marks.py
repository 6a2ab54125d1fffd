"""Which marks in the task list count as done. swarm's own only repeat the journal, which knows better."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator import ids
from orchestrator.config.schema import Config
from orchestrator.journal.state import State
from orchestrator.rules import goal
from orchestrator.rules.reviews import unreviewed
from orchestrator.rules.schedule import task_id_for
from orchestrator.tasks import Task, task_key

Wording = tuple[str, str, str | None, tuple[str, ...]]


@dataclass(frozen=True)
class Mark:
    """One of swarm's."""

    wording: Wording  # of the task, when it was marked
    commit: str  # empty if it is not committed
    is_copy: bool = False  # a commit of the user's set it on the same wording, as a squashed merge does


def wording(task: Task) -> Wording:
    """What it asks for, whatever the spelling of its id."""
    return task_key(task.title) if task.title == task.id else task.title, task.details, task.verify, task.tests


def on_the_users_word(
    state: State, tasks: Sequence[Task], marks: Mapping[str, Mark | None], holds: Callable[[str, str], bool]
) -> tuple[Task, ...]:
    """The tasks without swarm's marks. `holds` says whether one commit contains another."""

    def counts(task: Task) -> bool:
        name = task_id_for(state, task.id)
        if (mark := marks.get(task_key(name))) is None:
            return True
        if mark.wording != wording(task):
            return False
        if name not in state.backlog.ever_done:  # it is from before this journal, and the only record of the work
            return True
        # What looks like a copy is the user's own where they have cause to overrule the journal.
        reopened_at = state.backlog.reopened_at.get(name)
        return mark.is_copy and (
            state.backlog.done.get(name) is False or bool(reopened_at and not holds(reopened_at, mark.commit))
        )

    return tuple(replace(t, marked_done=False) if t.marked_done and not counts(t) else t for t in tasks)


def to_write(state: State, config: Config) -> tuple[set[str], set[str]]:
    """The tasks that swarm marks as done, and those whose mark it takes back."""
    unsure = {task for push in state.tests.unaudited for task in push.tasks}  # they may yet be reverted
    unsure.update(goal.unverified(state, config), unreviewed(state, config))
    users = {task.id for task in state.backlog.tasks.values() if task.marked_done}
    return state.backlog.done.keys() - unsure - users, state.backlog.ever_done & state.backlog.unfinished.keys()


def broken_while_marked(state: State, tasks: Sequence[Task], reason: str) -> list[str]:
    """Finished tasks that only a mark, which they now lack, kept from reopening when their `verify` was retired."""
    return [
        task.id
        for task in tasks
        if state.tests.retired.get(ids.id_of(ids.VERIFY, task.id)) == reason
        and task.id in state.backlog.done
        and (known := state.backlog.tasks.get(task.id))
        and known.marked_done
        and not task.marked_done
        and task.asks_the_same_as(known)
    ]
