"""The test nodes' end of `kubectl exec`, and the Pods' way to the API server on loopback."""

import asyncio
import json
import os
import ssl
import threading
import tty
from contextlib import closing, suppress

from aiohttp import web

from orchestrator.sandbox.kubernetes.listener import copy
from tests.support.cluster.control_plane import free_port

STDIN, STDOUT, STDERR, STATUS, CLOSE = 0, 1, 2, 3, 255


class Streams:
    def __init__(self, plane, gateway, find):
        """`find` gives the Docker container for a namespace, a Pod and a container's name."""
        self.port, self._plane, self._find, self._loop = free_port(), plane, find, asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._open(gateway), self._loop).result()

    def close(self):
        self._loop.call_soon_threadsafe(self._forwarder.close)
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()

    async def _open(self, gateway):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._plane.certificate)
        application = web.Application()
        application.router.add_get("/exec/{namespace}/{pod}/{container}", self._exec)
        self._runner = web.AppRunner(application, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, ssl_context=context).start()
        self._forwarder = await asyncio.start_server(self._forward, gateway, self._plane.port)

    async def _forward(self, reader, writer):
        with closing(writer), suppress(OSError):
            answers, asks = await asyncio.open_connection("127.0.0.1", self._plane.port)
            with closing(asks):
                await asyncio.gather(copy(reader, asks), copy(answers, writer))

    async def _exec(self, request):
        """As with a real runtime, the command outlives a client that hangs up, and only its input closes."""
        socket, pipe = web.WebSocketResponse(protocols=["v5.channel.k8s.io"]), asyncio.subprocess.PIPE
        await socket.prepare(request)
        terminal = os.openpty() if "tty" in request.query else None
        if terminal:
            tty.setraw(terminal[1])
        process = await asyncio.create_subprocess_exec(
            *("docker", "exec", "-it" if terminal else "-i", self._find(**request.match_info).id),
            *request.query.getall("command"),
            stdin=terminal[1] if terminal else pipe,
            stdout=pipe,
            stderr=pipe,
        )

        async def feed():
            with suppress(OSError):
                async for message in socket:
                    if message.data[0] == CLOSE:
                        break
                    if message.data[0] == STDIN and terminal:
                        os.write(terminal[0], message.data[1:])
                    elif message.data[0] == STDIN:
                        process.stdin.write(message.data[1:])
                        await process.stdin.drain()
            if process.stdin:
                process.stdin.close()

        async def send(channel, data):
            with suppress(OSError):
                await socket.send_bytes(bytes([channel]) + data)

        async def drain(channel, stream):
            while chunk := await stream.read(1 << 15):
                await send(channel, chunk)

        feeding = asyncio.create_task(feed())
        await asyncio.gather(drain(STDOUT, process.stdout), drain(STDERR, process.stderr))
        causes = [{"reason": "ExitCode", "message": str(await process.wait())}]
        failure = {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": causes}}
        await send(STATUS, json.dumps(failure if process.returncode else {"status": "Success"}).encode())
        feeding.cancel()
        for end in terminal or ():
            os.close(end)
        await socket.close()
        return socket
