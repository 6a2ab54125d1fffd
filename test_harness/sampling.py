"""Decides whether a run is a sample, and how wide."""

from test_harness.history import History, records
from test_harness.selection import RING, Patterns, Sample, Selection

DEFAULT_PERCENT = 10.0
SLOW_SECONDS = 30.0


def is_slow(history: History, suite_seconds: float | None) -> bool:
    """Own durations go before the gate's, unless they cover too little of the suites to tell."""
    own = sum(suite.seconds for suite in history.values())
    recorded = sum(len(suite.tests) for suite in history.values())
    representative = bool(history) and all(suite.size for suite in history.values()) and recorded > 0
    return (own if representative else max(own, suite_seconds or 0)) > SLOW_SECONDS


def sample_within(
    seconds: float, agent: int, selection: Selection, history: History, suite_seconds: float | None
) -> Sample:
    """The agent's usual arc, widened or narrowed until the recorded durations of its tests fill the time."""
    usual = Sample.for_agent(agent, DEFAULT_PERCENT)
    if not any(suite.size for suite in history.values()):
        return usual._replace(width=min(RING, int(RING * seconds / suite_seconds))) if suite_seconds else usual
    costs = [(test, record.cost) for test, record in records(history) if _is_named(test, selection.named)]
    left = seconds - sum(suite.overhead for suite in history.values())
    left -= sum(cost for test, cost in costs if test in selection.always)
    # Tests that never ran here are taken to lie evenly round the ring.
    unrecorded = sum(suite.unrecorded_cost for suite in history.values()) / RING
    ahead = sorted((usual.distance(test), cost) for test, cost in costs if test not in selection.always)
    for distance, cost in [*ahead, (RING, 0.0)]:
        if unrecorded * distance + cost > left:
            affordable = int(max(0, left) / unrecorded) if unrecorded else distance
            return usual._replace(width=min(distance, affordable))
        left -= cost
    return usual._replace(width=RING)


def _is_named(test: str, named: Patterns | None) -> bool:
    return named is None or test in named
