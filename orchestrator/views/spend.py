"""The projection of what has been spent, and its lines for a person."""

from collections.abc import Mapping
from dataclasses import dataclass

from orchestrator.journal.state import State
from orchestrator.text import dollars, one_line

NAMES_SHOWN = 5


@dataclass(frozen=True)
class Spend:
    usd: float
    tokens: int
    sessions: int
    seconds: float
    seconds_left: float | None
    limit_usd: float | None
    is_subscription: bool  # so the dollars are what the same calls would have cost
    estimated_usd: float  # the part of `usd` that no provider reported
    reserved_usd: float  # for the calls in flight, and not part of `usd`
    usd_an_hour: float
    usd_a_landed_task: float | None
    by_agent: dict[str, float]
    by_task: dict[str, float]
    by_role: dict[str, float]
    by_model: dict[str, float]

    @property
    def total(self) -> str:
        limit = f" of {dollars(self.limit_usd)}" if self.limit_usd else ""
        return f"{'about ' if self.is_subscription else ''}{dollars(self.usd)}{limit}"

    @property
    def lines(self) -> list[str]:
        if not self.tokens:
            return []
        parts = [self.total, f"{self.tokens:,} tokens", f"{dollars(self.usd_an_hour)} an hour"]
        parts += [f"{dollars(self.usd_a_landed_task)} a landed task"] if self.usd_a_landed_task else []
        parts += [f"{dollars(self.estimated_usd)} of it estimated"] if self.estimated_usd else []
        parts += ["at list prices, which a subscription does not pay"] if self.is_subscription else []
        shares = {"model": self.by_model, "role": self.by_role, "agent": self.by_agent, "task": self.by_task}
        return [f"Spend: {', '.join(parts)}", *(f"  by {by:<7}{_top(sums)}" for by, sums in shares.items() if sums)]


def spend_of(state: State, now: float) -> Spend:
    spending, seconds = state.spending, state.seconds_at(now)
    return Spend(
        usd=round(state.spending.usd, 6),
        tokens=state.spending.tokens,
        sessions=len(state.team.sessions),
        seconds=round(seconds, 1),
        seconds_left=round(max(0, 3600 * state.run.hours - seconds)) if state.run and state.run.hours else None,
        limit_usd=state.run.usd if state.run else None,
        is_subscription=bool(state.run and state.run.is_subscription),
        estimated_usd=round(spending.estimated, 6),
        reserved_usd=round(sum(call.usd for call in spending.reserved.values()), 6),
        usd_an_hour=round(spending.burn_rate(seconds), 6),
        usd_a_landed_task=round(state.spending.usd / len(state.backlog.done), 6) if state.backlog.done else None,
        by_agent=_dearest_first(spending.by_agent),
        by_task=_dearest_first(spending.by_task),
        by_role=_dearest_first(spending.by_role),
        by_model=_dearest_first(spending.by_model),
    )


def _dearest_first(sums: Mapping[str, float]) -> dict[str, float]:
    return {name: round(sums[name], 6) for name in sorted(sums, key=sums.__getitem__, reverse=True)}


def _top(sums: Mapping[str, float]) -> str:
    shown = [f"{one_line(name, 40)} {dollars(usd)}" for name, usd in list(sums.items())[:NAMES_SHOWN]]
    return ", ".join(shown + ([f"{len(sums) - NAMES_SHOWN} more"] if len(sums) > NAMES_SHOWN else []))
