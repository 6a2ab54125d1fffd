"""Events about tasks and the claims on them."""

from dataclasses import dataclass

from orchestrator.tasks import Task


@dataclass(frozen=True)
class TasksListed:
    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class TaskAdded:
    task: Task
    session: int


@dataclass(frozen=True)
class FailuresAssigned:
    """The tasks that now stand for the branch's failing tests. Earlier ones that are missing here are closed."""

    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class FailuresReassigned:
    """The same as a change, since a migration has thousands: the new or rewritten tasks, and those that close."""

    tasks: tuple[Task, ...]
    closed: tuple[str, ...]


@dataclass(frozen=True)
class LinesListed:
    """What the command of an `each` printed on a commit of the user's."""

    command: str
    commit: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class PilotStarted:
    """Until the run ends, only these tasks start."""

    tasks: tuple[str, ...]


@dataclass(frozen=True)
class Claimed:
    task: str
    session: int
    lock: str
    blob: str


@dataclass(frozen=True)
class ClaimRefused:
    session: int
    lock: str
    blob: str
    reason: str


@dataclass(frozen=True)
class Released:
    task: str
    session: int
    reason: str
    counts_as_try: bool


@dataclass(frozen=True)
class TaskBlocked:
    task: str
    reason: str
    is_out_of_tries: bool = False  # so that splitting it might help


@dataclass(frozen=True)
class Escalated:
    """From now on the task goes to the stronger model, with fresh tries."""

    task: str


@dataclass(frozen=True)
class CheckTried:
    """The gate has run a milestone's check, or the smoke check, on the tip."""

    task: str
    failure: str | None


@dataclass(frozen=True)
class TaskDone:
    task: str
    session: int
    verified: bool


@dataclass(frozen=True)
class TaskReopened:
    task: str
    reason: str
    counts_as_try: bool = False


TaskEvent = (
    TasksListed
    | TaskAdded
    | FailuresAssigned
    | FailuresReassigned
    | LinesListed
    | PilotStarted
    | Claimed
    | ClaimRefused
    | Released
    | TaskBlocked
    | Escalated
    | CheckTried
    | TaskDone
    | TaskReopened
)
