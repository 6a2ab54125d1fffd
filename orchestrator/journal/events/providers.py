"""Events about model calls: their cost, and outages."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reserved:
    """The most that a call could cost. If the supervisor dies before the call is settled, this is what it cost."""

    call: int
    session: int
    model: str
    tokens: int
    usd: float
    task: str | None = None


@dataclass(frozen=True)
class Spent:
    session: int
    model: str
    tokens: int
    usd: float
    call: int = 0
    is_estimate: bool = False


@dataclass(frozen=True)
class BudgetSpent:
    """Or so nearly that agents have been told to wrap up. No further session starts."""

    reason: str


@dataclass(frozen=True)
class OutageStarted:
    """An endpoint is out of quota or down. Its calls go to a fallback or wait. Waiting for a quota stops the clocks."""

    reason: str
    until: float
    is_quota: bool
    endpoint: str = ""
    is_brief: bool = False  # so that it is cheaper to wait than to fill a fallback's prompt cache


@dataclass(frozen=True)
class Probing:
    """The wait is over. One call may go, and one session may start."""

    endpoint: str = ""


@dataclass(frozen=True)
class OutageEnded:
    """The probe was answered."""

    endpoint: str = ""


ProviderEvent = Reserved | Spent | BudgetSpent | OutageStarted | Probing | OutageEnded
