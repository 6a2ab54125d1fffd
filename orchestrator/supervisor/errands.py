"""What the user can do to single tasks with a sandbox: revert one, or work on one by hand."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import JsonValue

from orchestrator.concurrency import until_either
from orchestrator.errors import Refusal
from orchestrator.gate.reverter import Reverter, pushes_to_revert
from orchestrator.journal.events import GoalState, TaskTaken
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.memory.search import Index
from orchestrator.roles import PERSON
from orchestrator.rules.dependants import with_their_fixes
from orchestrator.rules.notes import within_limit
from orchestrator.rules.schedule import task_id_for, waits_for
from orchestrator.settings import Settings
from orchestrator.supervisor.briefing import briefing
from orchestrator.supervisor.task_api import MAX_BRIEF
from orchestrator.supervisor.task_control import known_task
from orchestrator.supervisor.terminal_relay import TerminalRelay


class Errands:
    def __init__(self, settings: Settings, journal: Journal, index: Index, reverter: Reverter) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._index, self._reverter = index, reverter
        self.terminals: dict[str, TerminalRelay] = {}  # by task
        self.under_way = 0  # the run does not end by itself meanwhile

    async def revert(self, tasks: list[str], reason: str, is_redone: bool) -> str:
        names = with_their_fixes(self._state, [task_id_for(self._state, task) for task in tasks])
        pushes_to_revert(self._state, names, is_redone)
        with self._errand():
            answer = await until_either(
                self._reverter.revert(names, reason and within_limit(reason), is_redone), self._until_the_end()
            )
        if answer is None:
            raise Refusal("the run ended first. Look at `swarm tasks`, and try again.")
        return answer

    async def take(self, task: str, request: dict[str, JsonValue]) -> dict[str, str]:
        """Returns once the shell is up. An agent that is at work on the task is stopped, and its work saved."""
        state, name = self._state, known_task(self._state, task).id
        holder = state.team.sessions[claim.session] if (claim := state.backlog.claims.get(name)) else None
        if state.is_done(name):
            raise Refusal(f"{name} is done. `swarm revert {name} --redo` opens it again.")
        if name in state.user.taken or (holder and holder.role == PERSON):
            raise Refusal(f"you have {name} already, in another terminal.")
        if holder and holder.queued:
            raise Refusal(f"a push for {name} is at the gate. Wait for its verdict.")
        if needs := waits_for(state, state.backlog.tasks[name]):
            raise Refusal(f"{name} waits for {needs[0]}. Take that first.")
        before = len(state.team.sessions)

        def session() -> Session | None:
            newer = (state.team.sessions[number] for number in range(before + 1, len(state.team.sessions) + 1))
            return next((one for one in newer if one.role == PERSON and one.task == name), None)

        def has_failed() -> object:
            return found.outcome if (found := session()) else name not in state.backlog.unfinished or self._has_ended

        with self._errand():
            self.terminals[name] = relay = TerminalRelay(request)
            self._journal.record(TaskTaken(name))
            try:
                await until_either(relay.opened.wait(), self._journal.until(has_failed))
            finally:
                if name in state.user.taken:
                    self._journal.record(TaskTaken(name, is_given_up=True))
        if not (own := session()) or not relay.opened.is_set():
            raise Refusal(f"no shell could be opened. {own.detail if own else 'See `swarm status`.'}")
        return {"task": name, "briefing": briefing(state, self._settings.config, self._index, own, MAX_BRIEF)}

    async def type(self, task: str, typed: dict[str, JsonValue] | None) -> None:
        await self._terminal(task).send(typed)

    async def look(self, task: str) -> dict[str, object]:
        return await self._terminal(task).receive()

    def _terminal(self, task: str) -> TerminalRelay:
        if task not in self.terminals:
            raise Refusal("that shell has ended.")
        return self.terminals[task]

    @property
    def _has_ended(self) -> bool:
        return self._state.goal.state is not GoalState.PURSUING

    async def _until_the_end(self) -> None:
        await self._journal.until(lambda: self._has_ended)

    @contextmanager
    def _errand(self) -> Iterator[None]:
        if self._has_ended:
            raise Refusal("the run is just starting or ending. Try again in a moment.")
        self.under_way += 1
        try:
            yield
        finally:
            self.under_way -= 1
            self._journal.wake()
