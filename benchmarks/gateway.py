"""What the gateway adds to a model call, with 64 streams open. The provider is a stand-in on loopback."""

import asyncio
import json
import multiprocessing
import socket
import statistics
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

import aiohttp
from aiohttp import web

from orchestrator.agents.provider import Provider
from orchestrator.config.schema import Config
from orchestrator.door.gateway.forwarding import Gateway
from orchestrator.door.host_proxy import HostProxy
from orchestrator.door.server import Door
from orchestrator.door.tokens import Permissions, TokenRegistry
from orchestrator.journal.events import SessionStarted
from orchestrator.journal.store import Journal
from orchestrator.settings import Settings

STREAMS = 64
CALLS = 300
EVENTS_A_SECOND = 20
TARGET_MS = 5


def provider(listener: socket.socket) -> None:
    """Each event says when it was sent."""

    async def stream(request: web.Request) -> web.StreamResponse:
        await request.read()
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for _ in range(int(request.query["events"])):
            await response.write(f'data: {{"sent": {time.time()}}}\n\n'.encode())
            await asyncio.sleep(1 / EVENTS_A_SECOND)
        await response.write(
            b'data: {"type": "message_delta", "usage": {"input_tokens": 9000, "output_tokens": 99}}\n\n'
        )
        return response

    application = web.Application(client_max_size=2**24)
    application.router.add_post("/v1/messages", stream)
    web.run_app(application, sock=listener, print=None, access_log=None, handler_cancellation=True)


def door(folder: Path, url: str, parent: Connection) -> None:
    """The real door, with the real price list and a journal on disk."""

    async def serve() -> None:
        journal, tokens = Journal(folder / "journal.db"), TokenRegistry()
        config = Config.model_validate({"agent": {"cli": "claude"}, "budget": {"usd": 10_000}})
        gateway = Gateway(
            Settings(config, providers={"worker": Provider("anthropic", url, "KEY", "dummy")}), journal, print
        )
        journal.record(*(SessionStarted(number, "agent", None, "", "") for number in range(STREAMS)))
        async with Door(tokens, None, HostProxy((), journal.record), gateway).open(folder / "door"):
            parent.send(
                [tokens.issue(Permissions(model_for=session)) for session in journal.state.team.sessions.values()]
            )
            await asyncio.Event().wait()

    asyncio.run(serve())


def body(size: int) -> bytes:
    block = {"type": "text", "text": "a line of a file\n" * 55}
    messages = [{"role": "user", "content": [block]}] * (size // 1000)
    return json.dumps(
        {"model": "claude-sonnet-5-5", "max_tokens": 64_000, "stream": True, "messages": messages}
    ).encode()


async def measure(connector: aiohttp.BaseConnector, base: str, tokens: list[str], size: int) -> tuple[float, float]:
    """Median milliseconds to a call's first byte, and from the provider to the client for the open streams' events."""
    lags: list[float] = []
    content = body(size)

    async def call(token: str, events: int) -> float:
        began = time.perf_counter()
        async with client.post(
            f"{base}/v1/messages?events={events}", data=content, headers={"x-api-key": token}
        ) as answer:
            answer.raise_for_status()
            await answer.content.readline()
            first_byte = time.perf_counter() - began
            async for line in answer.content:
                if b"sent" in line:
                    lags.append(time.time() - json.loads(line[5:])["sent"])
        return first_byte

    async with aiohttp.ClientSession(connector=connector) as client:
        streams = [asyncio.create_task(call(token, 30 * EVENTS_A_SECOND)) for token in tokens]
        await asyncio.sleep(3)
        firsts = [await call(tokens[number % STREAMS], 1) for number in range(CALLS)]
        assert not any(stream.done() for stream in streams)
        await asyncio.gather(*streams)
    return 1000 * statistics.median(firsts), 1000 * statistics.median(lags)


async def compare(url: str, path: Path, tokens: list[str]) -> None:
    print("| Request | First byte, direct | Through the gateway | Added | Each later event, added | |")
    print("| --- | --- | --- | --- | --- | --- |")
    for size in (50_000, 500_000):
        direct = await measure(aiohttp.TCPConnector(limit=0), url, tokens, size)
        through = await measure(aiohttp.UnixConnector(str(path), limit=0), "http://door/model", tokens, size)
        added = through[0] - direct[0]
        figures = " | ".join(f"{ms:.1f} ms" for ms in (direct[0], through[0], added, through[1] - direct[1]))
        print(f"| {size // 1000} kB | {figures} | {'met' if added < TARGET_MS else 'MISSED'} |", flush=True)


def main() -> None:
    print(f"A stand-in provider, no model. {STREAMS} streams open. Target: under {TARGET_MS} ms added.\n")
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener, tempfile.TemporaryDirectory() as folder:
        url, (ours, theirs) = f"http://127.0.0.1:{listener.getsockname()[1]}", multiprocessing.Pipe()
        for target, arguments in ((provider, [listener]), (door, [Path(folder), url, theirs])):
            multiprocessing.Process(target=target, args=arguments, daemon=True).start()
        asyncio.run(compare(url, Path(folder, "door"), ours.recv()))


if __name__ == "__main__":
    main()
