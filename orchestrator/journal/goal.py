"""How far the goal has come."""

from dataclasses import dataclass

from orchestrator.journal import events as ev
from orchestrator.journal.events import GoalState


@dataclass
class GoalProgress:
    state: GoalState = GoalState.STOPPED
    reason: str = "not started"
    intended: str = ""  # the outcome, as shown before any run
    change: ev.GoalChanged | None = None
    is_new: bool = False  # nothing has been planned or done since the user changed it
    failures: tuple[str, ...] | None = None  # None until the goal's checks have run on the present code
