"""The door's port. Connections from Pods' init processes stay here, and the others go on to the door's socket."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from orchestrator.cluster_env import POD_IP
from orchestrator.concurrency import BackgroundTasks, alongside
from orchestrator.errors import SetupError
from orchestrator.inside.door import QUIET_SECONDS, keep_alive
from orchestrator.sandbox.kubernetes.pods import PodConnection, Pods

FIRST_WORD_SECONDS = 60
CHUNK = 256 * 1024


class Listener:
    port: int
    decoy: str  # an address of the supervisor's that the NetworkPolicy does not open

    def __init__(self, pods: Pods) -> None:
        self._pods = pods
        self.door: Path | None = None
        self._connections = BackgroundTasks()

    @asynccontextmanager
    async def opened(self, ports: Sequence[int]) -> AsyncIterator[None]:
        """On the first of them that is free."""
        host = os.environ[POD_IP]
        with (
            closing(await self._listen(host, ports)),
            closing(await asyncio.start_server(lambda _, writer: writer.close(), host, 0)) as decoy,
        ):
            self.decoy = f"{host}:{decoy.sockets[0].getsockname()[1]}"
            try:
                yield
            finally:
                await self._connections.cancel()

    async def _listen(self, host: str, ports: Sequence[int]) -> asyncio.Server:
        for self.port in ports:
            with suppress(OSError):
                return await asyncio.start_server(self._accept, host, self.port, backlog=4096, limit=CHUNK)
        raise SetupError("every port of the door's Service is in use. End a `swarm shell`, `doctor` or `rehearse`.")

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.start(self._serve(reader, writer))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        is_kept = False
        try:
            with suppress(OSError, EOFError, ValueError, LookupError, TypeError, RecursionError):
                async with asyncio.timeout(FIRST_WORD_SECONDS):
                    first = await reader.readexactly(1)
                    hello = json.loads(first + await reader.readline()) if first == b"{" else None
                if hello is not None:
                    self._pods.by_key[hello["key"]].offer(PodConnection(reader, writer, hello))
                    is_kept = True
                elif self.door:
                    keep_alive(writer.get_extra_info("socket"), QUIET_SECONDS)
                    await _join(first, reader, writer, self.door)
        finally:
            if not is_kept:
                writer.close()


async def _join(first: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, door: Path) -> None:
    answers, requests = await asyncio.open_unix_connection(door, limit=CHUNK)
    with closing(requests):
        requests.write(first)
        async with alongside(copy(reader, requests)):
            await copy(answers, writer)


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter, patience: float | None = None) -> None:
    """Until the source ends, or either side fails or is silent for too long. The sink is told of the end."""
    with suppress(OSError):
        while True:
            async with asyncio.timeout(patience):
                if not (chunk := await source.read(CHUNK)):
                    break
                sink.write(chunk)
                await sink.drain()
    with suppress(OSError):
        sink.write_eof()
