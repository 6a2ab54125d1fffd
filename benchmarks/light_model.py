"""A stand-in for a provider, on loopback, and the one request that light agents send it."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web

MODEL = "claude-sonnet-5-5"
PIECES = 5

_MESSAGE = {"role": "user", "content": [{"type": "text", "text": "a line of a file\n" * 55}]}
REQUEST = json.dumps({"model": MODEL, "max_tokens": 8000, "stream": True, "messages": [_MESSAGE] * 50}).encode()
_PIECE = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "a few words " * 20}}
_LAST = {"type": "message_delta", "usage": {"input_tokens": 12_000, "output_tokens": 300}}


@asynccontextmanager
async def provider(reply_seconds: Callable[[], float]) -> AsyncIterator[str]:
    """Its URL."""

    async def reply(request: web.BaseRequest) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):  # the supervisor is killed at the end
            await request.read()
            await response.prepare(request)
            for event in (*[_PIECE] * (PIECES - 1), _LAST):
                await asyncio.sleep(reply_seconds() / PIECES)
                await response.write(f"data: {json.dumps(event)}\n\n".encode())
        return response

    runner = web.ServerRunner(web.Server(reply, access_log=None, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
