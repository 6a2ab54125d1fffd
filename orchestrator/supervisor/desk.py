"""Answers a session's `task` commands."""

from orchestrator.config.task_list import id_from
from orchestrator.door.passes import Call
from orchestrator.errors import Refusal
from orchestrator.journal.events import Noted, TaskAdded
from orchestrator.journal.state import Session
from orchestrator.rules import endings, schedule
from orchestrator.supervisor.briefing import describe
from orchestrator.supervisor.dispatch import Dispatcher
from orchestrator.supervisor.plan import Run
from orchestrator.tasks import LOCK_FOLDER, Origin, Task, task_key
from orchestrator.text import one_line, printable

LINES_LISTED = 30
MAX_TEXT = 4000
MAX_ADDED = 20
MAX_NOTES = 100


class Desk:
    def __init__(self, run: Run, dispatcher: Dispatcher, session: Session) -> None:
        self._run, self._state, self._dispatcher, self._session = run, run.state, dispatcher, session
        self._added = self._noted = 0

    def calls(self) -> dict[str, Call]:
        methods: list[Call] = [self.show, self.claim, self.held, self.release, self.add, self.note]
        return {"list": self.overview} | {method.__name__: method for method in methods}

    async def overview(self) -> str:
        ready, claims = list(self._dispatcher.ready_tasks()), list(self._state.claims.values())
        lines = [f"open  {task.id}: {one_line(task.title, 100)}" for task in ready[:LINES_LISTED]]
        lines += [f"held  {c.task}: {self._state.sessions[c.session].holder}" for c in claims[:LINES_LISTED]]
        found = list(schedule.statuses(self._state).values())
        waiting = found.count("open") - len(ready)
        totals = (
            f"{len(ready)} open, {len(claims)} held, {waiting} waiting for others, {found.count('blocked')} blocked"
        )
        return "\n".join([*lines, f"{totals}, {found.count('done')} done"])

    async def show(self, task: str | None) -> str:
        name = schedule.task_id_for(self._state, task or self._session.task or "")
        if name not in self._state.tasks:
            raise Refusal(f"there is no task called `{one_line(name)}`. See `task list`.")
        return describe(self._state.tasks[name])

    async def claim(self, task: str | None) -> str:
        async with self._run.writer.turn:
            self._require_alive()
            name = self._dispatcher.best_task() if task is None else schedule.task_id_for(self._state, task.strip())
            if name is None:
                raise Refusal("no task is open. Name work of your own with `task claim NAME`, or end the session.")
            if problem := schedule.claim_problem(self._state, self._session.number, name):
                raise Refusal(f"{problem}. See `task list`.")
            if name not in self._state.claims:
                claim = await self._dispatcher.claim_for(self._session.number, self._session.agent, name)
                await self._run.writer.advance(f"Claim {name} for {self._session.agent}", [claim])
        return f"Claimed {name}." + (f"\n{describe(self._state.tasks[name])}" if name in self._state.tasks else "")

    async def held(self, task: str | None) -> dict[str, str | None]:
        """Which task `task done` means, and its lock, or no lock if this session has finished it already."""
        name = self._meant(task)
        if (claim := self._state.claims.get(name)) and claim.session == self._session.number:
            return {"task": name, "lock": f"{LOCK_FOLDER}/{claim.lock}"}
        if name in self._session.claimed and self._state.is_done(name):
            return {"task": name, "lock": None}
        raise Refusal(f"you do not hold {one_line(name)}. See `task list`.")

    async def release(self, task: str | None, reason: str) -> str:
        async with self._run.writer.turn:
            held = await self.held(task)
            name = str(held["task"])
            if held["lock"] is None:
                raise Refusal(f"{name} is already done.")
            why = f"{self._session.holder} gave it back" + (f": {one_line(reason, 500)}" if reason else "")
            events = endings.release(self._state, name, why, self._run.config.attempts)
            await self._run.writer.advance(f"Release {name}", events)
        return f"Released {name}."

    async def add(self, description: str, verify: str | None, after: list[str]) -> str:
        title, _, details = _within_limit(description).partition("\n")
        name = id_from(title)
        if task_key(name) in self._state.task_ids:
            return f"{self._state.task_ids[task_key(name)]} exists already."
        needs = tuple(schedule.task_id_for(self._state, prerequisite) for prerequisite in after)
        if unknown := [prerequisite for prerequisite in needs if prerequisite not in self._state.tasks]:
            raise Refusal(f"there is no task called `{one_line(unknown[0])}`. See `task list`.")
        if self._added >= MAX_ADDED:
            raise Refusal(f"a session may add {MAX_ADDED} tasks at most.")
        self._added += 1
        task = Task(name, title, details.strip(), needs, verify=verify and _within_limit(verify), origin=Origin.ADDED)
        self._run.journal.record(TaskAdded(task, self._session.number))
        return f"Added {name}."

    async def note(self, text: str) -> str:
        if self._noted >= MAX_NOTES:
            raise Refusal(f"a session may leave {MAX_NOTES} notes at most.")
        self._noted += 1
        self._run.journal.record(Noted(self._session.number, self._session.task, _within_limit(text)))
        return "Noted."

    def _meant(self, task: str | None) -> str:
        if task:
            return schedule.task_id_for(self._state, task)
        held = [claim.task for claim in self._state.claims_of(self._session.number)]
        if len(held) > 1 and self._session.task not in held:
            raise Refusal(f"say which task: you hold {', '.join(held)}.")
        if self._session.task is None:
            raise Refusal("you hold no task. `task claim NAME` takes one, and plain `git push` lands work without one.")
        return held[0] if len(held) == 1 else self._session.task

    def _require_alive(self) -> None:
        if self._session.outcome:
            raise Refusal("your session has ended.")


def _within_limit(text: str) -> str:
    if len(text) > MAX_TEXT or not (clean := printable(text).strip()):
        raise Refusal(f"give some text, of {MAX_TEXT} characters at most.")
    return clean
