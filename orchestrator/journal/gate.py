"""What the gate is testing, and what its time has gone on."""

from dataclasses import dataclass, field

from orchestrator.journal.events import GateRunStarted


@dataclass
class RunProgress:
    run: GateRunStarted
    since: float
    tests: int = 0  # that have run
    is_failing: bool = False


@dataclass
class GateSeconds:
    """Summed over test runs, which may overlap."""

    suite: float = 0
    checks: float = 0
    reruns: float = 0
    startup: float = 0


@dataclass
class GateActivity:
    queue: dict[str, tuple[int, float]] = field(default_factory=dict)  # by commit, its session and since when
    runs: dict[int, RunProgress] = field(default_factory=dict)
    seconds: GateSeconds = field(default_factory=GateSeconds)
