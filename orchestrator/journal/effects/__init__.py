"""What each event does to the state. Nothing else changes it."""

from orchestrator.journal import events as ev
from orchestrator.journal.effects.gate import apply_to_gate
from orchestrator.journal.effects.hand_over import apply_to_hand_overs
from orchestrator.journal.effects.history import apply_to_history, pass_time
from orchestrator.journal.effects.memory import apply_to_memory
from orchestrator.journal.effects.oversight import (
    apply_to_duties,
    apply_to_plans,
    apply_to_push_reviews,
    apply_to_questions,
    apply_to_reviews,
)
from orchestrator.journal.effects.run import apply_to_money, apply_to_progress, apply_to_run, apply_to_waits
from orchestrator.journal.effects.sessions import apply_to_sessions
from orchestrator.journal.effects.tasks import apply_to_tasks
from orchestrator.journal.effects.tests import apply_to_tests
from orchestrator.journal.effects.user import apply_to_decisions, apply_to_remote
from orchestrator.journal.state import State

_IN_ORDER = (
    apply_to_progress,
    apply_to_money,
    apply_to_waits,
    apply_to_run,
    apply_to_tasks,
    apply_to_decisions,
    apply_to_remote,
    apply_to_sessions,
    apply_to_tests,
    apply_to_memory,
    apply_to_duties,
    apply_to_plans,
    apply_to_reviews,
    apply_to_questions,
    apply_to_history,
    apply_to_hand_overs,
    apply_to_gate,
    apply_to_push_reviews,
)


def apply(state: State, event: ev.Event, time: float) -> None:
    if not isinstance(event, ev.Interrupted):
        until = event.since if isinstance(event, ev.Slept) else time
        pass_time(state, until)
        state.seconds = state.seconds_at(until)
    state.time = time
    state.events += 1
    for effect in _IN_ORDER:
        effect(state, event)
