"""Sends one call to one endpoint, and meters the reply as it passes.

A reply is held back for as long as it might have to be replaced by another: until its first content, and to its end
if the gateway lowered its limit on output. So the agent sees neither an error that a second try mends, nor a reply
that the budget cut short.
"""

import re
import time
from collections.abc import Callable

import aiohttp
from aiohttp import web

from orchestrator.agents.provider import CredentialsError, Provider
from orchestrator.door import outbound
from orchestrator.door.gateway import replies
from orchestrator.door.gateway.account import Account
from orchestrator.door.gateway.call import ModelCall
from orchestrator.door.gateway.meter import Meter
from orchestrator.door.proxying import HOP_HEADERS
from orchestrator.journal.events import Outcome
from orchestrator.rules.provider_faults import FaultCause, ProviderFault, read_failure
from orchestrator.text import one_line

_NOT_SENT_ON = HOP_HEADERS | replies.BODY_HEADERS | {"host", "accept-encoding", "cookie"}
# The supervisor's credential alone decides who pays, and at what rate.
_ABOUT_PAYING = re.compile(
    "authorization|(x-)?api-key|openai-(organization|project)|anthropic-(workspace|user-profile)|x-(amz|goog|vertex|ms-)"
)
_NEVER_CONNECTED = aiohttp.ClientConnectorError | aiohttp.ClientHttpProxyError | aiohttp.ConnectionTimeoutError
_NO_SUCH_PATH = (403, 404, 405)
_MAX_ERROR_BYTES = 64 * 1024
_BROKE_OFF = "the provider's reply broke off"


def new_client() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())


class Exchange:
    def __init__(self, client: aiohttp.ClientSession, account: Account, call: ModelCall, max_output: int) -> None:
        self.account, self.call, self.max_output = account, call, max_output
        self.meter: Meter | None = None  # None if the provider did not take the call, which then costs nothing
        self.fault: ProviderFault | None = None
        self._client = client
        self._stream: web.StreamResponse | None = None

    @property
    def is_delivered(self) -> bool:
        """Whether the agent has been sent a part of the reply, so that no other can take its place."""
        return self._stream is not None and self._stream.prepared

    @property
    def is_cut_by_the_budget(self) -> bool:
        return self._is_lowered and self.meter is not None and self.meter.is_cut_short

    async def send(
        self, request: web.BaseRequest | None, patience: float, on_data: Callable[[], None] = lambda: None
    ) -> web.StreamResponse:
        """The answer for the sandbox that made `request`. `patience` is the longest silence, in seconds."""
        account, provider = self.account, self.account.provider
        response = await self._send_to(provider, request, patience, on_data)
        if response.status in _NO_SUCH_PATH and not account.answered and (other := provider.with_version()):
            first = response, self.fault
            response = await self._send_to(other, request, patience, on_data)
            if response.status == 404:  # the first answer was about something else, or is as good
                response, self.fault = first
            elif response.status == 200:
                account.provider = other
        return response

    @property
    def _is_lowered(self) -> bool:
        return self.max_output < self.call.max_output

    async def _send_to(
        self, provider: Provider, request: web.BaseRequest | None, patience: float, on_data: Callable[[], None]
    ) -> web.StreamResponse:
        query, self.fault = dict(request.query) if request else {}, None
        unsigned = provider.request(
            self.call.route, query, _headers(request, provider), self.call.body(self.max_output)
        )
        try:
            outgoing = await provider.signed(unsigned)
            self.meter = Meter(is_stream=False)
            async with self._client.post(
                outgoing.url,
                data=outgoing.body,
                headers=outgoing.headers,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=patience),
                **outbound.options_for(outgoing.url),
            ) as answer:
                self.account.has_heard = True
                if answer.status == 200:
                    return await self._pass_on(answer, request, on_data)
                self.meter = None
                text = self.account.without_key((await answer.read()).decode(errors="replace"))[:_MAX_ERROR_BYTES]
                self.fault = self._read_failure(answer, text)
                return web.Response(status=answer.status, body=text.encode(), headers=self._passed_back(answer))
        except CredentialsError as error:  # once it has worked, it may be only the cloud's token service that is down
            is_new, summary = not self.account.answered, self.account.without_key(str(error))
            self.fault = ProviderFault(Outcome.PROVIDER_FAULT, summary, is_new, not is_new, cause=FaultCause.BAD_KEY)
            return replies.error(502, "api_error", summary)
        except (aiohttp.ClientError, TimeoutError) as error:
            self.meter = None if isinstance(error, _NEVER_CONNECTED) else self.meter
            what = "the provider did not answer" if self._stream is None else _BROKE_OFF
            on_data()
            return self._broken(request, f"{what}: {one_line(self.account.without_key(outbound.cause_of(error)))}")

    async def _pass_on(
        self, answer: aiohttp.ClientResponse, request: web.BaseRequest | None, on_data: Callable[[], None]
    ) -> web.StreamResponse:
        kind, call = answer.content_type, self.call
        self.meter = meter = Meter(is_stream=kind == "text/event-stream" or (call.is_streamed and "json" not in kind))
        self._stream = stream = web.StreamResponse(headers=self._passed_back(answer))

        def is_held() -> bool:
            return self._is_lowered or not meter.has_content

        provider = self.account.provider
        held = await replies.pass_on(request, answer, stream, provider, meter, call.hides_usage, on_data, is_held)
        usage = meter.usage()
        if meter.error:
            self.fault = self._read_failure(answer, self.account.without_key(meter.error))
            self.meter = meter if meter.has_content or (meter.is_final and usage.output) else None
        elif not (meter.has_ended or meter.is_final):
            return self._broken(request, _BROKE_OFF)
        return stream if stream.prepared else web.Response(body=held, headers=stream.headers)

    def _broken(self, request: web.BaseRequest | None, summary: str) -> web.StreamResponse:
        self.fault = ProviderFault(Outcome.PROVIDER_FAULT, summary, is_passing=True)
        if self._stream is None or not self._stream.prepared:
            return replies.error(502, "api_error", summary)
        if request and request.transport:  # only a broken connection can now say that the reply is not whole
            request.transport.close()
        return self._stream

    def _read_failure(self, answer: aiohttp.ClientResponse, text: str) -> ProviderFault:
        headers = {name.lower(): value for name, value in self._passed_back(answer).items()}
        is_untried = self.account.is_untried(self.call.model, self.account.model)
        return read_failure(
            answer.status, headers, text, time.time(), is_untried, self.call.model == self.account.model
        )

    def _passed_back(self, answer: aiohttp.ClientResponse) -> dict[str, str]:
        return replies.passed_back(answer, self.account.provider)


def _headers(request: web.BaseRequest | None, provider: Provider) -> dict[str, str]:
    given = {name.lower(): text for name, text in request.headers.items()} if request else {}
    kept = {name: text for name, text in given.items() if name not in _NOT_SENT_ON and not _ABOUT_PAYING.match(name)}
    version = {"anthropic-version": "2023-06-01"} if provider.api == "anthropic" else {}
    return version | kept | {"content-type": "application/json"}
