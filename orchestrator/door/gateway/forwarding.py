"""Takes one model call from admission to settlement, and answers each way in which it can fail."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from orchestrator.agents.provider import Provider
from orchestrator.config.schema import Agent
from orchestrator.door import outbound
from orchestrator.door.gateway import replies
from orchestrator.door.gateway.account import Account
from orchestrator.door.gateway.call import Call
from orchestrator.door.gateway.ledger import Grant, Ledger
from orchestrator.door.gateway.meter import Meter
from orchestrator.door.gateway.prices import Prices
from orchestrator.door.gateway.throttle import Throttle
from orchestrator.door.relaying import HOP_HEADERS
from orchestrator.errors import Refusal
from orchestrator.journal.events import Outcome
from orchestrator.journal.state import Session
from orchestrator.journal.store import Journal
from orchestrator.rules.faults import Fault, read_failure
from orchestrator.settings import Settings
from orchestrator.text import one_line
from orchestrator.waiting import at_most

MAX_STRIKES = 100  # about a day of probes
MAX_LONE_REFUSALS = 5
MAX_STRIKES_UNHEARD = 5  # while the provider has never answered, which suggests a wrong address

_NOT_SENT_ON = HOP_HEADERS | replies.BODY_HEADERS | {"host", "authorization", "x-api-key", "accept-encoding", "cookie"}
_NOT_SENT_ON |= {"openai-organization", "openai-project"}  # the key alone decides who pays
_MAX_ERROR_BYTES = 64 * 1024
_BROKE_OFF = "the provider's reply broke off"


@dataclass(frozen=True)
class Caller:
    """A session keeps the provider and the model that it started with, whatever the user edits meanwhile."""

    session: Session
    account: Account
    agent: Agent


class Gateway:
    def __init__(self, settings: Settings, journal: Journal, give_up: Callable[[str], None]) -> None:
        self._settings, self._journal, self._give_up = settings, journal, give_up
        self.ledger, self.throttle = Ledger(settings, journal), Throttle(journal)
        self._accounts: dict[Provider, Account] = {}
        self._callers: dict[int, Caller] = {}
        self.faults: dict[int, Fault] = {}  # of running sessions whose last call failed
        self.held: Counter[int] = Counter()  # each session's calls that wait here
        self._closed_because: str | None = None
        self._in_flight: set[asyncio.Task[web.StreamResponse | None]] = set()
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )

    async def close(self) -> None:
        """Returns once every call has been settled."""
        self._closed_because = self._closed_because or "the run has stopped"
        for sending in self._in_flight:
            sending.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)
        await self._client.close()

    def caller(self, session: Session) -> Caller:
        if session.number not in self._callers:
            config, provider = self._settings.config, self._settings.providers[session.role]
            account = self._accounts.setdefault(provider, Account(provider, Prices(provider.api, config.prices)))
            if account.prices.own != config.prices:
                account.prices = Prices(provider.api, config.prices)
            self._callers[session.number] = Caller(session, account, config.agent_of(session.role))
        return self._callers[session.number]

    def forget(self, session: int) -> None:
        self._callers.pop(session, None)
        self.faults.pop(session, None)
        self.ledger.forget(session)

    async def forward(
        self, request: web.BaseRequest, route: str, session: Session, on_data: Callable[[], None]
    ) -> web.StreamResponse:
        caller = self.caller(session)
        account = caller.account
        if request.method != "POST" or route not in account.provider.routes:
            return replies.error(
                404, "not_found_error", f"swarm forwards only POST {', '.join(account.provider.routes)}"
            )
        try:
            call = self._priced(caller, Call(route, await request.read()))
        except Refusal as refusal:
            return replies.error(400, "invalid_request_error", str(refusal))
        tries = 0
        while tries <= MAX_LONE_REFUSALS + account.strikes:  # after a rate limit it goes again: its session lives
            self.held[session.number] += 1
            try:
                admitted = await self._admit(request, caller, call, tries)
            finally:
                self.held -= Counter([session.number])
            if isinstance(admitted, web.Response):
                return admitted
            sending = asyncio.create_task(self._send(request, caller, call, *admitted, on_data))
            self._in_flight.add(sending)
            sending.add_done_callback(self._in_flight.discard)
            if (response := await sending) is not None:
                return response
            tries += 1
        reason = "the provider refuses this one call with 429, time after time, while it answers others"
        self._note(session, Fault(Outcome.PROVIDER_FAULT, reason))
        return replies.stop(reason)

    def _priced(self, caller: Caller, call: Call) -> Call:
        account = caller.account
        if self._settings.config.budget.has_dollar_limit and not call.is_free:
            if not account.prices.knows(call.model):
                if account.is_untried(call.model, caller.agent.model):
                    self._close(account.prices.remedy(call.model))
                    return call
                raise Refusal(account.prices.remedy(call.model))
            if call.premium and not account.prices.is_own(call.model):
                raise Refusal(f"`{call.premium}` costs more than the list price. Leave it out, or set `prices`.")
        return call

    async def _admit(
        self, request: web.BaseRequest, caller: Caller, call: Call, refusals: int
    ) -> tuple[Grant | None, int] | web.Response:
        """The reservation and the call's wave, or the answer that takes the call's place."""
        session = caller.session
        while True:
            change = self._journal.next_change()
            if self._closed_because:
                self._note(session, Fault(Outcome.PROVIDER_FAULT, self._closed_because))
                return replies.stop(self._closed_because)
            if session.outcome or not request.transport:
                return replies.stop("this session has ended")
            ask = None if call.is_free else self.ledger.ask(session, call, caller.account.prices)
            if ask and (fault := self.ledger.refusal(session, ask)):
                self._note(session, fault)
                return replies.stop(f"budget spent: {fault.summary}")
            if not (delay := self.throttle.delay(refusals)):
                if ask is None and not self._journal.state.pause:  # a free call is no probe: it has limits of its own
                    return None, self.throttle.send()
                if ask and (grant := self.ledger.reserve(session, call, ask)):
                    return grant, self.throttle.send()
                if ask is None:
                    return replies.error(404, "not_found_error", "tokens are not counted while the team waits")
            elif pause := self._journal.state.pause:  # the CLI may tire of waiting
                outcome = Outcome.RATE_LIMITED if pause.is_quota else Outcome.PROVIDER_FAULT
                self._note(session, Fault(outcome, pause.reason))
            await at_most(delay or 1, change.wait())

    async def _send(
        self,
        request: web.BaseRequest,
        caller: Caller,
        call: Call,
        grant: Grant | None,
        wave: int,
        on_data: Callable[[], None],
    ) -> web.StreamResponse | None:
        account = caller.account
        # A provider's silence is noticed here before the session's own clock runs out, and is not held against it.
        timeout = aiohttp.ClientTimeout(sock_connect=30, sock_read=0.9 * caller.agent.stall)
        headers = {name.lower(): text for name, text in request.headers.items() if name.lower() not in _NOT_SENT_ON}
        url, began = account.provider.url(call.route).with_query(request.query), time.monotonic()
        body = call.body(grant.output if grant else call.max_output)
        meter: Meter | None = Meter(is_stream=False)
        response: web.StreamResponse | None = None
        try:
            authorised = account.provider.authorised(headers)
            async with self._client.post(
                url,
                data=body,
                headers=authorised,
                allow_redirects=False,
                timeout=timeout,
                proxy=outbound.proxy_for(url.scheme, url.host or ""),
                ssl=outbound.trust() if url.scheme == "https" else True,
            ) as answer:
                account.has_heard = True
                if answer.status != 200:
                    meter = None
                    return await self._failed(answer, caller, call, wave)
                self.throttle.answered(wave)
                account.answered.add(call.model)
                meter = Meter(is_stream=answer.content_type == "text/event-stream")
                response = web.StreamResponse(headers=replies.passed_back(answer, account.provider))
                await replies.pass_on(request, answer, response, account.provider, meter, call.hides_usage, on_data)
            self._ended(meter, caller, call, wave)
            return response
        except (aiohttp.ClientError, TimeoutError) as error:
            if isinstance(
                error, aiohttp.ClientConnectorError | aiohttp.ClientHttpProxyError | aiohttp.ConnectionTimeoutError
            ):
                meter = None
            has_begun = response is not None
            what = _BROKE_OFF if has_begun else "the provider did not answer"
            summary = f"{what}: {one_line(account.without_key(outbound.cause_of(error)))}"
            self._trouble(Fault(Outcome.PROVIDER_FAULT, summary, is_passing=True), caller, wave)
            on_data()
            if has_begun and request.transport:
                request.transport.close()
            return replies.error(502, "api_error", summary) if response is None else response
        finally:
            if grant:
                self.ledger.settle(grant, meter, time.monotonic() - began, account.prices)

    def _ended(self, meter: Meter, caller: Caller, call: Call, wave: int) -> None:
        account = caller.account
        meter.usage()
        if meter.error:
            self._trouble(read_failure(200, {}, account.without_key(meter.error), time.time(), False), caller, wave)
        elif not (meter.has_ended or meter.is_final):
            self._trouble(Fault(Outcome.PROVIDER_FAULT, _BROKE_OFF, is_passing=True), caller, wave)
        elif not call.is_free:
            account.strikes = 0
            self._note(caller.session, None)

    async def _failed(
        self, answer: aiohttp.ClientResponse, caller: Caller, call: Call, wave: int
    ) -> web.Response | None:
        account = caller.account
        text = account.without_key((await answer.read()).decode(errors="replace"))[:_MAX_ERROR_BYTES]
        headers = replies.passed_back(answer, account.provider)
        if not call.is_free:
            lower = {name.lower(): value for name, value in headers.items()}
            fault = read_failure(
                answer.status, lower, text, time.time(), account.is_untried(call.model, caller.agent.model)
            )
            self._trouble(fault, caller, wave)
            if self._closed_because:
                return replies.stop(self._closed_because)
            if fault.outcome is Outcome.RATE_LIMITED:
                return None
        return web.Response(status=answer.status, body=text.encode(), headers=headers)

    def _trouble(self, fault: Fault, caller: Caller, wave: int) -> None:
        account = caller.account
        self._note(caller.session, fault)
        if fault.is_fatal:
            check = f"Check the key in ${account.provider.key_env}, its account and `agent.model`, then run again."
            self._close(f"{fault.summary} {check}")
        elif not fault.is_passing:
            self.throttle.answered(wave)
        else:
            self.throttle.failed(wave, fault, account)
            if account.strikes >= (MAX_STRIKES if account.has_heard else MAX_STRIKES_UNHEARD):
                tries = f"{account.strikes} tries in a row failed, and the last because"
                self._close(f"{tries} {fault.summary}. Check {account.provider.base_url}, then run again.")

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
