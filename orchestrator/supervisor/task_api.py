"""Answers the `task` commands that are about tasks."""

from pathlib import PurePosixPath

from orchestrator.config import gitignore
from orchestrator.config.task_list import id_from
from orchestrator.errors import Refusal
from orchestrator.journal.dependencies import cycle_in
from orchestrator.journal.events import Asked, GaveUp, TaskAdded, TaskBlocked
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.memory.search import Index
from orchestrator.roles import PLANNER
from orchestrator.rules import schedule, session_end
from orchestrator.rules.notes import within_limit
from orchestrator.rules.paths import NEVER_OPENED, folded
from orchestrator.rules.runner_settings import folder_ruled_by
from orchestrator.settings import Settings
from orchestrator.supervisor.assignment import describe
from orchestrator.supervisor.briefing import briefing
from orchestrator.supervisor.dispatcher import Dispatcher
from orchestrator.supervisor.task_board import LINES_LISTED, board
from orchestrator.tasks import LOCK_FOLDER, Origin, Task, task_key
from orchestrator.text import one_line
from orchestrator.upstream.writer import Writer

MAX_ADDED = 20
MAX_ASKED = 3
MAX_BRIEF = 64 * 1024


class TaskApi:
    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        writer: Writer,
        index: Index,
        dispatcher: Dispatcher,
        session: Session,
    ) -> None:
        self._settings, self._journal, self._state, self._writer = settings, journal, journal.state, writer
        self._index, self._dispatcher, self._session = index, dispatcher, session
        self._added = self._asked = 0

    async def brief(self) -> str:
        return briefing(self._state, self._settings.config, self._index, self._session, MAX_BRIEF)

    async def overview(self, is_whole: bool = False) -> str:
        if self._session.is_review:
            tasks = self._session.covers or self._state.backlog.tasks
            return "\n".join(
                f"{id}: {one_line(self._state.backlog.tasks[id].title, 100)}"
                for id in tasks
                if id in self._state.backlog.tasks
            )
        return board(self._state, self._session, list(self._dispatcher.ready_tasks()), is_whole)

    async def show(self, task: str | None) -> str:
        name = schedule.task_id_for(self._state, task or self._session.subject or "")
        if name not in self._state.backlog.tasks:
            raise Refusal(f"there is no task called `{one_line(name)}`. See `task list`.")
        return describe(self._state.backlog.tasks[name])

    async def claim(self, task: str | None) -> str:
        async with self._writer.transaction() as transaction:
            self._require_alive()
            name = self._dispatcher.best_task() if task is None else schedule.task_id_for(self._state, task.strip())
            if name is None:
                raise Refusal("no task is open. Name work of your own with `task claim NAME`, or end the session.")
            if problem := schedule.claim_problem(self._state, self._session.number, name):
                raise Refusal(f"{problem}. See `task list`.")
            if name not in self._state.backlog.claims:
                claim = await self._dispatcher.claim_for(self._session.number, self._session.agent, name)
                await transaction.advance(f"Claim {name} for {self._session.agent}", [claim])
        return f"Claimed {name}." + (
            f"\n{describe(self._state.backlog.tasks[name])}" if name in self._state.backlog.tasks else ""
        )

    async def held(self, task: str | None) -> dict[str, str | None]:
        """Which task `task done` means, and its lock, or no lock if this session has finished it already."""
        if self._session.duty:
            return {"task": None, "lock": None}
        name = self._meant(task)
        if (claim := self._state.backlog.claims.get(name)) and claim.session == self._session.number:
            return {"task": name, "lock": f"{LOCK_FOLDER}/{claim.lock}"}
        if name in self._session.claimed and self._state.is_done(name):
            return {"task": name, "lock": None}
        raise Refusal(f"you do not hold {one_line(name)}. See `task list`.")

    async def release(self, task: str | None, reason: str, is_blocked: bool = False) -> str:
        if self._session.role == PLANNER and is_blocked:
            if self._session.queued or self._session.has_answered:
                raise Refusal("your plan is at the gate, or has been settled.")
            self._journal.record(GaveUp(self._session.number, within_limit(reason)))
            return "The user will be told. End the session."
        if self._session.duty:
            raise Refusal("you hold no task. End the session.")
        async with self._writer.transaction() as transaction:
            held = await self.held(task)
            name = str(held["task"])
            if held["lock"] is None:
                raise Refusal(f"{name} is already done.")
            why = f"{self._session.holder} gave it back" + (f": {one_line(reason, 500)}" if reason else "")
            events = session_end.release(
                self._state, self._settings.config, name, why, not (is_blocked or name in self._session.asked)
            )
            events += [TaskBlocked(name, f"{self._session.holder} says: {within_limit(reason)}")] if is_blocked else []
            await transaction.advance(f"Release {name}", events)
        return f"Released {name}."

    async def add(self, description: str, verify: str | None, after: list[str]) -> str:
        title, _, details = within_limit(description).partition("\n")
        name = schedule.task_id_for(self._state, id_from(title))
        if task_key(name) in self._state.backlog.task_ids:
            return f"{self._state.backlog.task_ids[task_key(name)]} exists already."
        if name in self._state.user.dropped:
            raise Refusal(f"the user has dropped {name}.")
        needs = tuple(schedule.task_id_for(self._state, prerequisite) for prerequisite in after)
        if unknown := [prerequisite for prerequisite in needs if prerequisite not in self._state.backlog.tasks]:
            raise Refusal(f"there is no task called `{one_line(unknown[0])}`. See `task list`.")
        # An earlier task may still name one that was dropped, and that this would bring back.
        if cycle := cycle_in({task.id: task.depends_on for task in self._state.backlog.tasks.values()} | {name: needs}):
            raise Refusal(f"that would make a cycle: {one_line(' → '.join(cycle), 400)}. Leave out an `--after`.")
        if self._added >= MAX_ADDED:
            raise Refusal(f"a session may add {MAX_ADDED} tasks at most.")
        self._added += 1
        task = Task(name, title, details.strip(), needs, verify=verify and within_limit(verify), origin=Origin.ADDED)
        self._journal.record(TaskAdded(task, self._session.number))
        return f"Added {name}."

    async def ask(self, text: str, task: str | None, paths: list[str], drops: bool, verify: str | None) -> str:
        if not self._settings.config.questions:
            raise Refusal("nobody answers questions in this project. Decide, and note why.")
        held = await self.held(task)
        if (name := held["task"]) is None or held["lock"] is None:
            raise Refusal("a question is about a task that you hold, and you hold none. Leave a `task note`.")
        if self._asked >= MAX_ASKED or name in self._state.questions.held_up:
            raise Refusal(f"a task may have one question open, and a session may ask {MAX_ASKED}.")
        found = self._state.backlog.tasks.get(name)
        if (drops or verify) and not (found and not found.is_from_the_gate):
            raise Refusal(f"{name} is not from the task list, so it cannot be dropped or given another check.")
        files = tuple(str(PurePosixPath(within_limit(path, 500))) for path in paths[:LINES_LISTED])
        for path in files:
            if folded(path) == folded(self._settings.config.tasks) or folded(path).partition("/")[0] in NEVER_OPENED:
                raise Refusal(f"no agent may change {one_line(path)}. Ask in words, or with --drop or --verify.")
            protection = self._settings.protection
            is_kept = protection.covers(path) or gitignore.matches(protection.guarded, path)
            if not (is_kept or protection.checkers.globs) and folder_ruled_by(path) is None:
                raise Refusal(f"{one_line(path)} is not protected. Give a file's path from the top of the repository.")
        self._asked += 1
        check = verify and within_limit(verify)
        self._journal.record(Asked(self._session.number, name, within_limit(text), files, drops, check))
        return (
            f"Asked. {name} now waits for the user. End this session: your work is saved for whoever gets the answer."
        )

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
