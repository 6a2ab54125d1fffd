"""What events do to work that is handed over, sent back or built on."""

from orchestrator.journal import events as ev
from orchestrator.journal.effects.tasks import forget
from orchestrator.journal.state import State
from orchestrator.journal.team import Session


def apply_to_hand_overs(state: State, event: ev.Event) -> None:
    backlog, sessions = state.backlog, state.team.sessions
    match event:
        case ev.LandingRequested(number, commit):
            backlog.requests[commit] = event
            backlog.unjudged.pop(number, None)
            sessions[number].withdrawn = tuple(other for other in sessions[number].withdrawn if other != commit)
        case ev.HandedOver(number, tasks, is_refused):
            sessions[number].handed_over = tasks
            if is_refused:
                _send_back(state, sessions[number])
        case ev.PushWithdrawn(number, commit, until_next_run):
            sessions[number].withdrawn += (commit,)
            if until_next_run and commit in backlog.requests:
                backlog.unjudged[number] = backlog.requests[commit]
        case ev.PushLanded(_, commit):
            backlog.requests.pop(commit, None)
        case ev.PushRefused(number, commit):
            was_queued, session = backlog.requests.pop(commit, None), sessions[number]
            if was_queued and session.outcome and commit not in session.withdrawn:
                _send_back(state, session)
        case ev.BuiltOn(number, base, after, is_for_a_conflict):
            sessions[number].base, sessions[number].after = base, after
            if not is_for_a_conflict:
                sessions[number].commit = base
            for claim in state.claims_of(number) if is_for_a_conflict else ():
                state.handover(claim.task).merged = after
        case ev.Released(task, number) if sessions[number].after and task not in (sessions[number].handed_over or ()):
            state.handover(task).awaits_landings = True
        case ev.Claimed(task):
            backlog.to_mend.pop(task, None)
        case ev.SessionStarted(number, duty=duty):
            backlog.unjudged.clear()  # the run has queued those that still apply
            if sessions[number].is_standing_role and duty not in backlog.to_mend:
                forget(state, duty)
            backlog.to_mend.pop(duty, None)


def _send_back(state: State, session: Session) -> None:
    """Nobody is there to hear the refusal, so it calls for another session."""
    is_on_duty = bool(session.duty) and session.handed_over is not None and not session.has_answered
    for name in (*(claim.task for claim in state.claims_of(session.number)), *[session.duty] * is_on_duty):
        if name not in state.backlog.to_mend:
            state.backlog.to_mend[name] = None
            state.handover(name).refusals += 1
            if state.duties.tries[name] and name == session.duty and not state.handover(name).is_a_failed_try:
                state.duties.tries[name] -= 1
