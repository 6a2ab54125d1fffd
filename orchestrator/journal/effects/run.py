"""What events do to the run as a whole: its state, its progress, its money and its pauses."""

from collections import Counter
from dataclasses import replace

from orchestrator.journal import events as ev
from orchestrator.journal.events import GoalState, Outcome
from orchestrator.journal.outages import Outage, first_to_end
from orchestrator.journal.state import State
from orchestrator.tasks import Origin


def apply_to_run(state: State, event: ev.Event) -> None:
    match event:
        case ev.RunStarted(goal):
            state.run, state.goal_state, state.goal_reason = event, GoalState.PURSUING, ""
            state.blocked, state.tries, state.failures_in_a_row, state.bad_edits = {}, Counter(), 0, {}
            state.is_measured, state.goal_failures = False, None
            _pursue(state, goal)
        case ev.RunEnded(ending, reason):
            state.goal_state, state.goal_reason = ending, reason
        case ev.Interrupted():
            state.goal_state, state.goal_reason = GoalState.PAUSED, "the supervisor was killed. `swarm run` resumes."
        case ev.GoalChanged(outcome):
            state.goal_change, state.goal_failures, state.is_goal_new = event, None, bool(outcome)
            _pursue(state, outcome)
            if state.goal_state is not GoalState.PURSUING:
                state.goal_state, state.goal_reason = GoalState.PAUSED, "the goal was changed. `swarm run` goes on."
        case ev.Reconfigured(keys, goal, usd, has_evaluator, hours, retests) if state.run:
            state.run = replace(state.run, usd=usd, has_evaluator=has_evaluator, hours=hours)
            state.goal_failures = None if "goal" in keys else state.goal_failures
            state.budget_spent = None if "budget" in keys else state.budget_spent
            _pursue(state, goal)
            if retests:
                _reset(state)
        case ev.EditRead(file, problem):
            state.bad_edits = {name: why for name, why in (state.bad_edits | {file: problem}).items() if why}
        case ev.Scaled(agents) if state.run:
            state.run = replace(state.run, agents=agents)
        case ev.UpstreamCreated(branch, commit):
            state.branch, state.base, state.tip, state.user_commit = branch, commit, commit, commit
        case ev.BranchMoved(commit):
            state.tip = commit
        case ev.UserPushed(commit):
            state.user_commit, state.user_pushes = commit, state.user_pushes + 1
            state.code_version += 1
            _reset(state)
        case ev.PushLanded() | ev.Reverted():
            state.landings += isinstance(event, ev.PushLanded)
            state.code_version, state.goal_failures = state.code_version + 1, None
        case ev.Planned() | ev.TaskDone():
            state.is_goal_new = False
        case ev.GoalChecked(failures):
            state.goal_failures = failures


def _pursue(state: State, outcome: str) -> None:
    if state.goal_change and state.goal_change.outcome != outcome:  # swarm.yaml has been edited since
        state.goal_change = None
    state.run = state.run and replace(state.run, goal=outcome)


def _reset(state: State) -> None:
    state.resets += 1
    state.unaudited, state.is_measured, state.goal_failures = [], False, None


def apply_to_progress(state: State, event: ev.Event) -> None:
    match event:
        case ev.RunStarted() | ev.UserPushed() | ev.GoalChanged() | ev.Answered() | ev.TaskDone(verified=True):
            is_progress = True
        case ev.TaskDone(task):  # an agent's word on work that it made up is none
            is_progress = task in state.tasks and state.tasks[task].origin is Origin.LISTED
        case ev.Measured(passing=passing) | ev.Sighted(passing=passing):
            is_progress = any(test not in state.passing for test in passing)
        case ev.SessionEnded(number, outcome):
            session, is_progress = state.sessions[number], False
            has_helped = bool(session.landed or session.queued) and state.last_progress > session.started
            has_helped = has_helped or session.has_answered or any(task in state.tasks for task in session.asked)
            state.fruitless += not (has_helped or outcome.is_imposed or outcome is Outcome.PROVIDER_FAULT)
        case _:
            return
    if is_progress:
        state.fruitless, state.last_progress = 0, state.time


def apply_to_money(state: State, event: ev.Event) -> None:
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
                apply_to_money(state, ev.Spent(held.session, held.model, held.tokens, held.usd, held.call, True))
        case ev.BudgetSpent(reason):
            state.budget_spent = reason


def apply_to_pauses(state: State, event: ev.Event) -> None:
    outages = state.outages
    match event:
        case ev.Paused(endpoint=endpoint):
            outages.by_endpoint[endpoint] = Outage(event)
        case ev.Probing(endpoint) if outage := outages.by_endpoint.get(endpoint):
            outage.is_probing = outage.may_start_probe = True
        case ev.Resumed(endpoint):
            outages.by_endpoint.pop(endpoint, None)
        case ev.RunStarted(routing=routing):  # the user may have changed a key, so each outage is probed at once
            outages.routing, state.disk_low, state.is_held = routing, None, False
            for outage in outages.by_endpoint.values():
                outage.is_probing = outage.may_start_probe = True
        case ev.Reconfigured(routing=routing):
            outages.routing = routing
        case ev.SessionStarted(role=role):
            for outage in outages.blocking(role):
                outage.may_start_probe = False
        case ev.SessionEnded():
            for outage in outages.by_endpoint.values():
                outage.may_start_probe = outage.is_probing
        case ev.Held() | ev.LetGo():
            state.is_held = isinstance(event, ev.Held)
        case ev.DiskLow(reason):
            state.disk_low = reason
        case ev.DiskFreed():
            state.disk_low = None
        case _:
            return
    blocking = outages.blocking_the_team()
    state.pause = first.pause if (first := first_to_end(blocking)) else None
    state.is_probing = any(outage.is_probing for outage in blocking)
    state.may_start_probe = any(outage.may_start_probe for outage in blocking)
