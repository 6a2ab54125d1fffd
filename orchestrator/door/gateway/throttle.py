"""Holds the whole team back while the provider is in trouble. One call probes, and the rest return one by one."""

import random
import time

from orchestrator.door.gateway.account import Account
from orchestrator.journal.events import Outcome, Paused, Probing, Resumed
from orchestrator.journal.store import Journal
from orchestrator.rules.faults import Fault, pause_until
from orchestrator.waiting import at_most

PROBE_PATIENCE = 30  # seconds without any call before another session may start, to make one
GAPS = (0.25, 10)  # the least and most seconds between the first calls after a pause
GAP_SHRINKS = 0.85
TURN, MAX_TURNS = 0.05, 100


class Throttle:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._state = journal, journal.state
        self._wave = 0  # calls that were sent before the same pause fail for the same reason
        self._is_probe_out = False
        self._gap = self._next_call = self._probing_since = 0.0

    def delay(self, refusals: int) -> float:
        """Seconds until it is worth asking again, or 0 if a call may go now."""
        state = self._state
        if state.is_held or state.disk_low or (state.pause and (self._is_probe_out or not state.is_probing)):
            return 1
        # The call that was refused least probes, or one that is always refused would keep the whole team waiting.
        turn = self._probing_since + TURN * min(refusals, MAX_TURNS) if state.pause else self._next_call
        return max(0, turn - time.monotonic())

    def send(self) -> int:
        """Returns the call's wave."""
        self._is_probe_out = self._state.pause is not None
        self._next_call, self._gap = time.monotonic() + self._gap, self._gap * GAP_SHRINKS * (self._gap > 0.02)
        return self._wave

    def answered(self, wave: int) -> None:
        if wave == self._wave and self._is_probe_out:
            self._is_probe_out, self._next_call = False, time.monotonic() + self._gap
            self._journal.record(Resumed())

    def failed(self, wave: int | None, fault: Fault, account: Account) -> None:
        now, pause = time.time(), self._state.pause
        if pause and wave != self._wave and (fault.reset or 0) <= max(now, pause.until) + 1:
            return
        account.strikes += pause is None or wave == self._wave
        self._wave, self._is_probe_out = self._wave + 1, False
        until = pause_until(fault, max(1, account.strikes), now, random.random())
        self._gap = min(max((until - now) / 10, GAPS[0]), GAPS[1])
        self._journal.record(Paused(fault.summary, until, is_quota=fault.outcome is Outcome.RATE_LIMITED))

    async def keep_time(self) -> None:
        """Until cancelled. By the wall clock, which goes on while the machine sleeps."""
        state, offered = self._state, 0.0
        while True:
            change, now = self._journal.next_change(), time.time()
            is_unused = not (self._is_probe_out or state.may_start_probe) and now - offered > PROBE_PATIENCE
            if state.pause and (is_unused if state.is_probing else now >= state.pause.until):
                offered, self._probing_since = now, time.monotonic()
                self._journal.record(Probing())
            await at_most(0.2 if state.pause else None, change.wait())
