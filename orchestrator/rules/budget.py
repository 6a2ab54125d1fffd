"""Whether a model call fits the limits, and when agents are told that the end is near."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, inf

from orchestrator.config.schema import Budget
from orchestrator.journal.state import Session, State
from orchestrator.text import dollars

MIN_OUTPUT = 4096  # with less, a reply is cut off before it is of any use
LAST_SHARE = 0.15
LAST_CALLS = 10
LAST_SECONDS = 600

RUN_KEYS = ("usd", "tokens")


@dataclass(frozen=True)
class Ask:
    """The most that a call could use, and the most that a token of it could cost."""

    input: int
    output: int
    input_rate: float
    output_rate: float

    def usd(self, output: int) -> float:
        return self.input * self.input_rate + output * self.output_rate

    @property
    def least_output(self) -> int:
        return min(self.output, MIN_OUTPUT)


@dataclass(frozen=True)
class Allowance:
    key: str  # under `budget`
    limit: float
    spent: float
    reserved: float

    def share_of(self, ask: Ask, output: int) -> float:
        return ask.input + output if self.key == "tokens" else ask.usd(output)

    def output_within(self, ask: Ask, reserved: float) -> float:
        room = self.limit - self.spent - reserved - self.share_of(ask, 0)
        rate = 1 if self.key == "tokens" else ask.output_rate
        return -1 if room < 0 else floor(room / rate - 1e-6) if rate else inf

    def shown(self, amount: float) -> str:
        return f"{amount:,.0f} tokens" if self.key == "tokens" else dollars(amount)

    def shortfall(self, ask: Ask) -> str:
        return (
            f"{self.shown(self.spent)} of {self.shown(self.limit)} is spent, and the next call could take "
            f"{self.shown(self.share_of(ask, ask.least_output))}. Raise `budget.{self.key}` and run again."
        )


def allowances(state: State, budget: Budget, session: Session) -> list[Allowance]:
    held = list(state.spending.reserved.values())
    task = state.task_in_hand(session)
    on_task, own = (sum(c.usd for c in held if c.task == task), sum(c.usd for c in held if c.session == session.number))
    found = [
        ("usd", budget.usd, state.usd, sum(call.usd for call in held)),
        ("tokens", budget.tokens, state.tokens, sum(call.tokens for call in held)),
        (
            "task_usd",
            budget.task_usd if task and not state.is_done(task) else None,
            state.spending.on_task(task),
            on_task,
        ),
        ("session_usd", budget.session_usd, session.usd, own),
    ]
    return [Allowance(key, float(limit), spent, reserved) for key, limit, spent, reserved in found if limit]


def exhausted(limits: Sequence[Allowance], ask: Ask) -> Allowance | None:
    """The widest limit that has no room for the call, whatever the calls in flight turn out to cost."""
    return next((limit for limit in limits if limit.output_within(ask, 0) < ask.least_output), None)


def output_granted(limits: Sequence[Allowance], ask: Ask) -> int | None:
    """None while it should wait: the calls in flight will most likely hand back most of what they hold."""
    tight = [limit for limit in limits if limit.output_within(ask, limit.reserved) < ask.output]
    if any(limit.reserved for limit in tight):
        return None
    return int(min((limit.output_within(ask, 0) for limit in tight), default=ask.output))


def nearly_spent(state: State, limits: Sequence[Allowance], ask: Ask) -> Allowance | None:
    """A limit with only a few more calls in it for each agent that draws on it. Each has to fit at its worst."""
    for limit in limits:
        mean = (state.tokens if limit.key == "tokens" else state.usd) / max(1, state.spending.calls)
        agents = len(state.open_sessions) if limit.key in RUN_KEYS else 1
        left = limit.limit - limit.spent - limit.share_of(ask, ask.least_output)
        if left < min(LAST_SHARE * limit.limit, LAST_CALLS * agents * mean):
            return limit
    return None


def is_nearly_over(seconds: float, limit: float) -> bool:
    return limit - seconds < min(LAST_SECONDS, LAST_SHARE * limit)
