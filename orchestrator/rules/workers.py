"""How many sandboxes `gate.workers: auto` gives the gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from statistics import median

from orchestrator.rules.ratchet import Timing

MOST = 32
PER_CORE = 4  # starting a sandbox costs CPU that no run's timing shows
SHORT_JOBS = 6  # that the gate may start beside its workers, while it looks for a culprit
TOLERANCE = 0.75  # the count stays while this share of it fits
MEMORY_SHARE = 0.5  # of what is free. The rest is for the short jobs, and for agents that start a build
LEAST_MEMORY = 256 * 1024**2  # that a worker is taken to need


@dataclass(frozen=True)
class Headroom:
    """What the gate could have where sandboxes run. What its own sandboxes use counts as free."""

    cores: float = inf  # busy or not
    free_cores: float = inf
    free_memory: float = inf  # bytes
    worker_memory: int = 0  # the most that one of its sandboxes has held
    sandboxes: int = MOST  # where they are counted, as a cluster's quota does


def steadied(samples: Sequence[Headroom]) -> Headroom:
    """A burst of CPU is passed over, since it only delays a run. A lack of memory kills one, so it counts at once."""
    return Headroom(
        samples[-1].cores,
        median(sample.free_cores for sample in samples),
        min(sample.free_memory for sample in samples),
        samples[-1].worker_memory,
        min(sample.sandboxes for sample in samples),
    )


def cores_used(timing: Timing) -> float:
    """By one worker, on average. It is 0 until a run has been measured."""
    seconds = timing.startup + timing.suite + timing.checks
    return timing.cpu / seconds if seconds else 0


def worker_count(headroom: Headroom, cores_each: float, present: int) -> int:
    if not cores_each:
        return 1
    cores = max(headroom.free_cores, min(1, headroom.cores))  # it goes before the agents, so it can count on one
    fitting = cores / cores_each
    by_cpu = present if TOLERANCE * present <= fitting < present else fitting
    by_memory = MEMORY_SHARE * headroom.free_memory / max(headroom.worker_memory, LEAST_MEMORY)
    return max(1, int(min(by_cpu, by_memory, headroom.sandboxes, PER_CORE * headroom.cores, MOST)))
