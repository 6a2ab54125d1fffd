"""Whether a model call fits the limits, and when agents are told that the end is near."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, inf

from orchestrator.config.schema import Budget
from orchestrator.journal.events import Reserved
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.text import dollars

MIN_OUTPUT = 4096  # with less, a reply is cut off before it is of any use
PREFERRED_OUTPUT = 8192
LAST_SHARE = 0.15  # of a limit on time
LAST_MONEY_SHARE = 0.07
LAST_CALLS = 10
LAST_SECONDS = 600

RUN_KEYS = ("usd", "tokens")


@dataclass(frozen=True)
class CallEstimate:
    """The most that a call could use, and the most that a token of it could cost."""

    input: int
    output: int
    input_rate: float
    output_rate: float
    least: int = MIN_OUTPUT  # with less output than this, the call is not worth sending
    preferred: int = PREFERRED_OUTPUT  # and for this much, it is worth waiting until other calls have settled

    def usd(self, output: int) -> float:
        return self.input * self.input_rate + output * self.output_rate

    @property
    def least_output(self) -> int:
        return min(self.output, self.least)

    @property
    def preferred_output(self) -> int:
        return min(self.output, max(self.least, self.preferred))


@dataclass(frozen=True)
class BudgetLimit:
    key: str  # under `budget`
    limit: float
    spent: float
    reserved: float
    callers: int = 1  # how many may want a part of what is left at the same time

    def share_of(self, estimate: CallEstimate, output: int) -> float:
        return estimate.input + output if self.key == "tokens" else estimate.usd(output)

    def output_within(self, estimate: CallEstimate, reserved: float) -> float:
        room = self.limit - self.spent - reserved - self.share_of(estimate, 0)
        rate = 1 if self.key == "tokens" else estimate.output_rate
        return -1 if room < 0 else floor(room / rate - 1e-6) if rate else inf

    def fair_output(self, estimate: CallEstimate) -> float:
        """What a call can have if every caller takes an equal part."""
        return self.output_within(estimate, (self.limit - self.spent) * (1 - 1 / self.callers))

    def shown(self, amount: float) -> str:
        return f"{amount:,.0f} tokens" if self.key == "tokens" else dollars(amount)

    def shortfall(self, estimate: CallEstimate) -> str:
        return (
            f"{self.shown(self.spent)} of {self.shown(self.limit)} is spent, and the next call could take "
            f"{self.shown(self.share_of(estimate, estimate.least_output))}. Raise `budget.{self.key}` and run again."
        )


def allowances(state: State, budget: Budget, session: Session, ahead: Sequence[Reserved] = ()) -> list[BudgetLimit]:
    """The calls that wait `ahead` of this one keep their places, as if they were in flight."""
    held, task = [*state.spending.reserved.values(), *ahead], state.task_in_hand(session)
    callers = max(len(state.team.open_sessions), len(held) + 1)
    found = []
    if budget.usd:
        found.append(BudgetLimit("usd", budget.usd, state.spending.usd, sum(call.usd for call in held), callers))
    found.append(
        BudgetLimit("tokens", budget.tokens, state.spending.tokens, sum(call.tokens for call in held), callers)
    )
    if budget.task_usd and task and not state.is_done(task):
        on_task = sum(call.usd for call in held if call.task == task)
        found.append(BudgetLimit("task_usd", budget.task_usd, state.spending.on_task(task), on_task))
    if budget.session_usd:
        own = sum(call.usd for call in held if call.session == session.number)
        found.append(BudgetLimit("session_usd", budget.session_usd, session.usd, own))
    return found


def exhausted(limits: Sequence[BudgetLimit], estimate: CallEstimate) -> BudgetLimit | None:
    """The widest limit that has no room for the call, whatever the calls in flight turn out to cost."""
    return next((limit for limit in limits if limit.output_within(estimate, 0) < estimate.least_output), None)


def output_granted(limits: Sequence[BudgetLimit], estimate: CallEstimate) -> int | None:
    """A fair part of what is left, so that a few calls' reservations do not shut out the others.

    None while the call should wait: those in flight will most likely hand back most of what they hold.
    """
    wanted = max(estimate.preferred_output, min([estimate.output, *(limit.fair_output(estimate) for limit in limits)]))
    if any(
        limit.reserved and limit.output_within(estimate, limit.reserved) < estimate.preferred_output for limit in limits
    ):
        return None
    return int(min([wanted, *(limit.output_within(estimate, limit.reserved) for limit in limits)]))


def nearly_spent(state: State, limits: Sequence[BudgetLimit], estimate: CallEstimate) -> BudgetLimit | None:
    """A limit with only a few more calls in it for each agent that draws on it. Each has to fit at its worst."""
    for limit in limits:
        mean = (state.spending.tokens if limit.key == "tokens" else state.spending.usd) / max(1, state.spending.calls)
        agents = len(state.team.open_sessions) if limit.key in RUN_KEYS else 1
        left = limit.limit - limit.spent - limit.share_of(estimate, estimate.least_output)
        if left < min(LAST_MONEY_SHARE * limit.limit, LAST_CALLS * agents * mean):
            return limit
    return None


def is_nearly_over(seconds: float, limit: float) -> bool:
    return limit - seconds < min(LAST_SECONDS, LAST_SHARE * limit)
