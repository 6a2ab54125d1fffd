"""Events about a run as a whole: its start and end, its goal, and the user's word."""

from dataclasses import dataclass
from enum import StrEnum


class GoalState(StrEnum):
    PURSUING = "pursuing"
    STOPPED = "paused"  # short of the goal, and it can be resumed. Stored runs and scripts know it by this value
    ACHIEVED = "achieved"
    UNMET = "unmet"
    BUDGET_LIMITED = "budget-limited"


@dataclass(frozen=True)
class Routing:
    """Where model calls go. Without one, every role depends on every endpoint."""

    endpoints: dict[str, tuple[str, ...]]  # their names by role, first choice first
    workers: dict[str, int]  # the roles that take ordinary tasks, each with the least team size at which it does


@dataclass(frozen=True)
class RunStarted:
    goal: str
    agents: int
    agent: str
    sandbox: str
    usd: float | None = None  # the limit
    is_subscription: bool = False
    has_evaluator: bool = False
    hours: float | None = None  # the limit
    routing: Routing | None = None
    is_errand: bool = False  # it only serves `swarm revert` or `take`, and starts no agent


@dataclass(frozen=True)
class RunEnded:
    state: GoalState
    reason: str


@dataclass(frozen=True)
class Interrupted:
    """The last run's supervisor died, some time after its last event."""


@dataclass(frozen=True)
class Slept:
    """The machine, or the supervisor, stood still from then until this event. No clock counts that time."""

    since: float


@dataclass(frozen=True)
class GoalChecked:
    failures: tuple[str, ...]


@dataclass(frozen=True)
class GoalChanged:
    """By `swarm goal`. It holds until the goal in swarm.yaml is edited. An empty outcome clears the whole goal."""

    outcome: str
    replaces: str  # the digest of the goal in swarm.yaml


@dataclass(frozen=True)
class TeamPaused:
    """By `swarm pause`."""


@dataclass(frozen=True)
class TeamResumed:
    """By `swarm resume`."""


@dataclass(frozen=True)
class Scaled:
    agents: int


@dataclass(frozen=True)
class Reconfigured:
    keys: tuple[str, ...]  # at the top of swarm.yaml
    goal: str
    usd: float | None
    has_evaluator: bool
    hours: float
    retests: bool  # whether the branch has to be measured anew
    routing: Routing | None = None


@dataclass(frozen=True)
class EditRead:
    file: str
    problem: str | None  # the last good version then stays in force


@dataclass(frozen=True)
class DiskLow:
    reason: str


@dataclass(frozen=True)
class DiskFreed:
    pass


RunEvent = (
    RunStarted
    | RunEnded
    | Interrupted
    | Slept
    | GoalChecked
    | GoalChanged
    | TeamPaused
    | TeamResumed
    | Scaled
    | Reconfigured
    | EditRead
    | DiskLow
    | DiskFreed
)
