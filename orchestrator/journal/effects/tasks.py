"""What events do to the tasks."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator import ids
from orchestrator.journal import events as ev
from orchestrator.journal.dependencies import parts_without_cycles, without_cycles
from orchestrator.journal.effects.tests import is_void, reset_tests, update_tests
from orchestrator.journal.state import State
from orchestrator.tasks import Origin, Task, task_key
from orchestrator.text import one_line


def apply_to_tasks(state: State, event: ev.Event) -> None:
    match event:
        case ev.TasksListed(tasks):
            _relist(state, tasks)
        case ev.TaskAdded(task):
            set_tasks(state, [*state.backlog.tasks.values(), task])
        case ev.FailuresAssigned(tasks):
            _reassign(state, tasks, [id for id, task in state.backlog.tasks.items() if task.is_from_the_gate])
        case ev.FailuresReassigned(tasks, closed):
            _reassign(state, tasks, closed)
        case ev.LinesListed(command):
            state.backlog.listings[command] = event
        case ev.PilotStarted(tasks):
            state.backlog.pilot = tasks
        case ev.Claimed(task):
            state.backlog.claims[task] = event
            for names in (state.backlog.task_ids, state.backlog.spellings):
                names.setdefault(task_key(task), task)
        case ev.Released(task, session, reason, counts_as_try):
            del state.backlog.claims[task]
            state.handover(task).release = reason
            if counts_as_try:
                _fail(state, task, f"{one_line(reason, 300)} {state.team.sessions[session].lesson}".strip())
        case ev.TaskBlocked(task, reason):
            state.backlog.blocked[task] = reason
        case ev.TaskDone(task, _, verified):
            del state.backlog.claims[task]
            _finish(state, task, verified)
        case ev.CheckTried(task, None):
            _finish(state, task, True)
        case ev.CheckTried(task, failure):
            state.backlog.failed_checks.add(task)
            state.handover(task).refusal = failure
        case ev.RunStarted() | ev.UserPushed() | ev.RemoteMerged():
            state.backlog.pilot = None if isinstance(event, ev.RunStarted) else state.backlog.pilot
            state.backlog.failed_checks = state.backlog.failed_checks & state.backlog.claims.keys()
        case ev.TaskReopened(task, reason, counts_as_try):
            for record in (state.backlog.done, state.reviews.waiting, state.reviews.passed):
                record.pop(task, None)
            set_tasks(state, list(state.backlog.tasks.values()))
            state.backlog.reopened_at[task] = state.git.tip
            state.handover(task).refusal = reason
            if counts_as_try:
                _fail(state, task, one_line(reason, 600))


def try_afresh(state: State, task: str) -> None:
    for record in (state.backlog.blocked, state.backlog.tries, state.planning.too_hard):
        record.pop(task, None)


def forget(state: State, name: str) -> None:
    """Drop what was kept for the next session on a task or a duty."""
    state.backlog.handovers.pop(name, None)
    state.backlog.to_mend.pop(name, None)
    for ref in state.rescues_for(name):
        state.backlog.rescued[ref].remove(name)
        if not state.backlog.rescued[ref]:
            del state.backlog.rescued[ref]


def _reassign(state: State, tasks: Sequence[Task], closed: Sequence[str]) -> None:
    backlog, new = state.backlog, {task.id: task for task in tasks}
    backlog.done = {id: is_verified for id, is_verified in backlog.done.items() if id not in new}
    backlog.done |= {id: True for id in closed if id not in new}
    set_tasks(state, [*(task for task in backlog.tasks.values() if task.id not in new), *tasks])
    backlog.gates_tasks = tuple(id for id, task in backlog.unfinished.items() if task.is_from_the_gate)


def _fail(state: State, task: str, lesson: str) -> None:
    state.backlog.tries[task] += 1
    state.handover(task).lessons.append(lesson)


def _finish(state: State, task: str, verified: bool) -> None:
    """Its lessons stay, in case it is reopened."""
    state.backlog.done[task] = verified
    state.backlog.recalled.discard(task)
    state.backlog.reopened_at.pop(task, None)
    state.backlog.failed_checks.discard(task)
    for details in (state.backlog.unfinished, state.backlog.touched, state.planning.too_hard, state.questions.permits):
        details.pop(task, None)
    lessons = state.handover(task).lessons
    forget(state, task)
    if lessons:
        state.handover(task).lessons = lessons


def _relist(state: State, listed: Sequence[Task]) -> None:
    """The user's task wins over an agent's of the same name, and one that asks for something new starts afresh."""
    named, earlier = {task_key(task.id) for task in listed}, {task.id: task for task in state.user.job.finished}
    listed = [*listed, *(task for task in state.user.given.values() if task_key(task.id) not in named)]
    listed = list(filter(None, (_as_amended(state, task) for task in listed)))
    listed = [_as_finished(task, earlier.get(task.id)) for task in listed if not _stays_dropped(state, task)]
    state.backlog.is_listed = True
    for task in listed:
        if task.id in state.backlog.recalled and not task.marked_by_swarm:
            state.backlog.recalled.remove(task.id)
            state.backlog.done.pop(task.id, None)
        if task.id not in state.backlog.tasks or not task.asks_the_same_as(state.backlog.tasks[task.id]):
            try_afresh(state, task.id)
            for record in (state.backlog.done, state.reviews.waiting, state.reviews.passed):
                record.pop(task.id, None)
            state.backlog.failed_checks.discard(task.id)
            if task.id in state.spending.by_task:
                state.spending.before_rewrite[task.id] = state.spending.by_task[task.id]
    recalled = [task for task in listed if _is_recalled(state, task)]
    unchecked = [task for task in (*recalled, *(t for t in listed if _was_excused(state, t))) if task.verify]
    for task in recalled:
        _finish(state, task.id, True)
        state.backlog.recalled.add(task.id)
    keys = {task_key(task.id) for task in listed}
    others = [t for t in state.backlog.tasks.values() if t.origin not in (Origin.LISTED, Origin.CHECK)]
    set_tasks(state, [*listed, *(task for task in others if task_key(task.id) not in keys)])
    waiting = state.reviews.waiting.items()
    state.reviews.waiting = {
        id: by for id, by in waiting if id in state.backlog.tasks and not state.backlog.tasks[id].marked_done
    }
    if unchecked:  # the branch is measured again, which reopens each whose `verify` fails
        update_tests(state, {ids.id_of(ids.VERIFY, task.id): "" for task in unchecked}, (), ())
        reset_tests(state)


def _stays_dropped(state: State, task: Task) -> bool:
    if (dropped := state.user.dropped.get(task.id)) and not task.asks_the_same_as(dropped[0]):
        del state.user.dropped[task.id]
    return task.id in state.user.dropped


def _as_finished(task: Task, earlier: Task | None) -> Task:
    """An earlier job's word counts as swarm's mark does, which a pull request leaves out."""
    is_finished = earlier and task.asks_the_same_as(earlier) and not task.marked_done
    return replace(task, marked_by_swarm=True) if is_finished else task


def _is_recalled(state: State, task: Task) -> bool:
    """swarm finished it under an earlier journal or another id, and this journal does not know better."""
    records = (state.backlog.done, state.backlog.reopened_at, state.backlog.claims)
    return task.marked_by_swarm and not any(task.id in record for record in records)


def _was_excused(state: State, task: Task) -> bool:
    """Its `verify` left the ratchet, and only a mark that it now lacks kept it from reopening."""
    if not (known := state.backlog.tasks.get(task.id)) or not known.marked_done or task.marked_done:
        return False
    return task.id in state.backlog.done and ids.id_of(ids.VERIFY, task.id) in state.tests.retired


def _as_amended(state: State, task: Task) -> Task | None:
    """What the user has approved holds until the task is rewritten."""
    if (amendment := state.questions.amended.get(task.id)) is None:
        return task
    if task.asks_the_same_as(amendment[0]):
        return amendment[1] and replace(task, verify=amendment[1].verify)
    del state.questions.amended[task.id]
    return task


def set_tasks(state: State, tasks: list[Task]) -> None:
    state.backlog.tasks = without_cycles({task.id: task for task in tasks})
    state.backlog.task_ids = {
        task_key(name): name for name in (*state.backlog.done, *state.backlog.tasks, *state.backlog.claims)
    }
    state.backlog.spellings |= state.backlog.task_ids
    state.backlog.unfinished = {name: task for name, task in state.backlog.tasks.items() if not state.is_done(name)}
    state.planning.parts = parts_without_cycles(state.backlog.unfinished, state.planning.parts)
    state.backlog.checks = tuple(task.id for task in tasks if task.origin is Origin.CHECK)
    state.backlog.plan_version += 1
    update_tests(state, {}, (), [test for test in state.tests.passing if is_void(state, test)])
