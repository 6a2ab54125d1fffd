"""Events about work that waits at the gate while the team goes on."""

from dataclasses import dataclass

from orchestrator.tasks import Task


@dataclass(frozen=True)
class LandingRequested:
    """All that a queued push asks for, so that others can build on it and a later run can queue it again."""

    session: int
    commit: str
    subject: str
    finishes: tuple[Task, ...] = ()
    retires: tuple[str, ...] = ()
    opened: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    base: str = ""


@dataclass(frozen=True)
class HandedOver:
    """The session ends in good order without its push's verdict."""

    session: int
    tasks: tuple[str, ...] = ()  # those that the push finishes
    is_refused: bool = False  # already, since the session last asked


@dataclass(frozen=True)
class PushWithdrawn:
    """The `PushRefused` that follows says nothing about the work."""

    session: int
    commit: str
    until_next_run: bool = False


@dataclass(frozen=True)
class BuiltOn:
    """The session starts on this commit, and not on the tip, or is told to merge it."""

    session: int
    base: str
    after: tuple[str, ...] = ()  # the tasks whose queued work it holds
    is_for_a_conflict: bool = False


HandOverEvent = LandingRequested | HandedOver | PushWithdrawn | BuiltOn
