"""What events do to the tasks."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.journal import events as ev
from orchestrator.journal.effects.tests import is_void, update_tests
from orchestrator.journal.state import State
from orchestrator.tasks import Origin, Task, task_key
from orchestrator.text import one_line


def apply_to_tasks(state: State, event: ev.Event) -> None:
    match event:
        case ev.TasksListed(tasks):
            _relist(state, tasks)
        case ev.TaskAdded(task):
            set_tasks(state, [*state.tasks.values(), task])
        case ev.FailuresAssigned(tasks):
            state.gates_tasks = current = tuple(task.id for task in tasks)
            state.done |= {id: True for id, task in state.tasks.items() if task.is_from_the_gate}
            state.done = {id: verified for id, verified in state.done.items() if id not in current}
            set_tasks(state, [*(task for task in state.tasks.values() if task.id not in current), *tasks])
        case ev.Claimed(task):
            state.claims[task] = event
            state.task_ids.setdefault(task_key(task), task)
        case ev.Released(task, session, reason, counts_as_try):
            del state.claims[task]
            state.handover(task).release = reason
            if counts_as_try:
                _fail(state, task, f"{one_line(reason, 300)} {state.sessions[session].lesson}".strip())
        case ev.TaskBlocked(task, reason):
            state.blocked[task] = reason
        case ev.TaskDone(task, _, verified):
            del state.claims[task]
            _finish(state, task, verified)
        case ev.CheckTried(task, None):
            _finish(state, task, True)
        case ev.CheckTried(task, failure):
            state.failed_checks.add(task)
            state.handover(task).refusal = failure
        case ev.RunStarted() | ev.UserPushed():
            state.failed_checks = state.failed_checks & state.claims.keys()
        case ev.TaskReopened(task, reason, counts_as_try):
            for record in (state.done, state.reviews.waiting, state.reviews.passed):
                record.pop(task, None)
            set_tasks(state, list(state.tasks.values()))
            state.handover(task).refusal = reason
            if counts_as_try:
                _fail(state, task, one_line(reason, 600))


def try_afresh(state: State, task: str) -> None:
    for record in (state.blocked, state.tries, state.planning.too_hard):
        record.pop(task, None)


def forget(state: State, name: str) -> None:
    """Drop what was kept for the next session on a task or a duty."""
    state.handovers.pop(name, None)
    for ref in state.rescues_for(name):
        state.rescued[ref].remove(name)
        if not state.rescued[ref]:
            del state.rescued[ref]


def _fail(state: State, task: str, lesson: str) -> None:
    state.tries[task] += 1
    state.handover(task).lessons.append(lesson)


def _finish(state: State, task: str, verified: bool) -> None:
    """Its lessons stay, in case it is reopened."""
    state.done[task] = verified
    state.failed_checks.discard(task)
    for details in (state.unfinished, state.touched, state.planning.too_hard, state.questions.permits):
        details.pop(task, None)
    lessons = state.handover(task).lessons
    forget(state, task)
    if lessons:
        state.handover(task).lessons = lessons


def _relist(state: State, listed: Sequence[Task]) -> None:
    """The user's task wins over an agent's of the same name, and one that asks for something new starts afresh."""
    state.is_listed, listed = True, list(filter(None, (_as_amended(state, task) for task in listed)))
    for task in listed:
        if task.id not in state.tasks or not task.asks_the_same_as(state.tasks[task.id]):
            try_afresh(state, task.id)
            for record in (state.done, state.reviews.waiting, state.reviews.passed):
                record.pop(task.id, None)
            state.failed_checks.discard(task.id)
            if task.id in state.spending.by_task:
                state.spending.before_rewrite[task.id] = state.spending.by_task[task.id]
    keys = {task_key(task.id) for task in listed}
    others = [t for t in state.tasks.values() if t.origin not in (Origin.LISTED, Origin.CHECK)]
    set_tasks(state, [*listed, *(task for task in others if task_key(task.id) not in keys)])
    waiting = state.reviews.waiting.items()
    state.reviews.waiting = {id: by for id, by in waiting if id in state.tasks and not state.tasks[id].marked_done}


def _as_amended(state: State, task: Task) -> Task | None:
    """What the user has approved holds until the task is rewritten."""
    if (amendment := state.questions.amended.get(task.id)) is None:
        return task
    if task.asks_the_same_as(amendment[0]):
        return amendment[1] and replace(task, verify=amendment[1].verify)
    del state.questions.amended[task.id]
    return task


def set_tasks(state: State, tasks: list[Task]) -> None:
    state.tasks = {task.id: task for task in tasks}
    state.task_ids = {task_key(name): name for name in (*state.done, *state.tasks, *state.claims)}
    state.unfinished = {task.id: task for task in tasks if not state.is_done(task.id)}
    state.checks = tuple(task.id for task in tasks if task.origin is Origin.CHECK)
    state.plan_version += 1
    update_tests(state, {}, (), [test for test in state.passing if is_void(state, test)])
