"""How long a test run should take, how its workers are best used, and when it counts as hanging."""

import re
from dataclasses import dataclass

from orchestrator.journal.state import State
from orchestrator.rules.ratchet import SuiteReport, Timing, new_failures
from orchestrator.rules.verdicts import GateFailure

SLOW_SECONDS = 5  # a quicker suite is neither split, reordered nor cut short
SHARD_GAIN = 0.15  # of the run's time, for one more shard to be worth a sandbox
HANG_FACTOR = 4
PROBES = 8  # a search for a hanging push makes fewer, and together they may take one timeout


@dataclass(frozen=True)
class Pace:
    seconds: float = 0  # of one run
    shards: int = 1  # sandboxes for one run
    lanes: int = 1  # runs at once


def pace_for(timing: Timing, workers: int, may_shard: bool = True) -> Pace:
    """Shards come first, since they bring every verdict sooner. The other workers test deeper stacks."""

    def seconds(shards: int) -> float:
        return timing.startup + timing.suite + timing.checks - timing.divisible * (1 - 1 / shards)

    shards, most = 1, workers if may_shard and timing.divisible >= SLOW_SECONDS else 1
    while shards < most and seconds(shards + 1) <= (1 - SHARD_GAIN) * seconds(shards):
        shards += 1
    return Pace(seconds(shards), shards, workers // shards if is_slow(timing) else 1)


def is_slow(timing: Timing) -> bool:
    return timing.suite + timing.checks >= SLOW_SECONDS


def is_selective(timing: Timing) -> bool:
    """Whether a few tests run much sooner than all of them."""
    return is_slow(timing) and timing.divisible > (timing.suite + timing.checks) / 2


def long_timeout(reason: str | None, pace: Pace) -> float | None:
    """The seconds after which a test or a suite was given up, if that is too long to wait for again and again."""
    found = re.search(r"timed out after (\d+(?:\.\d+)?)s", reason or "")
    return float(found[1]) if found and float(found[1]) > HANG_FACTOR * pace.seconds else None


def hang_in(state: State, report: SuiteReport, failure: GateFailure, pace: Pace, limit: float) -> float | None:
    """The timeout that the run ran into. `limit` is the gate's own."""
    reasons = (*failure.broken.values(), *(new_failures(state, report).values() if failure.lost else ()))
    return limit if report.has_timed_out else max(filter(None, (long_timeout(r, pace) for r in reasons)), default=None)


def patience(timeout: float, pace: Pace) -> float:
    """For each run of the search. If it is too little, a good push only loses its place."""
    return min(timeout, max(2 * pace.seconds, timeout / PROBES))
