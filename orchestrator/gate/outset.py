"""Tells whether the user has made a test run worthless since it began, by a push or a setting."""

from orchestrator.journal.state import State


class Outset:
    def __init__(self, state: State) -> None:
        self._state, self._resets = state, state.resets

    @property
    def is_stale(self) -> bool:
        return self._resets != self._state.resets
