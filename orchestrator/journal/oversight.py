"""Where the plans, the reviews and the questions to the user stand."""

from collections import Counter
from dataclasses import dataclass, field

from orchestrator.journal import events as ev
from orchestrator.tasks import Task

# A duty is a session's purpose when that is not a task. Each has a name, such as `plan:first` or `review:task:lexer`.
FIRST_PLAN = "plan:first"
FURTHER_PLAN = "plan:further"
SPLIT = "plan:split:"
PUSH_REVIEW = "review:push:"


@dataclass
class Duties:
    latest: dict[str, int] = field(default_factory=dict)  # the session on each, until it is saved and has its verdicts
    tries: Counter[str] = field(default_factory=Counter)
    given_up: dict[str, str] = field(default_factory=dict)  # with the reason
    landings: int = 0  # of workers. A standing role's own never wake another
    woken: dict[str, int] = field(default_factory=dict)  # each standing role, at so many landings


@dataclass
class Planning:
    plans: int = 0
    added: set[str] = field(default_factory=set)  # by any of them
    has_first: bool = False
    is_requested: bool = False
    spec: str | None = None
    unaccepted: tuple[str, ...] = ()  # the tasks of a first plan, until the user has approved it
    accepted_at: str | None = None  # the tip, when the user last approved one
    objection: str = ""  # the user's, to that plan
    too_hard: dict[str, None] = field(default_factory=dict)  # blocked tasks that are yet to be split
    parts: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of those that have been
    escalated: set[str] = field(default_factory=set)


@dataclass
class PushReview:
    awaited: ev.ReviewAwaited
    is_approved: bool | None = None
    findings: str = ""
    is_asked: bool = False  # of the user


@dataclass
class Reviews:
    waiting: dict[str, int] = field(default_factory=dict)  # done tasks, each with the session that looks at it, or 0
    passed: dict[str, int] = field(default_factory=dict)  # by the evaluator's session
    verdicts: dict[int, ev.Reviewed] = field(default_factory=dict)  # by session
    judgement: ev.Reviewed | None = None
    pushes: dict[str, PushReview] = field(default_factory=dict)  # queued ones, by commit

    def is_pending(self, commit: str) -> bool:
        return commit in self.pushes and self.pushes[commit].is_approved is None


@dataclass
class Questions:
    count: int = 0
    open: dict[int, ev.Asked] = field(default_factory=dict)
    held_up: set[str] = field(default_factory=set)  # tasks
    permits: dict[str, tuple[str, ...]] = field(default_factory=dict)  # protected paths, by task
    amended: dict[str, tuple[Task, Task | None]] = field(default_factory=dict)  # as listed, and as approved
    has_lapsed: bool = False  # a review has, since the last answer. The user may mean that one
