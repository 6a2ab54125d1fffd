"""Looks after queued pushes that no session will: passes reviews on, withdraws, and resubmits the last run's."""

import asyncio
from collections.abc import Sequence

from orchestrator.door.tokens import Verdict
from orchestrator.gate.gate import Gate
from orchestrator.journal.events import HandedOver, LandingRequested, PushWithdrawn
from orchestrator.journal.store import Journal
from orchestrator.rules import code_review, queued_work
from orchestrator.rules.verdicts import LandingRequest
from orchestrator.settings import Settings
from orchestrator.supervisor.dispatcher import Dispatcher
from orchestrator.text import one_line
from orchestrator.upstream.writer import Writer


def submit(journal: Journal, gate: Gate, request: LandingRequest, paths: Sequence[str] = ()) -> asyncio.Future[Verdict]:
    verdict = gate.submit(request, paths)
    asks = (request.finishes, request.retires, request.opened, request.after, request.base)
    journal.record(LandingRequested(request.session, request.commit, request.subject, *asks))
    return verdict


class QueueKeeper:
    def __init__(
        self, settings: Settings, journal: Journal, writer: Writer, gate: Gate, dispatcher: Dispatcher
    ) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._writer, self._gate, self._dispatcher = writer, gate, dispatcher

    async def serve(self) -> None:
        """Until cancelled."""
        while True:
            change = self._journal.next_change()
            for request, cause in list(queued_work.stranded(self._state, self._settings.config)):
                session = self._state.team.sessions[request.session]
                if request.commit in session.queued and request.commit not in session.withdrawn:
                    self._journal.record(PushWithdrawn(request.session, request.commit))
                    advice = "End the session: the work is saved for the task's next one."
                    advice = "" if session.queued[-1] != request.commit else advice
                    await self._gate.withdraw(request.commit, f"Withdrawn: {cause}.\n{advice}".strip())
            await self._follow_reviews()
            await change.wait()

    async def _follow_reviews(self) -> None:
        state = self._state
        for review in list(code_review.pending(state)):
            if not code_review.is_for_an_agent(state, self._settings.config, review):
                self._journal.record(code_review.question(state, review.awaited))
        for commit, review in list(state.reviews.pushes.items()):
            if review.is_approved:
                self._gate.admit(commit)
            elif review.is_approved is False:
                await self._gate.withdraw(commit, code_review.denial(review))

    async def resubmit(self) -> None:
        """Before any session starts. Each push gets its claims back, under the session that made it."""
        for old in list(self._state.backlog.unjudged.values()):
            if not await self._still_applies(old):
                continue
            agent, names = self._state.team.sessions[old.session].agent, tuple(task.id for task in old.finishes)
            async with self._writer.transaction() as transaction:
                claims = [await self._dispatcher.claim_for(old.session, agent, name) for name in names]
                await transaction.advance(one_line(f"Claim {', '.join(names)} for {agent}", 100), claims)
            asks = (old.finishes, old.retires, old.opened)
            request = LandingRequest(old.session, old.commit, old.subject, *asks, after=old.after, base=old.base)
            submit(self._journal, self._gate, request)
            self._journal.record(HandedOver(old.session, names))

    async def _still_applies(self, old: LandingRequested) -> bool:
        backlog = self._state.backlog
        is_open = old.finishes and all(
            task.id in backlog.unfinished
            and task.asks_the_same_as(backlog.tasks[task.id])
            and not (task.id in backlog.claims or task.id in self._state.questions.held_up)
            for task in old.finishes
        )
        # No ref holds a base, so a `git gc` may have taken it.
        return bool(is_open and await asyncio.to_thread(self._writer.repository.kind_of, old.base or old.commit))
