"""Which marks in the task list count as done. swarm's own never overrule the journal or a `verify`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator.config.schema import Config
from orchestrator.journal.state import State
from orchestrator.rules import goal
from orchestrator.rules.reviews import unreviewed
from orchestrator.rules.spellings import known_id
from orchestrator.tasks import Origin, Task, task_key, unticked

Wording = tuple[str, str, str | None, tuple[str, ...]]


@dataclass(frozen=True)
class Mark:
    """One of swarm's."""

    wording: Wording  # of the task, when it was marked
    commit: str  # empty if it is not committed
    is_copy: bool = False  # a commit of the user's set it on the same wording, as a squashed merge does


def wording(task: Task) -> Wording:
    """What it asks for, whatever the spelling of its id."""
    title = task_key(task.title) if task.title == task.id else task.title
    return title, unticked(task.details), task.verify, task.tests


def attributed(
    state: State, tasks: Sequence[Task], marks: Mapping[str, Mark | None], holds: Callable[[str, str], bool]
) -> tuple[Task, ...]:
    """The tasks, `marked_done` only on the user's word. `holds` says whether one commit contains another."""

    def overrules(name: str, copy: Mark) -> bool:
        """What looks like a copy is the user's own where they have cause to overrule the journal."""
        reopened_at = state.backlog.reopened_at.get(name)
        return state.backlog.done.get(name) is False or bool(reopened_at and not holds(reopened_at, copy.commit))

    def judged(task: Task) -> Task:
        if not task.marked_done or (mark := marks.get(task_key(task.id))) is None:
            return task
        is_current = mark.wording == wording(task)
        if is_current and mark.is_copy and overrules(known_id(state, task), mark):
            return task
        return replace(task, marked_done=False, marked_by_swarm=is_current)

    return tuple(map(judged, tasks))


def to_write(
    state: State, config: Config, listed: Sequence[Task], marks: Mapping[str, Mark | None]
) -> tuple[set[str], set[str]]:
    """Of the tasks `listed` on the branch, those that swarm marks as done, and those whose mark it first takes back."""
    unsure = {task for push in state.tests.unaudited for task in push.tasks}  # they may yet be reverted
    unsure.update(goal.unverified(state, config), unreviewed(state, config))
    done, undone = set(), set()
    for task in listed:
        known = state.backlog.tasks.get(known_id(state, task))
        if marks.get(task_key(task.id)) and state.user.has_reverted(known_id(state, task)):
            undone.add(task.id)
        if known is None or known.marked_done:
            continue
        as_listed = amended[0] if (amended := state.questions.amended.get(known.id)) else known
        if wording(as_listed) != wording(task):  # the run has followed an edit that the branch lacks
            continue
        is_done = known.id in state.backlog.done
        if (mark := marks.get(task_key(task.id))) and not (is_done and mark.wording == wording(task)):
            undone.add(task.id)
        if is_done and known.id not in unsure:
            done.add(task.id)
    return _without_open_groups(done, listed, undone), undone


def _without_open_groups(done: set[str], listed: Sequence[Task], undone: set[str]) -> set[str]:
    """An epic, or a task that only holds subtasks, is marked no sooner than they are."""
    unmarked = {t.id for t in listed if t.id not in done and (not t.marked_done or t.id in undone)}
    groups = [task for task in listed if task.origin is Origin.CHECK]
    while more := {task.id for task in groups if unmarked.intersection(task.depends_on)} - unmarked:
        unmarked |= more
    return done - unmarked
