"""Keeps a reader's copy of the state up to date with the journal."""

import time
from pathlib import Path

from orchestrator.config.load import load_config
from orchestrator.config.schema import TaskSourceSettings
from orchestrator.config.task_list import unlinked_tasks
from orchestrator.config.task_list.files import current_tag, read_list
from orchestrator.config.task_source import PolledTasks, joined
from orchestrator.journal.effects import apply
from orchestrator.journal.events import GoalState, Interrupted, TasksListed
from orchestrator.journal.state import State
from orchestrator.journal.store import has_event, read_events, read_state
from orchestrator.project import Project
from orchestrator.rules.goal import in_force


class Follower:
    def __init__(self, root: Path, job: Project | None = None) -> None:
        self.project, self.is_running = job or Project.at(root), False
        self.project.check_format()
        self._root, self._state = root, read_state(self.project.journal)
        self.last_event = (self._state.events, self._state.time)  # its number and time
        self._source: PolledTasks | None = None

    def look(self) -> State:
        """A supervisor that was killed wrote no last word, so that is supplied here."""
        was_running, journal = self.project.is_running(), self.project.journal
        is_presumed = self._state.events != self.last_event[0]
        if not has_event(journal, *self.last_event) or (is_presumed and any(read_events(journal, self.last_event[0]))):
            self._state, is_presumed = read_state(journal), False
        if not is_presumed:
            for when, event in read_events(journal, after=self._state.events):
                apply(self._state, event, when)
            self.last_event = (self._state.events, self._state.time)
        self.is_running = self.project.is_running()
        if self._state.goal.state is GoalState.PURSUING and not (was_running or self.is_running):
            apply(self._state, Interrupted(), time.time())
        return self._state

    def look_ahead(self) -> State:
        """The same or, before any run, the goal and the tasks that the first would have."""
        if (state := self.look()).run:
            return state
        config, state = in_force(load_config(self._root), state), read_state(self.project.journal)
        state.goal.intended = config.goal.outcome
        content, source = read_list(self._root, config.tasks), self._polled(config.task_source)
        if source or content is not None:
            tag = current_tag(self._root, config.tasks)
            listed = () if content is None else unlinked_tasks(content, config.tasks, tag)
            apply(state, TasksListed(joined(listed, config.tasks, source)), time.time())
        if source and source.problem:
            state.bad_edits[source.name] = source.problem
        return state

    def _polled(self, settings: TaskSourceSettings | None) -> PolledTasks | None:
        """A page that looks every second asks the source no more often than a run would."""
        if self._source and self._source.settings == settings:
            self._source.poll()
        else:
            self._source = PolledTasks(settings, self._root) if settings else None
        return self._source
