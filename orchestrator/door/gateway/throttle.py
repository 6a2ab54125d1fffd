"""Holds calls back from an endpoint that is in trouble. One call probes it, and the rest return one by one."""

import random
import time
from collections import defaultdict
from dataclasses import dataclass

from orchestrator.concurrency import at_most
from orchestrator.door.gateway.account import Account
from orchestrator.journal.events import OutageEnded, OutageStarted, Outcome, Probing
from orchestrator.journal.store import Journal
from orchestrator.rules.provider_faults import FaultCause, ProviderFault, pause_until

PROBE_PATIENCE = 30  # seconds without any call before another session may start, to make one
BRIEF = 3  # seconds. A first pause that is shorter is waited out, even if there is a fallback
GAPS = (0.25, 10)  # the least and most seconds between the first calls after a pause
GAP_SHRINKS = 0.85
TURN, MAX_TURNS = 0.05, 100


@dataclass
class _Breaker:
    """One endpoint's circuit breaker, apart from its outage, which is in the journal."""

    wave: int = 0  # calls that were sent before the same pause fail for the same reason
    is_probe_out: bool = False
    gap: float = 0
    next_call: float = 0
    probing_since: float = 0


class Throttle:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._state, self._outages = journal, journal.state, journal.state.outages.by_endpoint
        self._breakers = defaultdict[str, _Breaker](_Breaker)

    def delay(self, refusals: int, endpoint: str = "") -> float:
        """Seconds until it is worth asking again, or 0 if a call may go now."""
        state, outage, breaker = self._state, self._outages.get(endpoint), self._breakers[endpoint]
        if state.team.is_paused or state.team.disk_low or (outage and (breaker.is_probe_out or not outage.is_probing)):
            return 1
        # The call that was refused least probes, or one that is always refused would keep the others waiting.
        turn = breaker.probing_since + TURN * min(refusals, MAX_TURNS) if outage else breaker.next_call
        return max(0, turn - time.monotonic())

    def is_out(self, endpoint: str) -> bool:
        """For long enough that calls should go to a fallback."""
        outage = self._outages.get(endpoint)
        return outage is not None and not (outage.pause.is_brief and time.time() < outage.pause.until + BRIEF)

    def send(self, endpoint: str = "") -> int:
        """Returns the call's wave."""
        breaker = self._breakers[endpoint]
        breaker.is_probe_out = endpoint in self._outages
        breaker.next_call = time.monotonic() + breaker.gap
        breaker.gap *= GAP_SHRINKS * (breaker.gap > 0.02)
        return breaker.wave

    def answered(self, wave: int, endpoint: str = "") -> None:
        breaker = self._breakers[endpoint]
        if wave == breaker.wave and breaker.is_probe_out:
            breaker.is_probe_out, breaker.next_call = False, time.monotonic() + breaker.gap
            self._journal.record(OutageEnded(endpoint))

    def failed(self, wave: int | None, fault: ProviderFault, account: Account) -> None:
        now, outage, breaker = time.time(), self._outages.get(account.name), self._breakers[account.name]
        if outage and wave != breaker.wave and (fault.reset or 0) <= max(now, outage.pause.until) + 1:
            return
        account.strikes += outage is None or wave == breaker.wave
        breaker.wave, breaker.is_probe_out = breaker.wave + 1, False
        until = pause_until(fault, max(1, account.strikes), now, random.random())
        breaker.gap = min(max((until - now) / 10, GAPS[0]), GAPS[1])
        is_quota = fault.outcome is Outcome.RATE_LIMITED or fault.cause is FaultCause.EMPTY_ACCOUNT
        is_brief = outage is None and until - now < BRIEF
        self._journal.record(OutageStarted(fault.summary, until, is_quota, account.name, is_brief))

    async def keep_time(self) -> None:
        """Until cancelled. By the wall clock, which goes on while the machine sleeps."""
        while True:
            change = self._journal.next_change()
            for endpoint, outage in list(self._outages.items()):
                breaker = self._breakers[endpoint]
                is_taken = not (breaker.is_probe_out or outage.may_start_probe)  # by a session that makes no call
                is_unused = is_taken and time.monotonic() - breaker.probing_since > PROBE_PATIENCE
                if is_unused if outage.is_probing else time.time() >= outage.pause.until:
                    breaker.probing_since = time.monotonic()
                    self._journal.record(Probing(endpoint))
            await at_most(0.2 if self._outages else None, change.wait())
