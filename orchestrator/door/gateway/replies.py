"""What goes back to the sandbox: the provider's reply as it arrives, or an error of the gateway's own."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

import aiohttp
from aiohttp import web

from orchestrator.agents.provider import Provider
from orchestrator.door.gateway.meter import Meter
from orchestrator.door.proxying import HOP_HEADERS

BODY_HEADERS = {"content-length", "content-encoding"}  # bodies pass through decoded

_NOT_PASSED_BACK = HOP_HEADERS | BODY_HEADERS | {"set-cookie"}


def passed_back(answer: aiohttp.ClientResponse, provider: Provider) -> dict[str, str]:
    kept = {name: text for name, text in answer.headers.items() if name.lower() not in _NOT_PASSED_BACK}
    return {name: provider.blanked(text.encode(errors="replace")).decode() for name, text in kept.items()}


async def pass_on(
    request: web.BaseRequest | None,
    answer: aiohttp.ClientResponse,
    response: web.StreamResponse,
    provider: Provider,
    meter: Meter,
    hides_usage: bool,
    on_data: Callable[[], None],
    is_held: Callable[[], bool] = lambda: False,
) -> bytes:
    """Returns what `is_held` at the end. If the sandbox goes away, the reply is still read: its cost is at its end."""

    async def metered() -> AsyncIterator[bytes]:
        async for chunk in answer.content.iter_any():
            chunk = provider.blanked(chunk)
            meter.feed(chunk)
            on_data()
            yield chunk

    held: list[bytes] = []
    async for chunk in _without_usage(metered()) if hides_usage else metered():
        held.append(chunk)
        if request and not is_held():
            with suppress(ConnectionError):
                await response.prepare(request)
                await response.write(b"".join(held))
            held.clear()
    return b"".join(held)


def error(status: int, kind: str, message: str) -> web.Response:
    body = {"type": "error", "error": {"type": kind, "code": kind, "message": message}}
    return web.json_response(body, status=status, headers={"x-should-retry": "true" if status >= 500 else "false"})


def stop(message: str) -> web.Response:
    """This answer, and no other, stops both CLIs after one request."""
    return error(429, "insufficient_quota", message)


async def _without_usage(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A client that did not ask for usage does not expect a chunk with no choices."""
    unfinished = b""
    async for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        yield b"".join(line + b"\n" for line in lines if not _is_only_usage(line))
    yield unfinished


def _is_only_usage(line: bytes) -> bool:
    with suppress(ValueError, AttributeError):
        event = json.loads(line.removeprefix(b"data:"))
        return bool(event.get("usage")) and not event.get("choices")
    return False
