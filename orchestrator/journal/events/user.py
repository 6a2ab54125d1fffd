"""Events about what the user does to single tasks, and about jobs."""

from dataclasses import dataclass

from orchestrator.tasks import Task


@dataclass(frozen=True)
class TaskGiven:
    """By `swarm add`, or as an issue on the forge. It counts as listed, and may be given again with more text."""

    task: Task
    issue: int = 0


@dataclass(frozen=True)
class TaskDropped:
    """It stays out until it is retried or rewritten."""

    task: str
    reason: str
    tests: tuple[str, ...] = ()  # that only this task would mend, and that need not pass meanwhile
    is_reverted: bool = False


@dataclass(frozen=True)
class TaskRetried:
    task: str
    advice: str = ""


@dataclass(frozen=True)
class TaskTaken:
    """The user wants to work on it, so no agent may."""

    task: str
    is_given_up: bool = False  # before their session began


@dataclass(frozen=True)
class JobStarted:
    """The first event of every job but the first."""

    number: int
    name: str = ""
    finished: tuple[Task, ...] = ()  # by earlier jobs. Each is done if it is listed unchanged, and its `verify` passes
    issues: tuple[int, ...] = ()  # that earlier jobs have finished


UserEvent = TaskGiven | TaskDropped | TaskRetried | TaskTaken | JobStarted
