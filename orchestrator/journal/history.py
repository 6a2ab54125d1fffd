"""How the run has gone over time. It is bounded, however long the run."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

POINTS = 240
SPANS = 4000

Doing = Literal["working", "gate", "failed"]


class Point(NamedTuple):
    seconds: float  # of running time
    passing: int
    done: int
    usd: float


class Span(NamedTuple):
    session: int
    doing: Doing
    start: float
    end: float


@dataclass
class Tally:
    """A running session's time so far."""

    since: float  # when its present span began
    mark: float  # the same, on the team's clock
    is_at_the_gate: bool = False
    was_refused: bool = False  # and has not landed since
    work: float = 0  # before any refusal
    has_conflict: bool = False  # was sent back for one, and has not queued a push since


@dataclass
class AgentTime:
    """In agent-seconds. What `total` has beyond the others was idle."""

    total: float = 0
    useful: float = 0
    refused: float = 0  # after a refusal, or in a session of which nothing landed
    at_the_gate: float = 0
    paused: float = 0
    behind_the_gate: float = 0  # the part of the idle time for which a push was queued, one agent to a push
    on_conflicts: float = 0  # a part of `refused`


@dataclass
class History:
    clock: float = 0  # seconds for which the team could work
    time: AgentTime = field(default_factory=AgentTime)
    tallies: dict[int, Tally] = field(default_factory=dict)
    spans: deque[Span] = field(default_factory=lambda: deque(maxlen=SPANS))
    points: list[Point] = field(default_factory=list)
    step: float = 1  # seconds between points
    refusals: Counter[str] = field(default_factory=Counter)  # by cause
    failed_tries: Counter[str] = field(default_factory=Counter)  # by task, over all runs
    interventions: Counter[str] = field(default_factory=Counter)
    resolved: int = 0  # landed pushes whose conflicts the gate resolved
