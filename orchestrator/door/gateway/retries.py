"""Whether a call that did not get through is sent again, and what it remembers of its earlier tries."""

from collections import Counter
from dataclasses import dataclass, field

from orchestrator.door.gateway.account import Account
from orchestrator.door.gateway.exchange import Exchange
from orchestrator.journal.events import Outcome
from orchestrator.rules.provider_faults import FaultCause

TRIES_WHILE_DOWN = 3  # and then the CLI's own retries take over


@dataclass
class Retries:
    max_lone_refusals: int
    cut_at: int = 0  # the lowered limit on output that a reply ran into
    unfit: set[str] = field(default_factory=set)  # endpoints that will never take this call
    _failures: Counter[str] = field(default_factory=Counter)  # by endpoint, as are the next two
    _goes_first: dict[str, bool] = field(default_factory=dict)
    _replies_seen: dict[str, int] = field(default_factory=dict)
    _paid_failures: int = 0
    _lone_refusals: int = 0  # rate limits that it met while other calls were answered

    def place_at(self, account: Account) -> int:
        """Among the calls that would probe the endpoint. The lowest goes first."""
        return 0 if self._goes_first.get(account.name) else 1 + self._failures[account.name]

    def after(self, exchange: Exchange, has_other: bool, is_fallback: bool) -> bool:
        """Whether to send the call again. `has_other` says that another endpoint could take it."""
        fault, account, name = exchange.fault, exchange.account, exchange.account.name
        if exchange.is_delivered:
            return False
        if fault is None:
            self.cut_at = exchange.call.cap_sent(exchange.max_output)
            return exchange.is_cut_by_the_budget
        self._failures[name] += 1
        is_rejected = fault.outcome is Outcome.PROVIDER_FAULT and not (fault.is_passing or fault.is_fatal)
        if fault.cause is FaultCause.OVER_THE_RATE_LIMIT or (is_rejected and is_fallback):
            self.unfit.add(name)  # so it goes to another endpoint, or waits for one
            return has_other
        if fault.is_fatal:
            return has_other or not self.unfit  # alone, it goes round once more, to be told why the run has stopped
        if fault.outcome is Outcome.RATE_LIMITED:
            # The reset is when there is room for this call, which smaller ones would take first. But a call that
            # is always refused must not always be the probe.
            self._goes_first[name] = fault.reset is not None and not self._goes_first.get(name)
            self._lone_refusals += account.replies > self._replies_seen.get(name, account.replies)
            self._replies_seen[name] = account.replies
            return self._lone_refusals <= self.max_lone_refusals
        self._paid_failures += exchange.meter is not None
        if has_other and fault.is_passing:
            return self._paid_failures < TRIES_WHILE_DOWN and self._failures.total() < 2 * TRIES_WHILE_DOWN
        return fault.is_passing and exchange.meter is None and self._failures[name] < TRIES_WHILE_DOWN
