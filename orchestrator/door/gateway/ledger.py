"""Sets aside the most that a call could cost before it is sent, and settles it afterwards. Both are on disk first."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from orchestrator.door.gateway.call import Call, Outline
from orchestrator.door.gateway.meter import Meter, Usage
from orchestrator.door.gateway.prices import Prices
from orchestrator.journal import events as ev
from orchestrator.journal.state import Session
from orchestrator.journal.store import Journal
from orchestrator.rules import budget
from orchestrator.rules.budget import Allowance, Ask
from orchestrator.rules.faults import Fault
from orchestrator.settings import Settings

UNSEEN_TOKENS_A_SECOND = 300  # reasoning is charged for, and need not be streamed
CALLS_REMEMBERED = 16  # for each session, whose sub-agents each have a conversation of their own


@dataclass(frozen=True)
class Grant:
    reservation: ev.Reserved
    call: Call
    ask: Ask
    output: int
    surprise: int  # as it was then


@dataclass(frozen=True)
class _Counted:
    """A call that was answered, and the tokens that its input and its reply came to."""

    model: str
    outline: Outline
    tokens: int
    output: int


class Ledger:
    def __init__(self, settings: Settings, journal: Journal) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._earlier: defaultdict[int, deque[_Counted]] = defaultdict(lambda: deque(maxlen=CALLS_REMEMBERED))
        self._waiting: dict[Call, ev.Reserved] = {}  # for money, in order, each with the least that it will take
        self._last_ask: dict[int, Ask] = {}
        self._surprise = 0  # the most by which a provider has counted more input than a request could hold

    def ask(self, session: Session, call: Call, prices: Prices, cut_at: int = 0) -> Ask:
        """`cut_at` is the lowered limit on output that the last reply to this call ran into."""
        earlier = self._continued(session.number, call)
        tokens = call.max_input((earlier.outline, earlier.tokens) if earlier else None) + self._surprise
        rates = prices.highest_rates(call.model, tokens, call.cache) or (0, 0)
        self._last_ask[session.number] = ask = Ask(tokens, call.max_output, *rates)
        preferred = max(ask.preferred, 4 * cut_at, call.thinking_budget + 1)  # a change to that voids the cache
        least = max(ask.least, 2 * cut_at, earlier.output if earlier else 0)  # a reply may well be like the last
        return replace(ask, least=least, preferred=preferred)

    def refusal(self, session: Session, ask: Ask) -> Fault | None:
        if (limit := budget.exhausted(self._allowances(session), ask)) is None:
            return None
        self._close(limit, session, ask)
        is_the_runs = limit.key in budget.RUN_KEYS
        return Fault(ev.Outcome.BUDGET_SPENT if is_the_runs else ev.Outcome.OVER_BUDGET, limit.shortfall(ask))

    def reserve(self, session: Session, call: Call, ask: Ask) -> Grant | None:
        """None while the call has to wait for others to settle. It then keeps its place until it is withdrawn."""
        number, task = self._state.spending.calls + 1, self._state.task_in_hand(session)
        ahead = [self._waiting[other] for other in takewhile(lambda other: other is not call, self._waiting)]
        output = budget.output_granted(self._allowances(session, ahead), ask)
        size = ask.preferred_output if output is None else output
        reservation = ev.Reserved(number, session.number, call.model, ask.input + size, ask.usd(size), task)
        if output is None:
            self._waiting[call] = reservation
            return None
        self.withdraw(call)
        self._journal.record(reservation)
        return Grant(reservation, call, ask, output, self._surprise)

    def withdraw(self, call: Call) -> None:
        self._waiting.pop(call, None)

    def settle(self, grant: Grant, meter: Meter | None, seconds: float, prices: Prices) -> None:
        """With no meter, the provider did not take the call. What a reply left untold is charged at its worst."""
        held, ask = grant.reservation, grant.ask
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
                tokens, usd = ask.input + usage.output, ask.usd(usage.output)
            spent = replace(spent, tokens=tokens, usd=usd, is_estimate=not (meter.is_final and usage.sent))
        self._journal.record(spent)

    def wrap_up(self, session: Session) -> Allowance | None:
        """The limit that is nearly spent, if any. No new session draws on it, since it would only be told to stop."""
        ask = self._last_ask.get(session.number, Ask(0, 0, 0, 0))
        if limit := budget.nearly_spent(self._state, self._allowances(session), ask):
            self._close(limit, session, ask)
        return limit

    def forget(self, session: int) -> None:
        self._earlier.pop(session, None)
        self._last_ask.pop(session, None)

    def _continued(self, session: int, call: Call) -> _Counted | None:
        """The earlier call that bounds this one's input best. Another model may count the same text differently."""
        alike = (earlier for earlier in self._earlier.get(session, ()) if earlier.model == call.model)
        return min(alike, key=lambda one: one.tokens + call.outline.bytes_beyond(one.outline), default=None)

    def _learn(self, grant: Grant, usage: Usage) -> None:
        session, call = grant.reservation.session, grant.call
        self._surprise = max(self._surprise, grant.surprise + usage.sent - grant.ask.input)
        if usage.sent and not self._state.sessions[session].outcome:
            known = self._continued(session, call)
            if known and 10 * known.outline.bytes_beyond(call.outline) < known.outline.size:
                self._earlier[session].remove(known)  # it was the same conversation, a turn earlier
            self._earlier[session].append(_Counted(call.model, call.outline, usage.sent, usage.output))

    def _close(self, limit: Allowance, session: Session, ask: Ask) -> None:
        state, task = self._state, self._state.task_in_hand(session)
        if limit.key in budget.RUN_KEYS and not state.budget_spent:
            self._journal.record(ev.BudgetSpent(limit.shortfall(ask)))
        elif limit.key == "task_usd" and task and task not in state.blocked:
            self._journal.record(ev.TaskBlocked(task, limit.shortfall(ask)))

    def _allowances(self, session: Session, ahead: Sequence[ev.Reserved] = ()) -> list[Allowance]:
        return budget.allowances(self._state, self._settings.config.budget, session, ahead)
