"""What a running session has yet to be told. The CLIs ask after every tool call."""

import time

from orchestrator.journal.events import BudgetSpent
from orchestrator.journal.state import Session
from orchestrator.rules import budget
from orchestrator.supervisor.plan import Run

MAX_ITEMS = 20

_WRAP_UP = (
    "Start nothing new. Commit what works and land it now, with `task done` if the task is finished and `git push` if "
    "not. Then leave a `task note` that says where you got to."
)
_WHOSE = {"session_usd": "This session's budget", "task_usd": "This task's budget"}


class News:
    def __init__(self, run: Run, session: Session) -> None:
        self._run, self._session = run, session
        self._items: dict[str, bool] = {}  # whether each has been told

    def add(self, text: str) -> None:
        if len(self._items) < MAX_ITEMS:
            self._items.setdefault(text, False)

    def take(self, age: float) -> str:
        if ending := self._ending(age):
            self._items.setdefault(f"{ending} is nearly used up. {_WRAP_UP}", False)
        untold = [text for text, is_told in self._items.items() if not is_told]
        self._items |= dict.fromkeys(untold, True)
        return "\n".join(untold)

    def _ending(self, age: float) -> str | None:
        run = self._run
        if run.gateway and (limit := run.gateway.ledger.wrap_up(self._session)):
            return _WHOSE.get(limit.key, "The run's budget")
        hours = run.config.budget.hours
        if not run.state.budget_spent and budget.is_nearly_over(run.state.seconds_at(time.time()), hours * 3600):
            run.journal.record(BudgetSpent(f"the {hours:g} hours are nearly over. Raise `budget.hours` and run again."))
        if run.state.budget_spent:
            return "The run's budget"
        return "This session's time" if budget.is_nearly_over(age, run.config.agent.timeout) else None
