"""What a running session has yet to be told. The CLIs ask after every tool call."""

import asyncio

from orchestrator.door.gateway.ledger import Ledger
from orchestrator.journal.events import BudgetSpent, NoteKind
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.roles import PLANNER
from orchestrator.rules import budget
from orchestrator.settings import Settings
from orchestrator.supervisor.outbox import Outbox
from orchestrator.supervisor.team_news import TeamNews
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.rescue_refs import unsaved

MAX_ITEMS = 20

_WRAP_UP = (
    "Start nothing new. Commit what works and land it now, with `task done` if the task is finished and `git push` if "
    "not. Then leave a `task note` that says where you got to."
)
_UNLANDED = (
    "You have work that has not landed. Commit it and run `task done`, or `git push` if the task is not finished. "
    "If it cannot land, leave a `task note --kind lesson` and `task release -m WHY`."
)
_NO_VERDICT = "You have given no verdict, and only `task verdict` counts as one. Give it now, with your evidence."
_NO_PLAN = "No plan has landed. Commit it and run `task done`, or `task release --blocked -m WHY` if there is none."
_WHOSE = {"session_usd": "This session's budget", "task_usd": "This task's budget"}


class Notices:
    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        repository: Repository,
        ledger: Ledger | None,
        session: Session,
        outbox: Outbox,
    ) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._repository, self._ledger, self._session = repository, ledger, session
        self._outbox, self._team = outbox, TeamNews(journal.state, session)
        self._items: dict[str, bool] = {}  # whether each has been told
        self._notes_seen, self._goal, self._reminders = self._state.memory.count, self._settings.config.goal, 0

    def add(self, text: str) -> None:
        if len(self._items) < MAX_ITEMS:
            self._items.setdefault(text, False)

    def take(self, age: float, timeout: float, is_urgent: bool = False) -> str:
        """With `is_urgent`, only what is worth interrupting a turn for, which news of the team is not."""
        if ending := self._ending(age, timeout):
            self._items.setdefault(
                f"{ending} is nearly used up. {_NO_VERDICT if self._session.is_review else _WRAP_UP}", False
            )
        untold = [text for text, is_told in self._items.items() if not is_told]
        self._items |= dict.fromkeys(untold, True)
        has_news = self._settings.config.memory.news and not (self._session.is_review or self._outbox.is_all_queued)
        team = self._team.take() if has_news and self._is_at_work and not is_urgent else []
        return "\n".join(filter(None, [self.steering(), self._outbox.news(), *untold, *team]))

    def steering(self) -> str:
        memory, goal = self._state.memory, self._settings.config.goal
        new = [note for number, note in memory.by_kind[NoteKind.STEERING].items() if number > self._notes_seen]
        lines = [f"The user says: {note.text}" for note in new]
        lines += ["The user has changed the goal. `task brief` prints it."] if goal != self._goal else []
        self._notes_seen, self._goal = memory.count, goal
        return "\n".join(lines)

    async def reminder(self, head: str, has_changes: bool) -> str:
        """For an agent that is about to stop too early. It is sent back only so often."""
        session = self._session
        if self._reminders >= self._settings.config.memory.reminders or session.has_answered or session.asked:
            return ""
        if self._outbox.is_all_queued or session.withdrawn:
            return ""  # it was told to end
        if session.is_review or session.role == PLANNER:
            text = _NO_VERDICT if session.is_review else _NO_PLAN
        elif self._state.spending.budget_spent or (session.claimed and not self._state.claims_of(session.number)):
            return ""  # it was told to stop, or has finished or given back what it held
        elif has_changes or len(
            await asyncio.to_thread(unsaved, self._repository, self._state.git.tip, session, [head])
        ):
            text = _UNLANDED
        else:
            return ""
        self._reminders += 1
        return "\n".join(filter(None, [self._outbox.news(), text]))

    @property
    def _is_at_work(self) -> bool:
        return not self._session.claimed or bool(self._state.claims_of(self._session.number))

    def _ending(self, age: float, timeout: float) -> str | None:
        if self._ledger and (limit := self._ledger.wrap_up(self._session)):
            return _WHOSE.get(limit.key, "The run's budget")
        hours = self._settings.config.budget.hours
        if not self._state.spending.budget_spent and budget.is_nearly_over(self._journal.seconds(), hours * 3600):
            self._journal.record(
                BudgetSpent(f"the {hours:g} hours are nearly over. Raise `budget.hours` and run again.")
            )
        if self._state.spending.budget_spent:
            return "The run's budget"
        return "This session's time" if budget.is_nearly_over(age, timeout) else None
