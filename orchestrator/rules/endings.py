"""What the end of a session means for its tasks, and how soon its agent goes again."""

from orchestrator.journal.events import Event, Outcome, Released, TaskBlocked
from orchestrator.journal.state import Session, State

MAX_PAUSE = 60.0

_NOT_THE_TASKS_FAULT = (Outcome.PROVIDER_FAULT, Outcome.CONTEXT_FULL)


def release(state: State, task: str, reason: str, attempts: int, counts_as_try: bool = True) -> list[Event]:
    """End a claim. A task that has had all its tries is set aside, so that the team moves on."""
    counts_as_try = counts_as_try and not state.is_done(task)
    events: list[Event] = [Released(task, state.claims[task].session, reason, counts_as_try)]
    if counts_as_try and task in state.tasks and task not in state.blocked and state.tries[task] + 1 >= attempts:
        events.append(TaskBlocked(task, f"not done after {attempts} tries. Last: {reason}"))
    return events


def release_all(state: State, session: Session, attempts: int) -> list[Event]:
    how = "ended without finishing it" if session.outcome is Outcome.FINISHED else f"ended as {session.outcome}"
    reason = f"{session.holder} {how}" + (f": {session.detail}" if session.detail else "")
    counts = not (session.outcome and (session.outcome.is_imposed or session.outcome in _NOT_THE_TASKS_FAULT))
    counts = counts and not state.budget_spent  # it was told to stop
    return [
        e for claim in state.claims_of(session.number) for e in release(state, claim.task, reason, attempts, counts)
    ]


def pause_after(failures_in_a_row: int) -> float:
    """One failure costs no time. After that the pause doubles, so that a broken agent cannot spin."""
    return 0 if failures_in_a_row < 2 else min(MAX_PAUSE, 2.0 ** min(failures_in_a_row - 3, 10))
