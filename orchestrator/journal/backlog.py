"""The tasks: which are open, claimed, done or blocked, and what earlier sessions left on each."""

from collections import Counter, deque
from dataclasses import dataclass, field

from orchestrator.journal import events as ev
from orchestrator.tasks import Task

LESSONS_KEPT = 3
REFUSALS_PER_TRY = 3  # a session would have mended a refusal or two by itself


@dataclass
class Handover:
    """What earlier sessions on a task leave for the next."""

    refusal: str | None = None
    release: str | None = None
    answer: str | None = None  # the user's, to the last question
    lessons: deque[str] = field(default_factory=lambda: deque(maxlen=LESSONS_KEPT))  # one for each failed try
    doubts: tuple[str, ...] = ()
    refusals: int = 0  # those that came when no session was there to hear them
    awaits_landings: bool = False  # a session on queued work did not finish it, so the next starts on the branch
    merged: tuple[str, ...] = ()  # the tasks whose queued work a session merged, to resolve a conflict
    has_conflict: bool = False  # which is the refusal, and no push has been queued since

    @property
    def is_a_failed_try(self) -> bool:
        """Whether the last of those refusals counts as one."""
        return self.refusals % REFUSALS_PER_TRY == 0


@dataclass
class Backlog:
    tasks: dict[str, Task] = field(default_factory=dict)
    is_listed: bool = True  # whether they include the last plan's
    checks: tuple[str, ...] = ()  # those of origin CHECK
    failed_checks: set[str] = field(default_factory=set)
    unfinished: dict[str, Task] = field(default_factory=dict)
    gates_tasks: tuple[str, ...] = ()  # as last assigned
    plan_version: int = 0  # counts the times that `unfinished` has done anything but shrink
    task_ids: dict[str, str] = field(default_factory=dict)  # by task_key
    spellings: dict[str, str] = field(default_factory=dict)  # the same, with the tasks that have since been dropped
    done: dict[str, bool] = field(default_factory=dict)  # whether a check confirmed it
    recalled: set[str] = field(default_factory=set)  # those of the done for which swarm's mark is the only record
    reopened_at: dict[str, str] = field(default_factory=dict)  # the tip at that time, until the task is done again
    blocked: dict[str, str] = field(default_factory=dict)
    tries: Counter[str] = field(default_factory=Counter)
    claims: dict[str, ev.Claimed] = field(default_factory=dict)
    requests: dict[str, ev.LandingRequested] = field(default_factory=dict)  # the queued pushes, by commit
    unjudged: dict[int, ev.LandingRequested] = field(default_factory=dict)  # when the last run ended, by session
    to_mend: dict[str, None] = field(default_factory=dict)  # tasks and duties refused after their session, in order
    handovers: dict[str, Handover] = field(default_factory=dict)
    touched: dict[str, tuple[str, ...]] = field(default_factory=dict)  # paths, by unfinished task
    rescued: dict[str, list[str]] = field(default_factory=dict)  # refs, until the tasks that they are for get done
    conflicts: Counter[str] = field(default_factory=Counter)  # by path, those that went back to an agent
    listings: dict[str, ev.LinesListed] = field(default_factory=dict)  # by command
    pilot: tuple[str, ...] | None = None  # the only tasks that this run starts
