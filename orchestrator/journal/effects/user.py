"""What the user's word on single tasks does, and what comes of the remote and the forge."""

from orchestrator.journal import events as ev
from orchestrator.journal.effects.tasks import set_tasks, try_afresh
from orchestrator.journal.effects.tests import reset_tests
from orchestrator.journal.state import State
from orchestrator.roles import PERSON
from orchestrator.tasks import Task


def apply_to_decisions(state: State, event: ev.Event) -> None:
    user, backlog = state.user, state.backlog
    match event:
        case ev.JobStarted():
            user.job = event
        case ev.TaskGiven(task, issue):
            user.given[task.id] = task
            user.issues |= {task.id: issue} if issue else {}
            user.dropped.pop(task.id, None)
            _put(state, task)
        case ev.TaskDropped(name, _, tests):
            user.dropped[name] = (backlog.tasks[name], event)
            for record in (backlog.done, backlog.blocked, backlog.to_mend, state.reviews.waiting, state.reviews.passed):
                record.pop(name, None)
            set_tasks(state, [task for task in backlog.tasks.values() if task.id != name])
            if tests:
                reset_tests(state)
        case ev.TaskRetried(name, advice):
            if dropped := user.dropped.pop(name, None):
                backlog.reopened_at[name] = state.git.tip  # so that no mark passes it off as done
                _put(state, dropped[0])
                if dropped[1].tests:
                    reset_tests(state)
            try_afresh(state, name)
            state.spending.before_rewrite[name] = state.spending.by_task.get(name, 0)
            state.handover(name).answer = f"The user says: {advice}" if advice else state.handover(name).answer
        case ev.TaskTaken(name, is_given_up):
            user.taken = user.taken - {name} if is_given_up else user.taken | {name}
        case ev.SessionStarted(task=taken, role=role) if role == PERSON:
            user.taken.discard(taken or "")
        case ev.RunStarted():
            user.taken = set()


def apply_to_remote(state: State, event: ev.Event) -> None:
    remote = state.remote
    match event:
        case ev.RemoteMerged(commit):
            remote.followed = commit
        case ev.RemoteConflicts(_, task):
            remote.conflicts[task.id] = event
            state.backlog.to_mend[task.id] = None  # so that it goes first
            state.handover(task.id).has_conflict = True
            _put(state, task)
        case ev.TaskDone(task) | ev.CheckTried(task, None) if task in remote.conflicts:
            remote.followed = remote.conflicts[task].commit
        case ev.Published(branch):
            remote.versions.setdefault(branch, []).append(event)
        case ev.RemoteTried(source, problem):
            remote.problems = {name: why for name, why in (remote.problems | {source: problem}).items() if why}
        case ev.PullRequestSeen(branch):
            remote.pull_requests[branch] = event
        case ev.FeedbackTaken(branch, items, fix, is_for_checks):
            remote.feedback.update(items)
            if fix:
                remote.fixes[fix.id] = branch
                remote.check_fixes[branch] += is_for_checks
                _put(state, fix)


def _put(state: State, task: Task) -> None:
    set_tasks(state, list((state.backlog.tasks | {task.id: task}).values()))
