"""What `task list` prints: the session's own tasks, who needs them, and where the others are working."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from orchestrator.journal.events import Claimed
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.rules import schedule
from orchestrator.rules.progress import progress
from orchestrator.rules.queued_work import finishing_push
from orchestrator.tasks import Task
from orchestrator.text import one_line

LINES_LISTED = 30  # of each kind


def board(state: State, session: Session, ready: Sequence[Task], is_whole: bool) -> str:
    """Unless it `is_whole`, finished tasks are left out, and each other kind is cut short."""
    backlog, found, is_ready = state.backlog, schedule.statuses(state), {task.id for task in ready}
    waiting = [name for name, status in found.items() if status == "open" and name not in is_ready]
    blocked = [name for name, status in found.items() if status == "blocked"]
    done = [name for name, status in found.items() if status == "done"]
    kinds: list[Iterable[str]] = [
        (f"open  {task.id}: {_title(state, task.id)}" for task in ready),
        (f"held  {holding(state, claim)}" for claim in backlog.claims.values()),
        (f"waits {name}: for {_awaited(state, name)}" for name in waiting),
        (
            f"stuck {name}: {one_line(backlog.blocked.get(name) or f'it needs {_awaited(state, name)}')}"
            for name in blocked
        ),
        (f"done  {name}: {_title(state, name)}" for name in done if is_whole),
    ]
    lines = [line for kind in kinds for line in islice(kind, None if is_whole else LINES_LISTED)]
    counts = f"{len(ready)} open, {len(backlog.claims)} held, {len(waiting)} waiting for others, {len(blocked)} blocked"
    more = "" if is_whole or len(lines) == len(found) else "`task list --all` has every task."
    lines += [f"You hold {claim.task}{_needed_by(state, claim.task)}." for claim in state.claims_of(session.number)]
    return "\n".join(filter(None, [*lines, f"{progress(state)} {more}".strip(), f"{counts}, {len(done)} done"]))


def holding(state: State, claim: Claimed) -> str:
    paths = state.backlog.touched.get(claim.task)
    queued = ", at the gate" if finishing_push(state, claim.task) else ""
    where = f", in {one_line(', '.join(paths), 120)}" if paths else ""
    return f"{claim.task}: {state.team.sessions[claim.session].holder}{queued}{where}"


def dependants(state: State, name: str) -> Iterator[str]:
    """Those that wait for its milestone too."""
    backlog = state.backlog
    names = {name, *(check for check in backlog.checks if name in backlog.tasks[check].depends_on)}
    waiting = (task.id for task in backlog.unfinished.values() if not names.isdisjoint(task.depends_on))
    return (other for other in waiting if other not in backlog.checks)


def _needed_by(state: State, name: str) -> str:
    names = ", ".join(dependants(state, name))
    return f", which is needed by {one_line(names, 200)}" if names else ""


def _awaited(state: State, name: str) -> str:
    if name in state.questions.held_up:
        return "the user's answer"
    return one_line(", ".join(schedule.waits_for(state, state.backlog.tasks[name])), 120) or "the plan's approval"


def _title(state: State, name: str) -> str:
    return one_line(state.backlog.tasks[name].title, 100) if name in state.backlog.tasks else name
