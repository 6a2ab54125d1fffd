"""Sets aside the most that a call could cost before it is sent, and settles it afterwards. Both are on disk first."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from orchestrator.door.gateway.call import ModelCall, PromptFingerprint
from orchestrator.door.gateway.meter import Meter, Usage
from orchestrator.door.gateway.prices import Prices
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.rules import budget
from orchestrator.rules.budget import BudgetLimit, CallEstimate
from orchestrator.rules.provider_faults import ProviderFault
from orchestrator.settings import Settings

UNSEEN_TOKENS_A_SECOND = 300  # reasoning is charged for, and need not be streamed
CALLS_REMEMBERED = 16  # for each session, whose sub-agents each have a conversation of their own


@dataclass(frozen=True)
class Grant:
    reservation: ev.Reserved
    call: ModelCall
    estimate: CallEstimate
    output: int
    surprise: int  # as it was then


@dataclass(frozen=True)
class _Counted:
    """A call that was answered, and the tokens that its input and its reply came to."""

    model: str
    outline: PromptFingerprint
    tokens: int
    output: int


class Ledger:
    def __init__(self, settings: Settings, journal: Journal) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._earlier: defaultdict[int, deque[_Counted]] = defaultdict(lambda: deque(maxlen=CALLS_REMEMBERED))
        self._waiting: dict[ModelCall, ev.Reserved] = {}  # for money, in order, each with the least that it will take
        self._last_estimate: dict[int, CallEstimate] = {}
        self._surprise = 0  # the most by which a provider has counted more input than a request could hold

    def estimate(self, session: Session, call: ModelCall, prices: Prices, cut_at: int = 0) -> CallEstimate:
        """`cut_at` is the lowered limit on output that the last reply to this call ran into."""
        earlier = self._continued(session.number, call)
        tokens = call.max_input((earlier.outline, earlier.tokens) if earlier else None) + self._surprise
        rates = prices.highest_rates(call.model, tokens, call.cache) or (0, 0)
        self._last_estimate[session.number] = estimate = CallEstimate(tokens, call.max_output, *rates)
        preferred = max(estimate.preferred, 4 * cut_at, call.thinking_budget + 1)  # a change to that voids the cache
        least = max(estimate.least, 2 * cut_at, earlier.output if earlier else 0)  # a reply may well be like the last
        return replace(estimate, least=least, preferred=preferred)

    def refusal(self, session: Session, estimate: CallEstimate) -> ProviderFault | None:
        if (limit := budget.exhausted(self._allowances(session), estimate)) is None:
            return None
        self._close(limit, session, estimate)
        is_the_runs = limit.key in budget.RUN_KEYS
        return ProviderFault(
            ev.Outcome.BUDGET_SPENT if is_the_runs else ev.Outcome.OVER_BUDGET, limit.shortfall(estimate)
        )

    def reserve(self, session: Session, call: ModelCall, estimate: CallEstimate) -> Grant | None:
        """None while the call has to wait for others to settle. It then keeps its place until it is withdrawn."""
        number, task = self._state.spending.calls + 1, self._state.task_in_hand(session)
        ahead = [self._waiting[other] for other in takewhile(lambda other: other is not call, self._waiting)]
        output = budget.output_granted(self._allowances(session, ahead), estimate)
        size = estimate.preferred_output if output is None else output
        reservation = ev.Reserved(number, session.number, call.model, estimate.input + size, estimate.usd(size), task)
        if output is None:
            self._waiting[call] = reservation
            return None
        self.withdraw(call)
        self._journal.record(reservation)
        return Grant(reservation, call, estimate, output, self._surprise)

    def withdraw(self, call: ModelCall) -> None:
        self._waiting.pop(call, None)

    def settle(self, grant: Grant, meter: Meter | None, seconds: float, prices: Prices) -> None:
        """With no meter, the provider did not take the call. What a reply left untold is charged at its worst."""
        held, estimate = grant.reservation, grant.estimate
        spent = ev.Spent(held.session, held.model, 0, 0, held.call)
        if meter:
            usage = meter.usage()
            self._learn(grant, usage)
            if not meter.is_final:
                has_begun = bool(meter.bytes_seen) or not grant.call.is_streamed
                unseen = meter.bytes_seen + round(seconds * UNSEEN_TOKENS_A_SECOND) * has_begun
                usage = replace(usage, output=max(usage.output, min(grant.output, unseen)))
            if usage.sent:
                tokens, usd = usage.total, prices.cost(held.model, usage) or 0
            else:
                tokens, usd = estimate.input + usage.output, estimate.usd(usage.output)
            spent = replace(spent, tokens=tokens, usd=usd, is_estimate=not (meter.is_final and usage.sent))
        self._journal.record(spent)

    def wrap_up(self, session: Session) -> BudgetLimit | None:
        """The limit that is nearly spent, if any. No new session draws on it, since it would only be told to stop."""
        estimate = self._last_estimate.get(session.number, CallEstimate(0, 0, 0, 0))
        if limit := budget.nearly_spent(self._state, self._allowances(session), estimate):
            self._close(limit, session, estimate)
        return limit

    def forget(self, session: int) -> None:
        self._earlier.pop(session, None)
        self._last_estimate.pop(session, None)

    def _continued(self, session: int, call: ModelCall) -> _Counted | None:
        """The earlier call that bounds this one's input best. Another model may count the same text differently."""
        alike = (earlier for earlier in self._earlier.get(session, ()) if earlier.model == call.model)
        return min(alike, key=lambda one: one.tokens + call.outline.bytes_beyond(one.outline), default=None)

    def _learn(self, grant: Grant, usage: Usage) -> None:
        session, call = grant.reservation.session, grant.call
        self._surprise = max(self._surprise, grant.surprise + usage.sent - grant.estimate.input)
        if usage.sent and not self._state.team.sessions[session].outcome:
            known = self._continued(session, call)
            if known and 10 * known.outline.bytes_beyond(call.outline) < known.outline.size:
                self._earlier[session].remove(known)  # it was the same conversation, a turn earlier
            self._earlier[session].append(_Counted(call.model, call.outline, usage.sent, usage.output))

    def _close(self, limit: BudgetLimit, session: Session, estimate: CallEstimate) -> None:
        state, task = self._state, self._state.task_in_hand(session)
        if limit.key in budget.RUN_KEYS and not state.spending.budget_spent:
            self._journal.record(ev.BudgetSpent(limit.shortfall(estimate)))
        elif limit.key == "task_usd" and task and task not in state.backlog.blocked:
            self._journal.record(ev.TaskBlocked(task, limit.shortfall(estimate)))

    def _allowances(self, session: Session, ahead: Sequence[ev.Reserved] = ()) -> list[BudgetLimit]:
        return budget.allowances(self._state, self._settings.config.budget, session, ahead)
