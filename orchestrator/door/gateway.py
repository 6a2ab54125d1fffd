"""Carries model calls to the provider, adding the real key on the way and counting what each costs."""

import json
from collections.abc import Callable
from contextlib import suppress

import aiohttp
from aiohttp import web

from orchestrator.agents.provider import Provider
from orchestrator.door.hosts import HOP_HEADERS
from orchestrator.door.meter import Meter, Prices
from orchestrator.errors import Refusal
from orchestrator.journal.events import Spent
from orchestrator.journal.store import Journal
from orchestrator.text import one_line

_NOT_SENT_ON = HOP_HEADERS | {"host", "authorization", "x-api-key", "accept-encoding", "cookie"}
_BODY_HEADERS = {"content-length", "content-encoding"}  # bodies pass through decoded
_MAX_ERROR_BYTES = 64 * 1024


class Gateway:
    def __init__(
        self,
        provider: Provider,
        prices: Prices,
        max_usd: float | None,
        journal: Journal,
        give_up: Callable[[str], None],
    ) -> None:
        self.faults: dict[int, str] = {}  # sessions whose last call the provider failed
        self._provider, self._prices, self._max_usd = provider, prices, max_usd
        self._journal, self._give_up = journal, give_up
        self._closed_because: str | None = None
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._client.close()

    async def forward(
        self, request: web.BaseRequest, route: str, session: int, on_data: Callable[[], None]
    ) -> web.StreamResponse:
        if request.method != "POST" or route not in self._provider.routes:
            return _error(404, "not_found_error", f"swarm forwards only POST {', '.join(self._provider.routes)}")
        body = await request.read()
        model = _model_in(body)
        if self._max_usd is not None and not self._prices.knows(model):
            self._close(self._prices.remedy(model))
        if self._closed_because or (self._max_usd is not None and self._journal.state.usd >= self._max_usd):
            # This answer, and no other, stops both CLIs after one request.
            return _error(429, "insufficient_quota", self._closed_because or "the run's budget is spent")

        headers = {k.lower(): v for k, v in request.headers.items() if k.lower() not in _NOT_SENT_ON | _BODY_HEADERS}
        url = self._provider.url(route).with_query(request.query)
        self.faults.pop(session, None)
        try:
            async with self._client.post(
                url, data=body, headers=self._provider.authorised(headers), allow_redirects=False
            ) as answer:
                if answer.status != 200:
                    return await self._failed(answer, session)
                return await self._stream(request, answer, session, model, on_data)
        except aiohttp.ClientError as error:
            self.faults[session] = f"the provider could not be reached: {one_line(str(error))}"
            return _error(502, "api_error", self.faults[session])

    async def _stream(
        self,
        request: web.BaseRequest,
        answer: aiohttp.ClientResponse,
        session: int,
        model: str,
        on_data: Callable[[], None],
    ) -> web.StreamResponse:
        meter = Meter(is_stream=answer.content_type == "text/event-stream")
        response = web.StreamResponse(headers=_passed_back(answer))
        try:
            # If the sandbox goes away, the reply is still read to its end, where its cost is.
            with suppress(ConnectionError):
                await response.prepare(request)
            async for chunk in answer.content.iter_any():
                meter.feed(chunk)
                on_data()
                with suppress(ConnectionError):
                    await response.write(chunk)
        except aiohttp.ClientError:
            self.faults[session] = "the provider's reply broke off"
            if request.transport:
                request.transport.close()
        finally:
            if (usage := meter.usage()).total:
                self._journal.record(Spent(session, model, usage.total, self._prices.cost(model, usage)))
        return response

    async def _failed(self, answer: aiohttp.ClientResponse, session: int) -> web.Response:
        text = (await answer.read())[:_MAX_ERROR_BYTES].decode(errors="replace").replace(self._provider.key, "[key]")
        summary = f"the provider answered {answer.status}: {one_line(text)}"
        is_unpaid = answer.status == 402 or "credit balance" in text or "insufficient_quota" in text
        if answer.status == 401 or is_unpaid:
            self._close(f"{summary} Check the key in ${self._provider.key_env} and its account, then run again.")
        if answer.status in (401, 403, 408, 429) or answer.status >= 500 or is_unpaid:
            self.faults[session] = summary
        return web.Response(status=answer.status, body=text.encode(), headers=_passed_back(answer))

    def _close(self, reason: str) -> None:
        self._closed_because = reason
        self._give_up(reason)


def _model_in(body: bytes) -> str:
    try:
        return one_line(json.loads(body)["model"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Refusal("a model call must be a JSON object that names its `model`.") from None


def _passed_back(answer: aiohttp.ClientResponse) -> dict[str, str]:
    dropped = HOP_HEADERS | _BODY_HEADERS | {"set-cookie"}
    return {name: value for name, value in answer.headers.items() if name.lower() not in dropped}


def _error(status: int, kind: str, message: str) -> web.Response:
    body = {"type": "error", "error": {"type": kind, "code": kind, "message": message}}
    return web.json_response(body, status=status, headers={"x-should-retry": "true" if status >= 500 else "false"})
