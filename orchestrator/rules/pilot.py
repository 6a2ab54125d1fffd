"""A pilot: which few tasks stand for all, and what they say of the cost and the time of the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from orchestrator.journal.state import State
from orchestrator.rules import goal, schedule
from orchestrator.tasks import Origin, Task

#: Student's t for a two-sided 90% interval, by degrees of freedom. The last stands for any more.
_T = (6.31, 2.92, 2.35, 2.13, 2.02, 1.94, 1.89, 1.86, 1.83)
_LEAST_MARGIN = 0.25  # a few tasks can agree by chance, and none of them met a crowded branch


class Range(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Forecast:
    """Of the whole job, with what has been spent."""

    sampled: int
    left: int
    usd: Range
    seconds: Range
    sessions: Range


def is_due(state: State) -> bool:
    """Once all the tasks are known."""
    is_known = state.tests.is_measured and state.backlog.is_listed and not goal.awaits_a_plan(state)
    return state.backlog.pilot == () and is_known and bool(state.backlog.unfinished)


def representative(state: State, wanted: int, file_sizes: Mapping[str, int]) -> tuple[str, ...]:
    """The middle one of each band of sizes, among those that can start. If they are too few, what follows them."""

    def size(task: Task) -> tuple[int, str]:
        text = len(task.title) + len(task.details) + len(task.context)
        return text + sum(file_sizes.get(path, 0) for path in task.files), task.id

    unfinished = state.backlog.unfinished
    left, chosen = [task for task in unfinished.values() if task.id not in state.questions.held_up], list[str]()
    passed = set[str]()
    while len(chosen) < wanted and (ready := [t for t in left if passed.issuperset(schedule.waits_for(state, t))]):
        work = sorted((task for task in ready if task.origin is not Origin.CHECK), key=size)
        count = min(len(work), wanted - len(chosen))
        chosen += [work[(2 * band + 1) * len(work) // (2 * count)].id for band in range(count)]
        passed.update(task.id for task in ready)
        left = [task for task in left if task.id not in passed]
    return tuple(chosen)


def forecast(state: State, tasks: Sequence[str], agents: int) -> Forecast | None:
    """None if no session has worked on any of the tasks. One that was not finished counts with what it cost."""
    ended = [session for session in state.team.sessions.values() if session.ended]
    samples = [found for task in tasks if (found := [session for session in ended if session.subject == task])]
    if not samples:
        return None
    steps = schedule.depths(state.backlog.unfinished, lambda task: int(task.origin is not Origin.CHECK))
    left = sum(task.origin is not Origin.CHECK for task in state.backlog.unfinished.values())
    usd = _mean([sum(session.usd for session in sample) for sample in samples], left)
    work = _mean([sum((s.ended or 0) - s.started for s in sample) for sample in samples], left)
    sessions = _mean(list(map(len, samples)), left)
    rounds, suite = max(-(-left // agents), *steps.values(), 0), state.tests.suite_seconds or 0
    return Forecast(
        len(samples),
        left,
        usd=Range(*(state.spending.usd + left * each for each in usd)),
        seconds=Range(*(state.seconds + rounds * each + 2 * suite * bool(left) for each in work)),
        sessions=Range(*(len(state.team.sessions) + left * max(1, each) for each in sessions)),
    )


def _mean(sample: Sequence[float], others: int) -> Range:
    """A prediction interval for the mean of so many others. From a single task, half to double."""
    mean, count = fmean(sample), len(sample)
    if count == 1:
        return Range(mean / 2, mean * 2)
    margin = _T[min(count - 1, len(_T)) - 1] * stdev(sample) * sqrt(1 / count + 1 / max(1, others))
    margin = max(margin, _LEAST_MARGIN * mean)
    return Range(max(mean - margin, min(sample) / 2), mean + margin)
