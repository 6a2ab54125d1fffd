"""What each event does to the state. Nothing else changes it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from orchestrator import ids
from orchestrator.journal import events as ev
from orchestrator.journal.events import GoalState, Outcome
from orchestrator.journal.state import Handover, Session, State
from orchestrator.tasks import Origin, Task, task_key

T = TypeVar("T")


def apply(state: State, event: ev.Event, time: float) -> None:
    if not isinstance(event, ev.Interrupted):
        state.seconds = state.seconds_at(time)
    state.time = time
    _apply_to_progress(state, event)
    _apply_to_money(state, event)
    _apply_to_pauses(state, event)
    _apply_to_run(state, event)
    _apply_to_tasks(state, event)
    _apply_to_sessions(state, event, time)
    _apply_to_tests(state, event)


def _apply_to_run(state: State, event: ev.Event) -> None:
    match event:
        case ev.RunStarted():
            state.run, state.goal_state, state.goal_reason = event, GoalState.PURSUING, ""
            state.blocked, state.tries, state.failures_in_a_row = {}, Counter(), 0
            state.is_measured, state.goal_failures = False, None
        case ev.RunEnded(ending, reason):
            state.goal_state, state.goal_reason = ending, reason
        case ev.Interrupted():
            state.goal_state, state.goal_reason = GoalState.PAUSED, "the supervisor was killed. `swarm run` resumes."
        case ev.UpstreamCreated(branch, commit):
            state.branch, state.base, state.tip = branch, commit, commit
        case ev.BranchMoved(commit):
            state.tip = commit
        case ev.UserPushed():
            state.user_pushes += 1
            state.unaudited = []
            state.is_measured, state.goal_failures = False, None
        case ev.PushLanded():
            state.landings += 1
            state.goal_failures = None
        case ev.Reverted():
            state.goal_failures = None
        case ev.GoalChecked(failures):
            state.goal_failures = failures


def _apply_to_progress(state: State, event: ev.Event) -> None:
    match event:
        case ev.RunStarted() | ev.UserPushed() | ev.TaskDone(verified=True):
            is_progress = True
        case ev.TaskDone(task):  # an agent's word on work that it made up is none
            is_progress = task in state.tasks and state.tasks[task].origin is Origin.LISTED
        case ev.Measured(passing=passing) | ev.Sighted(passing=passing):
            is_progress = any(test not in state.passing for test in passing)
        case ev.SessionEnded(number, outcome):
            session, is_progress = state.sessions[number], False
            has_helped = bool(session.landed or session.queued) and state.last_progress > session.started
            state.fruitless += not (has_helped or outcome.is_imposed or outcome is Outcome.PROVIDER_FAULT)
        case _:
            return
    if is_progress:
        state.fruitless, state.last_progress = 0, state.time


def _apply_to_money(state: State, event: ev.Event) -> None:
    spending = state.spending
    match event:
        case ev.Reserved(call):
            spending.calls, spending.reserved[call] = call, event
        case ev.Spent(number, model, tokens, usd, call, is_estimate):
            session = state.sessions[number]
            task = spending.reserved.pop(call).task if call else session.task
            state.usd, state.tokens = state.usd + usd, state.tokens + tokens
            session.usd, session.tokens = session.usd + usd, session.tokens + tokens
            spending.estimated += usd * is_estimate
            if tokens:
                spending.add(usd, session.agent, task, session.role, model, state.seconds)
        case ev.Interrupted() | ev.RunStarted():
            state.budget_spent = None
            for held in list(spending.reserved.values()):
                _apply_to_money(state, ev.Spent(held.session, held.model, held.tokens, held.usd, held.call, True))
        case ev.BudgetSpent(reason):
            state.budget_spent = reason


def _apply_to_pauses(state: State, event: ev.Event) -> None:
    match event:
        case ev.Paused():
            state.pause, state.is_probing, state.may_start_probe = event, False, False
        case ev.Probing():
            state.is_probing = state.may_start_probe = True
        case ev.Resumed():
            state.pause, state.is_probing, state.may_start_probe = None, False, False
        case ev.RunStarted():  # the user may have changed the key, so a pause that was on is probed at once
            state.is_probing = state.may_start_probe = state.pause is not None
            state.disk_low = None
        case ev.SessionStarted():
            state.may_start_probe = False
        case ev.SessionEnded():
            state.may_start_probe = state.is_probing
        case ev.DiskLow(reason):
            state.disk_low = reason
        case ev.DiskFreed():
            state.disk_low = None


def _apply_to_tasks(state: State, event: ev.Event) -> None:
    match event:
        case ev.TasksListed(tasks):
            _relist(state, tasks)
        case ev.TaskAdded(task):
            _set_tasks(state, [*state.tasks.values(), task])
        case ev.FailuresAssigned(tasks):
            state.gates_tasks = current = tuple(task.id for task in tasks)
            state.done |= {id: True for id, task in state.tasks.items() if task.is_from_the_gate}
            state.done = {id: verified for id, verified in state.done.items() if id not in current}
            _set_tasks(state, [*(task for task in state.tasks.values() if task.id not in current), *tasks])
        case ev.Claimed(task):
            state.claims[task] = event
            state.task_ids.setdefault(task_key(task), task)
        case ev.Released(task, _, reason, counts_as_try):
            del state.claims[task]
            state.tries[task] += counts_as_try
            _handover(state, task).release = reason
        case ev.TaskBlocked(task, reason):
            state.blocked[task] = reason
        case ev.TaskDone(task, _, verified):
            del state.claims[task]
            state.done[task] = verified
            for details in (state.unfinished, state.handovers, state.touched):
                details.pop(task, None)
            for ref in state.rescues_for(task):
                state.rescued[ref].remove(task)
                if not state.rescued[ref]:
                    del state.rescued[ref]
        case ev.TaskReopened(task, reason):
            state.done.pop(task, None)
            _set_tasks(state, list(state.tasks.values()))
            _handover(state, task).refusal = reason
        case ev.Noted(session, about, text):
            note = f"{state.sessions[session].agent}{f' on {about}' if about else ''}: {text}"
            state.notes.append(note)
            if about:
                _handover(state, about).notes.append(note)


def _apply_to_sessions(state: State, event: ev.Event, time: float) -> None:
    match event:
        case ev.SessionStarted(number, agent, task, disk, log, role, commit):
            session = Session(number, agent, task, disk, log, time, role, commit)
            state.sessions[number] = state.open_sessions[number] = session
        case ev.SessionEnded(number, outcome, detail):
            session = state.sessions[number]
            session.outcome, session.detail = outcome, detail
            has_worked = session.tokens and outcome in (Outcome.CONTEXT_FULL, Outcome.OVER_BUDGET)
            if outcome is Outcome.FINISHED or session.landed or has_worked:
                state.failures_in_a_row = 0
            elif not (outcome.is_imposed or (outcome is Outcome.PROVIDER_FAULT and state.pause)):
                state.failures_in_a_row += 1
                state.last_failure = f"{session.holder} {outcome}: {detail}"
        case ev.WorkSaved(number):
            state.sessions[number].saved, state.sessions[number].kept_at = True, None
            state.open_sessions.pop(number, None)
        case ev.WorkspaceKept(number, place):
            state.sessions[number].kept_at = place
            state.open_sessions.pop(number, None)
        case ev.WorkRescued(number, ref):
            state.rescued[ref] = sorted(set(state.sessions[number].claimed) - state.done.keys())
        case ev.Claimed(task, number):
            state.sessions[number].claimed = _joined(state.sessions[number].claimed, [task])
            state.sessions[number].task = state.sessions[number].task or task
        case ev.ClaimRefused(number, lock, blob):
            state.sessions[number].refused_locks = _joined(state.sessions[number].refused_locks, [(lock, blob)])
        case ev.PushQueued(number, commit, paths):
            state.sessions[number].queued = _joined(state.sessions[number].queued, [commit])
            for claim in state.claims_of(number):
                state.touched[claim.task] = _joined(paths, state.touched.get(claim.task, ()))[: ev.PATHS_KEPT]
        case ev.PushLanded(number, commit):
            state.sessions[number].dequeue(commit)
            state.sessions[number].landed = commit
        case ev.PushRefused(number, commit, message):
            state.sessions[number].dequeue(commit)
            for handover in _handovers_from(state, number):
                handover.refusal = message
        case ev.Doubted(tests, numbers, tasks):
            handovers = [handover for number in numbers for handover in _handovers_from(state, number)]
            holders: list[Session | Handover] = [*handovers, *(_handover(state, task) for task in tasks)]
            for holder in (*holders, *(state.sessions[number] for number in numbers)):
                holder.doubts = _joined(holder.doubts, tests)


def _apply_to_tests(state: State, event: ev.Event) -> None:
    match event:
        case ev.Measured(seconds, passing, failing, gone, values):
            state.is_measured, state.suite_seconds = True, seconds
            _update_tests(state, passing, failing, gone)
            state.values |= values
        case ev.Sighted(passing, gone):
            _update_tests(state, passing, (), gone)
        case ev.Retired(tests, reason):
            state.retired |= dict.fromkeys(tests, reason)
        case ev.Quarantined(tests):
            state.quarantined |= tests
        case ev.Steadied(tests):
            state.quarantined = {test: why for test, why in state.quarantined.items() if test not in tests}
        case ev.Sampled():
            state.unaudited.append(event)
        case ev.Verified(commit, audited):
            state.verified, state.unaudited = commit, state.unaudited[audited:]
        case ev.Reverted(tried=tried):
            state.reverts.append(event)
            state.unaudited = [
                replace(push, brought=(), retires=(), is_revertible=False) if push.tried == tried else push
                for push in state.unaudited
            ]


def _update_tests(state: State, passing: Mapping[str, str], failing: Sequence[str], gone: Sequence[str]) -> None:
    for test in (*failing, *gone):
        for known in (state.passing, state.quarantined, state.values):
            known.pop(test, None)
    for test in passing:
        state.retired.pop(test, None)
    state.failing.difference_update(passing, gone)
    state.passing.update((test, file) for test, file in passing.items() if not _is_void(state, test))
    state.failing.update(failing)


def _relist(state: State, listed: Sequence[Task]) -> None:
    """The user's task wins over an agent's of the same name, and one that asks for something new starts afresh."""
    for task in listed:
        if task.id not in state.tasks or not task.asks_the_same_as(state.tasks[task.id]):
            for history in (state.done, state.blocked, state.tries):
                history.pop(task.id, None)
            if task.id in state.spending.by_task:
                state.spending.before_rewrite[task.id] = state.spending.by_task[task.id]
    keys = {task_key(task.id) for task in listed}
    others = [t for t in state.tasks.values() if t.origin is not Origin.LISTED and task_key(t.id) not in keys]
    _set_tasks(state, [*listed, *others])


def _set_tasks(state: State, tasks: list[Task]) -> None:
    state.tasks = {task.id: task for task in tasks}
    state.task_ids = {task_key(name): name for name in (*state.done, *state.tasks, *state.claims)}
    state.unfinished = {task.id: task for task in tasks if not state.is_done(task.id)}
    state.plan_version += 1
    _update_tests(state, {}, (), [test for test in state.passing if _is_void(state, test)])


def _is_void(state: State, test: str) -> bool:
    """A `verify` is in the ratchet only for as long as its task is done."""
    if not ids.is_a(ids.VERIFY, test):
        return False
    task = state.tasks.get(ids.name_in(test))
    return not (task and task.verify and state.is_done(task.id))


def _handover(state: State, task: str) -> Handover:
    return state.handovers.setdefault(task, Handover())


def _handovers_from(state: State, session: int) -> list[Handover]:
    return [_handover(state, task) for task in state.sessions[session].claimed if task not in state.done]


def _joined(first: Iterable[T], second: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys([*first, *second]))
