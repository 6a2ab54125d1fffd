"""Where to look for the push behind a regression that a sample missed, and what its revert means for the tasks."""

from collections.abc import Sequence

from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.rules import refusals
from orchestrator.rules.verdicts import GateFailure
from orchestrator.tasks import Origin, Task
from orchestrator.text import counted, last_lines, one_line


def search_range(
    pushes: Sequence[ev.Provisional], lost: Sequence[str]
) -> tuple[list[str], str, Sequence[ev.Provisional]]:
    """Those of the lost tests that passed longest, the commit from which on they passed, and the pushes since."""
    since = {test: count for count, push in enumerate(pushes, 1) for test in push.brought}
    start = min((since.get(test, 0) for test in lost), default=0)
    tests = [test for test in lost if since.get(test, 0) == start]
    return tests, pushes[start - 1].tried if start else pushes[0].onto, pushes[start:]


def reason(failure: GateFailure) -> str:
    if failure.breakdown:
        return f"With it the whole suite could not be run: {last_lines(failure.breakdown, 6)}"
    headline = f"The whole suite showed that it breaks {counted(len(failure.lost), 'passing test')}."
    return "\n".join([headline, *refusals.errors(failure)])


def consequences(
    state: State, push: ev.Provisional, failure: GateFailure, revert: str, is_cold: bool = False
) -> list[ev.Event]:
    """The work is wanted still, so its tasks open again. If it finished none, it becomes one."""
    advice = (
        f"This landed, and was reverted. {reason(failure)}\n"
        f"`git revert --no-edit {revert[:12]}` brings the work back. Then mend what it broke."
    )
    events: list[ev.Event] = [
        ev.Reverted(push.session, push.tried, revert, push.subject, reason(failure)),
        ev.Sighted(gone=push.brought),
    ]
    tasks = [name for name in push.tasks if name in state.backlog.done and name in state.backlog.tasks]
    tasks = [
        name
        for name in tasks
        if not (state.backlog.tasks[name].is_from_the_gate or state.backlog.tasks[name].marked_done)
    ]
    events += [ev.TaskReopened(name, advice) for name in tasks]
    if not tasks:
        redo = Task(f"redo-{revert[:8]}", f"Land again: {one_line(push.subject)}", advice, origin=Origin.ADDED)
        events.append(ev.TaskAdded(redo, push.session))
        tasks = [redo.id]
    return [*events, ev.Doubted(tuple(failure.lost), tasks=tuple(tasks), is_cold=is_cold)]
