"""Events about sessions and their unlanded work."""

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    """How a session ended."""

    FINISHED = "finished"
    FAILED = "failed"
    PROVIDER_FAULT = "provider-fault"
    KILLED = "killed"
    FROZEN = "frozen"
    STALLED = "stalled"
    TIMED_OUT = "timed-out"
    FLOODED = "flooded"
    EXHAUSTED = "exhausted"
    OUT_OF_MEMORY = "out-of-memory"
    INTERRUPTED = "interrupted"
    RATE_LIMITED = "rate-limited"
    CONTEXT_FULL = "context-full"
    OVER_BUDGET = "over-budget"  # its own, or its task's
    BUDGET_SPENT = "budget-spent"  # the run's

    @property
    def is_about_money(self) -> bool:
        return self in (Outcome.OVER_BUDGET, Outcome.BUDGET_SPENT)

    @property
    def is_imposed(self) -> bool:
        """The session was cut short from outside, which says nothing about the agent or the task."""
        return self in (Outcome.INTERRUPTED, Outcome.RATE_LIMITED, Outcome.BUDGET_SPENT)


@dataclass(frozen=True)
class SessionStarted:
    session: int
    agent: str
    task: str | None
    disk: str
    log: str
    role: str = "worker"
    commit: str = ""  # that it starts on
    duty: str = ""  # what it is for, if that is not a task
    covers: tuple[str, ...] = ()  # the tasks that its duty is about
    label: str = ""  # its agent CLI and model


@dataclass(frozen=True)
class SessionEnded:
    session: int
    outcome: Outcome
    detail: str = ""


@dataclass(frozen=True)
class FirstEdited:
    """The session's workspace has been seen to differ from what it was given."""

    session: int


@dataclass(frozen=True)
class Editing:
    session: int
    paths: tuple[str, ...]  # the first of those that it has changed since it last said


@dataclass(frozen=True)
class WorkSaved:
    """Nothing in the session's workspace is unsaved: it has landed, or is in the session's rescue ref."""

    session: int


@dataclass(frozen=True)
class WorkRescued:
    session: int
    ref: str


@dataclass(frozen=True)
class WorkspaceKept:
    session: int
    place: str
    reason: str


@dataclass(frozen=True)
class HostRefused:
    host: str
    reason: str


SessionEvent = (
    SessionStarted | SessionEnded | FirstEdited | Editing | WorkSaved | WorkRescued | WorkspaceKept | HostRefused
)
