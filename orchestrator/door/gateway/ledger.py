"""Sets aside the most that a call could cost before it is sent, and settles it afterwards. Both are on disk first."""

from dataclasses import dataclass, replace

from orchestrator.door.gateway.call import Call, Outline
from orchestrator.door.gateway.meter import Meter
from orchestrator.door.gateway.prices import Prices
from orchestrator.journal import events as ev
from orchestrator.journal.state import Session
from orchestrator.journal.store import Journal
from orchestrator.rules import budget
from orchestrator.rules.budget import Allowance, Ask
from orchestrator.rules.faults import Fault
from orchestrator.settings import Settings

UNSEEN_TOKENS_A_SECOND = 300  # reasoning is charged for, and need not be streamed


@dataclass(frozen=True)
class Grant:
    reservation: ev.Reserved
    call: Call
    ask: Ask
    output: int
    surprise: int  # as it was then


class Ledger:
    def __init__(self, settings: Settings, journal: Journal) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._earlier: dict[int, tuple[Outline, int]] = {}  # each session's last call, and the tokens that it was
        self._last_ask: dict[int, Ask] = {}
        self._surprise = 0  # the most by which a provider has counted more input than a request could hold

    def ask(self, session: Session, call: Call, prices: Prices) -> Ask:
        tokens = call.max_input(self._earlier.get(session.number)) + self._surprise
        rates = prices.highest_rates(call.model, tokens, call.cache) or (0, 0)
        self._last_ask[session.number] = ask = Ask(tokens, call.max_output, *rates)
        return ask

    def refusal(self, session: Session, ask: Ask) -> Fault | None:
        if (limit := budget.exhausted(self._allowances(session), ask)) is None:
            return None
        self._close(limit, session, ask)
        is_the_runs = limit.key in budget.RUN_KEYS
        return Fault(ev.Outcome.BUDGET_SPENT if is_the_runs else ev.Outcome.OVER_BUDGET, limit.shortfall(ask))

    def reserve(self, session: Session, call: Call, ask: Ask) -> Grant | None:
        """None while the call has to wait for others to settle."""
        if (output := budget.output_granted(self._allowances(session), ask)) is None:
            return None
        number, task = self._state.spending.calls + 1, self._state.task_in_hand(session)
        reservation = ev.Reserved(number, session.number, call.model, ask.input + output, ask.usd(output), task)
        self._journal.record(reservation)
        return Grant(reservation, call, ask, output, self._surprise)

    def settle(self, grant: Grant, meter: Meter | None, seconds: float, prices: Prices) -> None:
        """With no meter, the provider did not take the call. What a reply left untold is charged at its worst."""
        held, ask = grant.reservation, grant.ask
        spent = ev.Spent(held.session, held.model, 0, 0, held.call)
        if meter:
            usage = meter.usage()
            if usage.sent and not self._state.sessions[held.session].outcome:
                self._earlier[held.session] = (grant.call.outline, usage.sent)
            self._surprise = max(self._surprise, grant.surprise + usage.sent - ask.input)
            if not meter.is_final:
                has_begun = bool(meter.bytes_seen) or not grant.call.is_streamed
                unseen = meter.bytes_seen + round(seconds * UNSEEN_TOKENS_A_SECOND) * has_begun
                usage = replace(usage, output=max(usage.output, min(grant.output, unseen)))
            if usage.sent or meter.is_final:
                tokens, usd = usage.total, prices.cost(held.model, usage) or 0
            else:
                tokens, usd = ask.input + usage.output, ask.usd(usage.output)
            spent = replace(spent, tokens=tokens, usd=usd, is_estimate=not meter.is_final)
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

    def _close(self, limit: Allowance, session: Session, ask: Ask) -> None:
        state, task = self._state, self._state.task_in_hand(session)
        if limit.key in budget.RUN_KEYS and not state.budget_spent:
            self._journal.record(ev.BudgetSpent(limit.shortfall(ask)))
        elif limit.key == "task_usd" and task and task not in state.blocked:
            self._journal.record(ev.TaskBlocked(task, limit.shortfall(ask)))

    def _allowances(self, session: Session) -> list[Allowance]:
        return budget.allowances(self._state, self._settings.config.budget, session)
