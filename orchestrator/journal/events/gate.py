"""Events about the gate's test runs, for people to see, and about swarm's own files."""

from dataclasses import dataclass
from enum import StrEnum

NOTES, MARKS = "the notes", "the marks in the task list"


class RunPurpose(StrEnum):
    STACK = "stack"
    BASELINE = "baseline"
    COLD_CHECK = "cold check"


@dataclass(frozen=True)
class GateRunStarted:
    run: int
    purpose: RunPurpose
    pushes: tuple[str, ...] = ()  # the queued commits in it
    seconds: float = 0  # expected
    tests: int = 0  # expected
    shards: int = 1


@dataclass(frozen=True)
class GateRunAdvanced:
    run: int
    tests: int  # that have run
    is_failing: bool = False  # so the gate is looking for the cause


@dataclass(frozen=True)
class GateRunEnded:
    """The seconds that it took, by what they went on."""

    run: int
    startup: float
    suite: float
    checks: float
    reruns: float
    is_complete: bool  # and not cut short


@dataclass(frozen=True)
class OwnFilesWithheld:
    """The project's tests fail with swarm's notes or its marks in the task list, so they stay off the branch."""

    what: str
    reason: str


GateEvent = GateRunStarted | GateRunAdvanced | GateRunEnded | OwnFilesWithheld
