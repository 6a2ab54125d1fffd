"""Tells whether the user has made a test run worthless since it began, by a push or a setting."""

from orchestrator.journal.state import State


class Epoch:
    def __init__(self, state: State) -> None:
        self._state, self._resets = state, state.tests.resets

    @property
    def is_stale(self) -> bool:
        return self._resets != self._state.tests.resets
