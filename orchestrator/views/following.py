"""Keeps a reader's copy of the state up to date with the journal."""

import time

from orchestrator.journal.effects import apply
from orchestrator.journal.events import GoalState, Interrupted
from orchestrator.journal.state import State
from orchestrator.journal.store import read_events, read_state
from orchestrator.project import Project


class Follower:
    def __init__(self, project: Project) -> None:
        self._project, self.is_running = project, False
        self._state = read_state(project.journal)
        self._is_presumed_dead = False
        self.last_event = (0, 0.0)  # its number and time

    def look(self) -> State:
        """A supervisor that was killed wrote no last word, so that is supplied here."""
        was_running, journal = self._project.is_running(), self._project.journal
        if not self._is_presumed_dead:
            for when, event in read_events(journal, after=self._state.events):
                apply(self._state, event, when)
        elif next(read_events(journal, after=self._state.events - 1), None):
            self._state, self._is_presumed_dead = read_state(journal), False
        self.is_running = self._project.is_running()
        self.last_event = self.last_event if self._is_presumed_dead else (self._state.events, self._state.time)
        if self._state.goal_state is GoalState.PURSUING and not (was_running or self.is_running):
            apply(self._state, Interrupted(), time.time())
            self._is_presumed_dead = True
        return self._state
