"""Decides whether a run is a sample, and how wide."""

from collections import defaultdict
from collections.abc import Collection

from test_harness.history import History, records
from test_harness.project import Project
from test_harness.selection import RING, Sample, Selection, unit_of

DEFAULT_PERCENT = 10.0
SLOW_SECONDS = 30.0


def is_slow(project: Project, history: History) -> bool:
    """Own durations go before the gate's, once they cover every suite."""
    own = sum(suite.seconds for suite in history.values())
    covered = all(suite.name in history and history[suite.name].size for suite in project.suites)
    return (own if covered else max(own, project.suite_seconds or 0)) > SLOW_SECONDS


def sample_within(
    seconds: float,
    agent: int,
    selection: Selection,
    history: History,
    suite_seconds: float | None,
    grouped: Collection[str] = (),
) -> Sample:
    """The agent's usual arc, widened or narrowed to fill the time, and stepping over tests that do not fit.

    The `grouped` suites are sampled by file or class.
    """
    usual = Sample.for_agent(agent, DEFAULT_PERCENT)
    if not any(suite.size for suite in history.values()):
        return usual._replace(width=min(RING, int(RING * seconds / suite_seconds))) if suite_seconds else usual
    by_unit: defaultdict[str, float] = defaultdict(float)
    for test, record in records(history):
        if selection.wants(test):
            by_unit[unit_of(test, grouped)] += record.cost
    costs = by_unit.items()
    always = {test for test in by_unit if test in selection.always or (grouped and selection.always.reach(test))}
    left = seconds - sum(suite.overhead for suite in history.values())
    left -= sum(cost for test, cost in costs if test in always)
    # Tests that never ran here are taken to lie evenly round the ring.
    unrecorded = sum(suite.unrecorded_cost for suite in history.values()) / RING
    ahead = sorted((usual.distance(test), test, cost) for test, cost in costs if test not in always)
    too_slow: list[str] = []
    passed_over: list[tuple[int, str]] = []
    for distance, test, cost in ahead:
        if unrecorded * distance + cost > left:
            passed_over.append((distance, test))
        else:
            left -= cost
            too_slow += [test for _, test in passed_over]
            passed_over = []
    end = passed_over[0][0] if passed_over else RING
    return Sample(usual.start, min(end, int(max(0, left) / unrecorded)) if unrecorded else end, frozenset(too_slow))
