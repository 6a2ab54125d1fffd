"""What events, and the time between them, add to the history."""

from orchestrator.journal import events as ev
from orchestrator.journal.events import GoalState, NoteKind, Outcome
from orchestrator.journal.history import POINTS, Point, Span, Tally
from orchestrator.journal.state import State

_INTERVENTIONS: dict[type, str] = {
    ev.Answered: "answers",
    ev.UserPushed: "pushes",
    ev.GoalChanged: "goal_changes",
    ev.Reconfigured: "edits",
    ev.TeamPaused: "pauses",
    ev.Scaled: "scalings",
    ev.TaskDropped: "drops",
    ev.TaskRetried: "retries",
}


def pass_time(state: State, until: float) -> None:
    history = state.history
    is_at_work = state.goal.state is GoalState.PURSUING and not state.is_errand
    if state.run and is_at_work and (seconds := until - state.time) > 0:
        history.time.total += seconds * state.run.agents
        if state.outages.team_wait or state.are_clocks_stopped:
            history.time.paused += seconds * state.run.agents
        else:
            history.clock += seconds
            idle = max(0, state.run.agents - len(history.tallies))
            history.time.behind_the_gate += seconds * min(idle, len(state.gate.queue))


def apply_to_history(state: State, event: ev.Event) -> None:
    history = state.history
    match event:
        case ev.SessionStarted(number, task=task, duty=duty):
            history.tallies[number] = begun = Tally(state.time, history.clock)
            begun.has_conflict = bool((left := state.backlog.handovers.get(task or duty)) and left.has_conflict)
            begun.was_refused = (task or duty) in state.backlog.to_mend or begun.has_conflict
        case ev.PushQueued(number) | ev.PushLanded(number) | ev.PushRefused(number):
            if isinstance(event, ev.PushRefused) and event.commit not in state.team.sessions[number].withdrawn:
                history.refusals[_cause(event)] += 1
                state.team.sessions[number].refusals += 1
            history.resolved += isinstance(event, ev.PushLanded) and bool(event.resolved)
            if tally := history.tallies.get(number):
                _end_span(state, number, tally, state.time)
                tally.is_at_the_gate = bool(state.team.sessions[number].queued)
                tally.has_conflict = isinstance(event, ev.PushRefused) and _cause(event) == "conflict"
                if not isinstance(event, ev.PushQueued):
                    tally.was_refused = isinstance(event, ev.PushRefused)
        case ev.SessionEnded(number, outcome) if number in history.tallies:
            _close(state, number, state.time, has_failed=not (outcome is Outcome.FINISHED or outcome.is_imposed))
        case ev.Interrupted():  # as far as anyone knows, they ended with the last event
            for number, tally in list(history.tallies.items()):
                _close(state, number, tally.since + history.clock - tally.mark, has_failed=False)
        case ev.Released(task, counts_as_try=True) | ev.TaskReopened(task, counts_as_try=True):
            history.failed_tries[task] += 1
        case ev.Noted(session=0, kind=kind, author=""):
            history.interventions["steers" if kind is NoteKind.STEERING else "notes"] += 1
        case _ if type(event) in _INTERVENTIONS and state.team.sessions:
            history.interventions[_INTERVENTIONS[type(event)]] += 1
    if not history.points or state.seconds >= history.points[-1].seconds + history.step:
        history.points.append(point_of(state, state.seconds))
        if len(history.points) > POINTS:
            history.points, history.step = history.points[::2], state.seconds / (POINTS / 2)


def point_of(state: State, seconds: float) -> Point:
    return Point(round(seconds, 1), state.tests_passing, len(state.backlog.done), round(state.spending.usd, 4))


def _close(state: State, number: int, time: float, has_failed: bool) -> None:
    history, session = state.history, state.team.sessions[number]
    _end_span(state, number, tally := history.tallies.pop(number), time, has_failed)
    if session.landed or session.queued or session.handed_over is not None or session.has_answered or session.asked:
        history.time.useful += tally.work
    else:
        history.time.refused += tally.work


def _end_span(state: State, number: int, tally: Tally, time: float, has_failed: bool = False) -> None:
    history, seconds = state.history, state.history.clock - tally.mark
    history.spans.append(
        Span(number, "gate" if tally.is_at_the_gate else "failed" if has_failed else "working", tally.since, time)
    )
    if tally.is_at_the_gate:
        history.time.at_the_gate += seconds
    elif tally.was_refused:
        history.time.refused += seconds
        history.time.on_conflicts += seconds * tally.has_conflict
    else:
        tally.work += seconds
    tally.since, tally.mark = time, history.clock


def _cause(refusal: ev.PushRefused) -> str:
    return (
        "regression" if refusal.broken or refusal.missing else "conflict" if "CONFLICT " in refusal.message else "other"
    )
