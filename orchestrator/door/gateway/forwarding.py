"""Takes one model call from admission to settlement: which endpoint gets it, and what follows when it fails."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from aiohttp import web

from orchestrator.agents.endpoints import Endpoint
from orchestrator.config.schema import Agent
from orchestrator.door.gateway import replies
from orchestrator.door.gateway.account import Account
from orchestrator.door.gateway.call import Call
from orchestrator.door.gateway.exchange import Exchange, new_client
from orchestrator.door.gateway.ledger import Grant, Ledger
from orchestrator.door.gateway.prices import Prices
from orchestrator.door.gateway.retries import Retries
from orchestrator.door.gateway.throttle import Throttle
from orchestrator.errors import Refusal
from orchestrator.journal.events import Outcome
from orchestrator.journal.state import Session
from orchestrator.journal.store import Journal
from orchestrator.rules.faults import LONGEST_BACKOFF, Cause, Fault
from orchestrator.settings import Settings
from orchestrator.waiting import at_most

MAX_STRIKES = 100  # about a day of probes
MAX_LONE_REFUSALS = 20
MAX_STRIKES_UNHEARD = 5  # while the provider has never answered, which suggests a wrong address


@dataclass(frozen=True)
class Caller:
    """A session keeps the provider and the model that it started with, whatever the user edits meanwhile."""

    session: Session
    account: Account
    agent: Agent
    # By endpoint: the reasoning in this session's conversation that it has refused to read.
    foreign: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))


@dataclass
class _Pending:
    """A sandbox's request, for as long as it has no answer."""

    request: web.BaseRequest
    caller: Caller
    call: Call
    on_data: Callable[[], None]
    retries: Retries
    forms: dict[str, Call] = field(default_factory=dict)  # as each endpoint gets it

    def form_for(self, account: Account) -> Call:
        if account.name not in self.forms:
            is_fallback = account is not self.caller.account
            model = account.model if is_fallback and account.model else self.call.model
            self.forms[account.name] = self.call.rewritten(model, self.caller.foreign[account.name])
        return self.forms[account.name]


