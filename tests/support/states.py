"""A state made from events, with no journal."""

from orchestrator.journal.effects import apply
from orchestrator.journal.state import State


def state_after(*events):
    state = State()
    for time, event in enumerate(events):
        apply(state, event, time)
    return state
