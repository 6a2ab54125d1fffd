"""What the gate tests next, from the queue and the results so far. Nothing here starts a sandbox."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from orchestrator.rules.pacing import Pace
from orchestrator.rules.verdicts import LandingRequest

MAX_RUNS = 25  # in a row, with no verdict for anybody
SETBACKS = 24  # summed over the pushes. Past this, newcomers wait, since each may bring one more

Requests = tuple[LandingRequest, ...]


@dataclass(frozen=True)
class InFlight:
    """A stack that is being tested."""

    offered: Requests  # with those that did not merge
    age: float
    is_troubled: bool = False  # a test has failed in it


@dataclass(frozen=True)
class Plan:
    requests: Requests
    is_impatient: bool = False  # one of them hangs, so a run that takes much longer than usual is given up


@dataclass
class Queue:
    waiting: dict[LandingRequest, int] = field(default_factory=dict)  # in order, each with the runs that it has lost
    limit: int | None = None  # on the next stack, until a verdict
    hanging: Requests = ()  # one of these makes the tests hang
    postponed: set[LandingRequest] = field(default_factory=set)  # found to hang. Each gets a last run, alone
    runs: int = 0  # since the last verdict

    def line(self, is_done: Callable[[str], bool]) -> list[LandingRequest]:
        """Those that can land, in the order in which they would."""
        return in_order(self.waiting, is_done)

    def plan(
        self, is_done: Callable[[str], bool], flying: Sequence[InFlight], pace: Pace, batch: int
    ) -> tuple[Plan | None, float | None]:
        """The stack to start now. Failing that, the seconds after which to ask again if nothing happens."""
        line = self.line(is_done)[: self.limit or batch]
        if not line or (flying and (self.limit or self.hanging)):
            return None, None
        if suspects := [request for request in line if self.hanging and request in self.hanging]:
            return Plan(tuple(line[: line.index(suspects[max(1, len(suspects) // 2) - 1]) + 1]), True), None
        if slow := [place for place, request in enumerate(line) if self.postponed and request in self.postponed]:
            line = line[: slow[0] or 1]
        if not flying:
            if sum(self.waiting[request] for request in line) >= SETBACKS:
                line = line[: max(place for place, request in enumerate(line, 1) if self.waiting[request])]
            return Plan(tuple(line)), None

        # Test ahead, on the guess that the stacks in flight will pass.
        deepest = flying[-1].offered
        is_deeper = len(line) > len(deepest) and tuple(line[: len(deepest)]) == deepest
        if not is_deeper or len(flying) >= pace.lanes or any(run.is_troubled for run in flying):
            return None, None
        early = pace.seconds / pace.lanes - flying[-1].age  # evenly spaced, a lane is soon free for any push
        return (None, early) if early > 0 else (Plan(tuple(line)), None)

    def settle(self, request: LandingRequest, has_landed: bool) -> None:
        self.waiting.pop(request, None)  # one that waits for a review is not there
        self.postponed.discard(request)
        self.limit, self.runs = None, 0
        if request in self.hanging:
            self._suspect([other for other in self.hanging if other != request and has_landed])

    def set_back(self, requests: Iterable[LandingRequest]) -> None:
        for request in self.waiting.keys() & requests:
            self.waiting[request] += 1

    def time_out(self, requests: Iterable[LandingRequest]) -> None:
        """The search goes on by halves. Those that pass land as it does, so they wait for no more than that."""
        self._suspect([request for request in requests if request in self.waiting])

    def _suspect(self, requests: Sequence[LandingRequest]) -> None:
        self.hanging = tuple(requests) if len(requests) > 1 else ()
        if len(requests) == 1:
            self.postponed.update(requests)
            self.waiting[requests[0]] = self.waiting.pop(requests[0])


def in_order(requests: Collection[LandingRequest], is_done: Callable[[str], bool]) -> list[LandingRequest]:
    """One that builds on queued work goes behind the pushes that finish it, and is left out while there are none."""
    if not any(request.after for request in requests):  # it is asked on every event, of a queue that may be long
        return list(requests)
    line, parked, finished = list[LandingRequest](), list[LandingRequest](), set[str]()
    for request in requests:
        parked.append(request)
        while ready := next((r for r in parked if all(t in finished or is_done(t) for t in r.after)), None):
            parked.remove(ready)
            line.append(ready)
            finished.update(task.id for task in ready.finishes)
    return line


def with_prerequisites(request: LandingRequest, ahead: Sequence[LandingRequest]) -> list[LandingRequest]:
    """The least stack in which it can be tested."""
    stack, needed = [request], set(request.after)
    for other in reversed(ahead):
        if needed.intersection(task.id for task in other.finishes):
            stack.insert(0, other)
            needed.update(other.after)
    return stack


def forecast(
    request: LandingRequest, line: Sequence[LandingRequest], flying: Sequence[InFlight], pace: Pace, batch: int
) -> tuple[int, float]:
    """Its place, from 1, and the seconds until its verdict if nothing fails."""
    place = line.index(request) + 1 if request in line else len(line) + 1
    left = [max(0, pace.seconds - run.age) for run in flying]
    if covering := [seconds for seconds, run in zip(left, flying, strict=True) if request in run.offered]:
        return place, min(covering)
    start = min(left) if len(flying) >= pace.lanes else 0
    return place, start + pace.seconds * (-(-place // batch) + (request not in line))