class Gateway:
    def __init__(self, settings: Settings, journal: Journal, give_up: Callable[[str], None]) -> None:
        self._settings, self._journal, self._give_up = settings, journal, give_up
        self.ledger, self.throttle = Ledger(settings, journal), Throttle(journal)
        self._accounts: dict[Endpoint, Account] = {}
        self._callers: dict[int, Caller] = {}
        self.faults: dict[int, Fault] = {}  # of running sessions whose last call failed
        self.held: Counter[int] = Counter()  # each session's calls that wait here
        self._closed_because: str | None = None
        self._in_flight: set[asyncio.Task[web.StreamResponse]] = set()
        self._client = new_client()

    async def close(self) -> None:
        """Returns once every call has been settled."""
        self._closed_because = self._closed_because or "the run has stopped"
        for sending in self._in_flight:
            sending.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)
        await self._client.close()

    def caller(self, session: Session) -> Caller:
        if session.number not in self._callers:
            account = self._account(self._settings.endpoints(session.role)[0])
            self._callers[session.number] = Caller(session, account, self._settings.config.agent_of(session.role))
        return self._callers[session.number]

    def forget(self, session: int) -> None:
        self._callers.pop(session, None)
        self.faults.pop(session, None)
        self.ledger.forget(session)

    async def forward(
        self, request: web.BaseRequest, route: str, session: Session, on_data: Callable[[], None]
    ) -> web.StreamResponse:
        caller = self.caller(session)
        routes = caller.account.provider.routes
        if request.method != "POST" or route not in routes:
            return replies.error(404, "not_found_error", f"swarm forwards only POST {', '.join(routes)}")
        try:
            pending = _Pending(request, caller, Call(route, await request.read()), on_data, Retries(MAX_LONE_REFUSALS))
            if pending.call.is_free:
                return await self._count_tokens(pending)
            while (response := await self._try(pending)) is None:
                pass
        except Refusal as refusal:
            return replies.error(400, "invalid_request_error", str(refusal))
        return response

    def _account(self, endpoint: Endpoint) -> Account:
        provider, own = endpoint.provider, self._settings.config.prices
        account = self._accounts.get(endpoint)
        if account is None:
            account = Account(provider, Prices(provider.api, own, provider), name=endpoint.name, model=endpoint.model)
        elif account.prices.own != own:
            account.prices = Prices(provider.api, own, provider)
        return self._accounts.setdefault(endpoint, account)

    def _choices(self, pending: _Pending) -> list[Account]:
        """Fallbacks are read anew each time, so that adding one frees the calls that already wait."""
        first, role = pending.caller.account, pending.caller.session.role
        others = (
            self._account(e) for e in self._settings.fallbacks.get(role, ()) if e.provider.api == first.provider.api
        )
        return [account for account in (first, *others) if account.name not in pending.retries.unfit] or [first]

    def _choose(self, pending: _Pending) -> tuple[Account, float]:
        """The first endpoint that is not out, or is ready for a probe, and the seconds that the call has to wait."""
        choices, delays = self._choices(pending), []
        for account in choices:
            delays.append(self.throttle.delay(pending.retries.place_at(account), account.name))
            if not (delays[-1] and self.throttle.is_out(account.name)):
                return account, delays[-1]
        return choices[0], min(delays)

    async def _count_tokens(self, pending: _Pending) -> web.StreamResponse:
        """It is free and has limits of its own, so it is no probe, and its failures say nothing of the endpoint."""
        state = self._journal.state
        account = next((one for one in self._choices(pending) if one.name not in state.outages.by_endpoint), None)
        if account is None or state.is_held or self._closed_because:
            return replies.error(404, "not_found_error", "tokens are not counted while the team waits")
        call = pending.form_for(account)
        return await self._send(pending, Exchange(self._client, account, call, call.max_output), None, pending.on_data)

    async def _try(self, pending: _Pending) -> web.StreamResponse | None:
        """None if the call is to be sent again."""
        caller = pending.caller
        self.held[caller.session.number] += 1
        try:
            admitted = await self._admit(pending)
        finally:
            self.held -= Counter([caller.session.number])
        if isinstance(admitted, web.Response):
            return admitted
        account, grant = admitted
        exchange, wave = Exchange(self._client, account, grant.call, grant.output), self.throttle.send(account.name)

        def on_data() -> None:
            pending.on_data()
            if exchange.meter and exchange.meter.has_content:  # a probe need not reach its end
                self.throttle.answered(wave, account.name)

        response = await self._send(pending, exchange, grant, on_data)
        self._learn_from(pending, exchange, wave)
        if self._drop_foreign_reasoning(pending, exchange):
            return None
        has_other = any(other is not account and not other.unusable for other in self._choices(pending))
        if pending.retries.after(exchange, has_other):
            return None
        fault = exchange.fault
        if fault and not exchange.is_delivered:  # left to itself, the CLI would try these again, to no purpose
            if fault.outcome is Outcome.RATE_LIMITED:
                return self._stop(caller, f"this one call is refused time after time, unlike others: {fault.summary}")
            if fault.cause is Cause.OVER_THE_RATE_LIMIT:
                return self._stop(caller, account.explain(fault, grant.call.model))
        return response

    async def _admit(self, pending: _Pending) -> tuple[Account, Grant] | web.Response:
        """Waits for an endpoint and for money. Returns them, or the answer that takes the call's place."""
        session, in_line = pending.caller.session, pending.call
        try:
            while True:
                change = self._journal.next_change()
                account, delay = self._choose(pending)
                call = pending.form_for(account)
                if delay or call is not in_line:
                    self.ledger.withdraw(in_line)
                in_line = call
                self._check_the_price(account, call)
                if self._closed_because:
                    return self._stop(pending.caller, self._closed_because)
                if session.outcome or not pending.request.transport:
                    return replies.stop("this session has ended")
                ask = self.ledger.ask(session, call, account.prices, pending.retries.cut_at)
                if fault := self.ledger.refusal(session, ask):
                    self._note(session, fault)
                    return replies.stop(f"budget spent: {fault.summary}")
                if not delay and (grant := self.ledger.reserve(session, call, ask)):
                    return account, grant
                if outage := self._journal.state.outages.by_endpoint.get(account.name):  # the CLI may tire of waiting
                    outcome = Outcome.RATE_LIMITED if outage.pause.is_quota else Outcome.PROVIDER_FAULT
                    self._note(session, Fault(outcome, outage.pause.reason))
                await at_most(delay or 1, change.wait())
        finally:
            self.ledger.withdraw(in_line)

    def _check_the_price(self, account: Account, call: Call) -> None:
        if not self._settings.config.budget.has_dollar_limit:
            return
        if not account.prices.knows(call.model):
            if not account.is_untried(call.model, account.model):
                raise Refusal(account.prices.remedy(call.model))
            self._close(account.prices.remedy(call.model))
        elif call.premium and not account.prices.is_own(call.model):
            raise Refusal(f"`{call.premium}` costs more than the list price. Leave it out, or set `prices`.")

    async def _send(
        self, pending: _Pending, exchange: Exchange, grant: Grant | None, on_data: Callable[[], None]
    ) -> web.StreamResponse:
        async def send_and_settle() -> web.StreamResponse:
            began = time.monotonic()
            try:
                # A provider's silence is noticed before the session's own clock runs out, and is not held against it.
                return await exchange.send(pending.request, 0.9 * pending.caller.agent.stall, on_data)
            finally:
                if grant:
                    self.ledger.settle(grant, exchange.meter, time.monotonic() - began, exchange.account.prices)

        self._in_flight.add(sending := asyncio.create_task(send_and_settle()))
        sending.add_done_callback(self._in_flight.discard)
        return await sending

    def _learn_from(self, pending: _Pending, exchange: Exchange, wave: int) -> None:
        account, fault = exchange.account, exchange.fault
        self._note(pending.caller.session, fault)
        if fault is None:
            account.answered.add(exchange.call.model)
            account.strikes, account.unusable, account.replies = 0, None, account.replies + 1
        if fault and fault.is_fatal:
            if not self._retire(pending, account, fault, account.explain(fault, exchange.call.model)):
                self.throttle.failed(wave, replace(fault, reset=time.time() + LONGEST_BACKOFF), account)
        elif fault and fault.is_passing:
            self.throttle.failed(wave, fault, account)
            has_heard = any(other.has_heard for other in self._accounts.values() if other.provider == account.provider)
            if account.strikes >= (MAX_STRIKES if has_heard else MAX_STRIKES_UNHEARD):
                tries = f"{account.strikes} tries in a row failed, and the last because"
                self._retire(pending, account, fault, f"{tries} {account.explain(fault, exchange.call.model)}")
        else:
            self.throttle.answered(wave, account.name)

    def _retire(self, pending: _Pending, account: Account, fault: Fault, reason: str) -> bool:
        """Stops the run, and says so, unless another endpoint can serve. A mistyped first choice always stops it."""
        account.unusable, choices = reason, self._choices(pending)
        is_mistyped = fault.is_fatal and fault.cause is not Cause.EMPTY_ACCOUNT and not account.answered
        if all(one.unusable for one in choices) or (is_mistyped and account is pending.caller.account):
            reasons = (one.unusable for one in choices if one.unusable)
            self._close(" Before that, ".join(dict.fromkeys([reason, *reasons])))
        return bool(self._closed_because)

    def _drop_foreign_reasoning(self, pending: _Pending, exchange: Exchange) -> bool:
        """After a change of provider. Says whether there was any."""
        name, fault = exchange.account.name, exchange.fault
        if exchange.is_delivered or not (fault and fault.cause is Cause.FOREIGN_REASONING and exchange.call.seals):
            return False
        pending.caller.foreign[name] |= exchange.call.seals
        del pending.forms[name]
        return True

    def _stop(self, caller: Caller, reason: str) -> web.Response:
        self._note(caller.session, Fault(Outcome.PROVIDER_FAULT, reason))
        return replies.stop(reason)

    def _note(self, session: Session, fault: Fault | None) -> None:
        """A session that has been told of a spent budget stays told, whatever its other calls come to."""
        known = self.faults.get(session.number)
        if session.outcome or (known and known.outcome.is_about_money):
            return
        if fault:
            self.faults[session.number] = fault
        elif known:
            del self.faults[session.number]

    def _close(self, reason: str) -> None:
        self._closed_because = self._closed_because or reason
        self._give_up(reason)
