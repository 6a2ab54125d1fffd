"""Events about plans, reviews and questions."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Reviewed:
    """An evaluator's verdict on the tasks that its session covers, or a judge's on the goal."""

    session: int
    passes: bool
    findings: str
    tasks: tuple[str, ...] = ()  # those that passed, or those that need work
    scores: dict[str, float] = field(default_factory=dict)
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True)
class PlanRequested:
    spec: str | None  # its path on the branch. None if the planner is to write one


@dataclass(frozen=True)
class Planned:
    session: int
    tasks: tuple[str, ...]


@dataclass(frozen=True)
class GaveUp:
    """The planner sees no way on."""

    session: int
    reason: str


@dataclass(frozen=True)
class Asked:
    """Questions are numbered from 1, in the order of these events."""

    session: int
    task: str | None  # None for a first plan, which waits for the user's word as well
    text: str
    paths: tuple[str, ...] = ()  # protected files that work on the task may then change
    drops: bool = False
    verify: str | None = None  # a check in place of the task's own
    push: str = ""  # the queued commit that lands on a yes, if that is the question


@dataclass(frozen=True)
class Answered:
    question: int
    is_approved: bool
    text: str = ""


@dataclass(frozen=True)
class ReviewAwaited:
    """A queued push is not tested until the user, or a session, has approved it."""

    session: int
    commit: str
    base: str  # what its diff is from
    paths: tuple[str, ...]  # the first of those that call for the review
    is_by_agent: bool = False


OversightEvent = ReviewAwaited | Reviewed | PlanRequested | Planned | GaveUp | Asked | Answered
