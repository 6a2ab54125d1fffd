"""One session's pushes whose verdicts it has yet to hear: how long it waits for them, and what it hands over."""

import asyncio
import time

from orchestrator.door.tokens import PushStatus, Verdict
from orchestrator.gate.gate import Gate
from orchestrator.journal.events import HandedOver
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.roles import PLANNER
from orchestrator.rules.batching import longest_wait
from orchestrator.rules.queued_work import still_needed
from orchestrator.settings import Settings
from orchestrator.supervisor.push_history import EarlierPush
from orchestrator.text import duration, one_line

_HANDED_OVER = (
    "Your work is handed over. End the session: if the gate refuses it, a new session gets the commits and the reason."
)
_ROLE_GOES_ON = "Go on, or end the session: if the gate refuses it after that, a new session gets the commits."
_GO_ON = "Go on working: `task news` tells of a refusal."
_WAIT = "Run the same command again to wait for its verdict."


class Outbox:
    def __init__(self, settings: Settings, state: State, gate: Gate, session: Session) -> None:
        self._settings, self._state, self._gate, self._session = settings, state, gate, session
        self._unheard: list[EarlierPush] = []
        self._announced: list[EarlierPush] = []  # as news, which a script never reads

    @property
    def is_empty(self) -> bool:
        return not self._unheard

    @property
    def tasks(self) -> tuple[str, ...]:
        """Those that its pushes would finish."""
        return tuple(sorted({task for push in self._unheard for task in push.finishes}))

    @property
    def is_all_queued(self) -> bool:
        """Whether all that the session is for is in the gate's hands."""
        queued = [push for push in self._unheard if not push.verdict.done()]
        held = {claim.task for claim in self._state.claims_of(self._session.number)}
        if held:
            return held <= {task for push in queued for task in push.finishes}
        return bool(queued) and self._session.role == PLANNER

    async def answer(self, push: EarlierPush) -> Verdict:
        """Waits if the verdict is near, or is asked for again. Agent CLIs kill slow commands, so never for long."""
        wait, is_repeated = self._settings.config.gate.wait, push in self._unheard
        self._unheard += [] if is_repeated else [push]
        if not push.verdict.done() and (is_repeated or self._is_near(push)):
            await asyncio.wait([push.verdict], timeout=wait)
        if not push.verdict.done():
            return Verdict(PushStatus.QUEUED, self._queued(push))
        self._unheard = [other for other in self._unheard if not other.verdict.done()]
        return push.verdict.result()

    def news(self) -> str:
        """Refusals that have come since the session was told that its push is queued."""
        refused = [push for push in self._unheard if push.is_refused and push not in self._announced]
        self._announced += refused
        return "\n".join(f"On your queued push {push.commit[:7]}: {push.verdict.result().message}" for push in refused)

    def hand_over(self) -> list[HandedOver]:
        """For a session that ends in good order."""
        session = self._session
        is_refused = any(push.is_refused and push.queued_as not in session.withdrawn for push in self._unheard)
        if not (session.queued or any(push.is_refused for push in self._unheard)):
            return []
        return [HandedOver(session.number, self.tasks, is_refused)]

    def _is_near(self, push: EarlierPush) -> bool:
        if self._state.reviews.is_pending(push.queued_as):
            return False
        worked = time.time() - self._session.started
        return self._gate.forecast(push.queued_as)[1] <= longest_wait(self._state, self._settings.config, worked)

    def _queued(self, push: EarlierPush) -> str:
        session, (place, seconds) = self._session, self._gate.forecast(push.queued_as)
        needed = still_needed(self._state, session.after)
        after = f" It lands after {one_line(', '.join(needed), 200)}." if needed else ""
        if self.is_all_queued:
            advice = _HANDED_OVER
        else:
            advice = _ROLE_GOES_ON if session.duty else _GO_ON if self._state.claims_of(session.number) else _WAIT
        queued = f"Queued: place {place} at the gate, with a verdict in about {duration(max(1, seconds))}.{after}"
        queued = "Queued: it waits for a review." if self._state.reviews.is_pending(push.queued_as) else queued
        return "\n".join(filter(None, [queued, push.warning, advice]))
