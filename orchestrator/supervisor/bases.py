"""Prepares what a session starts on, when that is more than the tip."""

import asyncio
from dataclasses import dataclass

from orchestrator.journal.events import BuiltOn
from orchestrator.journal.state import State
from orchestrator.rules import queued_work
from orchestrator.rules.schedule import waits_for
from orchestrator.settings import Settings
from orchestrator.tasks import Task
from orchestrator.upstream.queued_work import stacked, starting_point
from orchestrator.upstream.repository import Layout, Repository


@dataclass(frozen=True)
class Base:
    stack: Layout
    ancestors: tuple[str, ...]  # the queued pushes, and the bases of the task's rescued work
    after: tuple[str, ...]


class CannotStart(Exception):
    """The pushes that the task needs conflict, or one has just left the queue. The task waits."""


class Bases:
    def __init__(self, settings: Settings, state: State, repository: Repository) -> None:
        self._settings, self._state, self._repository = settings, state, repository
        self._conflicts: dict[str, tuple[str, ...]] = {}  # by task, the pushes that did not merge

    def may_start(self, task: Task) -> bool:
        """On queued work."""
        pushes = queued_work.pushes_to_build_on(self._state, self._settings.config, task)
        return bool(pushes) and self._conflicts.get(task.id) != tuple(push.commit for push in pushes)

    async def prepare(self, name: str | None) -> Base | None:
        """None if the tip will do."""
        state = self._state
        if name is None or name not in state.backlog.tasks:
            return None
        pushes = queued_work.pushes_to_build_on(state, self._settings.config, state.backlog.tasks[name])
        if not pushes and waits_for(state, state.backlog.tasks[name]):
            raise CannotStart
        commits = tuple(push.commit for push in pushes)
        after = tuple(task.id for push in pushes for task in push.finishes if task.id in state.backlog.unfinished)
        if not (ancestors := (*commits, *queued_work.earlier_bases(state, name, after))):
            return None
        merges = [(push.commit, push.base) for push in pushes]
        how = self._settings.config.merge
        if (stack := await asyncio.to_thread(stacked, self._repository, how, state.git.tip, merges)) is None:
            self._conflicts[name] = commits
            raise CannotStart
        self._conflicts.pop(name, None)
        return Base(stack, ancestors, after)

    async def built_on(self, session: int, base: Base) -> BuiltOn:
        """Once the session's claim is on the tip."""
        tip = self._state.git.tip
        commit = await asyncio.to_thread(starting_point, self._repository, tip, base.stack, base.ancestors)
        return BuiltOn(session, commit, base.after)
