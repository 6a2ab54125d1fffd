"""Takes one model call from admission to settlement: which endpoint gets it, and what follows when it fails."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from aiohttp import web

from orchestrator.agents.endpoints import Endpoint
from orchestrator.concurrency import BackgroundTasks, at_most
from orchestrator.config.schema import Agent
from orchestrator.door.gateway import replies
from orchestrator.door.gateway.account import Account
from orchestrator.door.gateway.call import ModelCall
from orchestrator.door.gateway.exchange import Exchange, new_client
from orchestrator.door.gateway.gemini_call import GeminiCall
from orchestrator.door.gateway.ledger import Grant, Ledger
from orchestrator.door.gateway.prices import Prices
from orchestrator.door.gateway.retries import Retries
from orchestrator.door.gateway.throttle import Throttle
from orchestrator.errors import Refusal
from orchestrator.journal.events import Outcome
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.rules.provider_faults import LONGEST_BACKOFF, FaultCause, ProviderFault
from orchestrator.settings import Settings

MAX_STRIKES = 100  # about a day of probes
MAX_LONE_REFUSALS = 20
MAX_STRIKES_UNHEARD = 5  # while the provider has never answered, which suggests a wrong address

_log = logging.getLogger(__name__)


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
    call: ModelCall
    on_data: Callable[[], None]
    retries: Retries
    forms: dict[str, ModelCall] = field(default_factory=dict)  # as each endpoint gets it

    def form_for(self, account: Account) -> ModelCall:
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
        self.faults: dict[int, ProviderFault] = {}  # of running sessions whose last call failed
        self.held: Counter[int] = Counter()  # each session's calls that wait here
        self._closed_because: str | None = None
        self._in_flight = BackgroundTasks()
        self._client = new_client()

    async def close(self) -> None:
        """Returns once every call has been settled."""
        self._closed_because = self._closed_because or "the run has stopped"
        await self._in_flight.cancel()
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
        routes, api = caller.account.provider.routes, caller.account.provider.api
        if request.method != "POST" or not any(fnmatchcase(route, known) for known in routes):
            return replies.error(404, "not_found_error", f"swarm forwards only POST {', '.join(routes)}")
        try:
            call = (GeminiCall if api == "gemini" else ModelCall)(route, await request.read())
            pending = _Pending(request, caller, call, on_data, Retries(MAX_LONE_REFUSALS))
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

    def _accounts_of(self, caller: Caller) -> list[Account]:
        """Fallbacks are read anew each time, so that adding one frees the calls that already wait."""
        fallbacks, api = self._settings.fallbacks.get(caller.session.role, ()), caller.account.provider.api
        return [caller.account, *(self._account(endpoint) for endpoint in fallbacks if endpoint.provider.api == api)]

    def _choices(self, pending: _Pending) -> list[Account]:
        accounts = self._accounts_of(pending.caller)
        return [account for account in accounts if account.name not in pending.retries.unfit] or accounts[:1]

    def _is_hopeless(self, account: Account) -> bool:
        """When its next probe is due, the user may have mended it."""
        outage = self._journal.state.outages.by_endpoint.get(account.name)
        return bool(account.unusable and outage and not outage.is_probing)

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
        if account is None or state.team.is_paused or self._closed_because:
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
        has_other = any(other is not account and not self._is_hopeless(other) for other in self._choices(pending))
        if exchange.is_cut_by_the_budget:
            pending.forms[account.name] = grant.call.with_explicit_cap()
        if pending.retries.after(exchange, has_other, is_fallback=account is not caller.account):
            return None
        fault = exchange.fault
        if fault and not exchange.is_delivered:  # left to itself, the CLI would try these again, to no purpose
            if fault.outcome is Outcome.RATE_LIMITED:
                return self._stop(caller, f"this one call is refused time after time, unlike others: {fault.summary}")
            if fault.is_fatal or fault.cause is FaultCause.OVER_THE_RATE_LIMIT:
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
                estimate = self.ledger.estimate(session, call, account.prices, pending.retries.cut_at)
                if fault := self.ledger.refusal(session, estimate):
                    self._note(session, fault)
                    return replies.stop(f"budget spent: {fault.summary}")
                if not delay and (grant := self.ledger.reserve(session, call, estimate)):
                    return account, grant
                if outage := self._journal.state.outages.by_endpoint.get(account.name):  # the CLI may tire of waiting
                    outcome = Outcome.RATE_LIMITED if outage.pause.is_quota else Outcome.PROVIDER_FAULT
                    self._note(session, ProviderFault(outcome, outage.pause.reason))
                await at_most(delay or 1, change.wait())
        finally:
            self.ledger.withdraw(in_line)

    def _check_the_price(self, account: Account, call: ModelCall) -> None:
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

        return await self._in_flight.start(send_and_settle())

    def _learn_from(self, pending: _Pending, exchange: Exchange, wave: int) -> None:
        account, fault = exchange.account, exchange.fault
        outcome = f"{fault.outcome}, {fault.cause or 'passing' * fault.is_passing}" if fault else "answered"
        _log.debug("session %d, %s: %s", pending.caller.session.number, exchange.call.model, outcome)
        self._note(pending.caller.session, fault)
        if fault is None:
            account.answered.add(exchange.call.model)
            account.strikes, account.unusable, account.replies = 0, None, account.replies + 1
        is_about_size = fault and fault.cause is FaultCause.OVER_THE_RATE_LIMIT
        if fault and fault.is_fatal and not (is_about_size and self._accounts_of(pending.caller)[1:]):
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

    def _retire(self, pending: _Pending, account: Account, fault: ProviderFault, reason: str) -> bool:
        """Stops the run, and says so, unless another endpoint can serve. A mistyped first choice always stops it."""
        account.unusable, choices = reason, self._accounts_of(pending.caller)
        is_mistyped = fault.is_fatal and fault.cause is not FaultCause.EMPTY_ACCOUNT and not account.answered
        if all(one is account or self._is_hopeless(one) for one in choices) or (
            is_mistyped and account is pending.caller.account
        ):
            reasons = (one.unusable for one in choices if one.unusable)
            self._close(" Before that, ".join(dict.fromkeys([reason, *reasons])))
        return bool(self._closed_because)

    def _drop_foreign_reasoning(self, pending: _Pending, exchange: Exchange) -> bool:
        """After a change of provider. Says whether there was any."""
        name, fault = exchange.account.name, exchange.fault
        if exchange.is_delivered or not (fault and fault.cause is FaultCause.FOREIGN_REASONING and exchange.call.seals):
            return False
        pending.caller.foreign[name] |= exchange.call.seals
        del pending.forms[name]
        return True

    def _stop(self, caller: Caller, reason: str) -> web.Response:
        self._note(caller.session, ProviderFault(Outcome.PROVIDER_FAULT, reason))
        return replies.stop(reason)

    def _note(self, session: Session, fault: ProviderFault | None) -> None:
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
