"""What the end of a session means for its tasks, and how soon its agent goes again."""

from orchestrator.config.schema import Config
from orchestrator.journal.events import Escalated, Event, Outcome, Released, TaskBlocked
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.roles import PERSON
from orchestrator.text import one_line

MAX_PAUSE = 60.0

_NOT_THE_TASKS_FAULT = (Outcome.PROVIDER_FAULT, Outcome.CONTEXT_FULL)


def release(state: State, config: Config, task: str, reason: str, counts_as_try: bool = True) -> list[Event]:
    session = state.team.sessions[state.backlog.claims[task].session]
    may_be_misled = session.after and task not in (session.handed_over or ())  # by the untested work that it built on
    counts_as_try = counts_as_try and not (state.is_done(task) or may_be_misled)
    released = Released(task, session.number, reason, counts_as_try)
    return [released, *(after_a_try(state, config, task, reason) if counts_as_try else ())]


def after_a_try(state: State, config: Config, task: str, reason: str) -> list[Event]:
    """A task that has had all its tries goes to the stronger model, or is set aside, so that the team moves on."""
    if (
        task not in state.backlog.tasks
        or task in state.backlog.blocked
        or state.backlog.tries[task] + 1 < config.attempts
    ):
        return []
    if config.stronger and task not in state.planning.escalated:
        return [Escalated(task)]
    return [TaskBlocked(task, f"not done after {config.attempts} tries. Last: {reason}", is_out_of_tries=True)]


def release_all(state: State, config: Config, session: Session) -> list[Event]:
    how = "ended without finishing it" if session.outcome is Outcome.FINISHED else f"ended as {session.outcome}"
    reason = f"{session.holder} {how}" + (f": {session.detail}" if session.detail else ".")
    counts = not (session.outcome and (session.outcome.is_imposed or session.outcome in _NOT_THE_TASKS_FAULT))
    counts = counts and session.role != PERSON and not state.spending.budget_spent  # or it was told to stop
    events = []
    for claim in state.claims_of(session.number):
        if claim.task in (session.handed_over or ()):
            events += _release_handed_over(state, config, session, claim.task)
        else:
            events += release(state, config, claim.task, reason, counts and claim.task not in session.asked)
    return events


def _release_handed_over(state: State, config: Config, session: Session, task: str) -> list[Event]:
    """Only repeated refusals cost a try, as they would in a session that went on until it gave up."""
    if task not in state.backlog.to_mend:
        return release(state, config, task, f"{session.holder} handed it over, and it is not done.", False)
    handover, reason = state.backlog.handovers[task], f"{session.holder} handed it over, and the gate refused it"
    if handover.is_a_failed_try:
        return release(state, config, task, f"{reason} again: {one_line(handover.refusal or '', 400)}")
    return release(state, config, task, f"{reason}.", False)


def recall(state: State, session: Session) -> str | None:
    """Why the session has to end now, if the user has dropped or taken a task that it holds."""
    for task in (
        (claim.task for claim in state.claims_of(session.number)) if state.user.dropped or state.user.taken else ()
    ):
        if task in state.user.dropped or task in state.user.taken:
            return f"the user {'dropped' if task in state.user.dropped else 'took'} {task}"
    return None


def pause_after(failures_in_a_row: int) -> float:
    """One failure costs no time. After that the pause doubles, so that a broken agent cannot spin."""
    return 0 if failures_in_a_row < 2 else min(MAX_PAUSE, 2.0 ** min(failures_in_a_row - 3, 10))
