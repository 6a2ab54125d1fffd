"""Carries many connections over one pair of pipes. As a program, it offers the door to an engine's VM.

The supervisor runs the other end, attached to this program's standard input and output. So no port is opened.
"""

from __future__ import annotations

import asyncio
import itertools
import os
import struct
import sys
from collections.abc import Callable
from contextlib import suppress

HEADER = struct.Struct("!BII")  # kind, connection, and the length of the data that follows
READY, OPEN, DATA, TAKEN, END, DROP = range(6)
CHUNK = 64 * 1024
WINDOW = 8  # chunks on their way for each connection, so that one slow reader holds up no other


class _Connection:
    def __init__(self) -> None:
        self.inbox: asyncio.Queue[bytes] = asyncio.Queue()
        self.room = asyncio.Semaphore(WINDOW)
        self.life: asyncio.Task[None] | None = None


class Relay:
    """`door` is the socket that connections lead to, on the side that has it."""

    def __init__(self, send: Callable[[bytes], object], door: str | None = None) -> None:
        self.is_ready = asyncio.Event()
        self._send_bytes, self._door = send, door
        self._connections: dict[int, _Connection] = {}
        self._numbers = itertools.count()

    def send(self, kind: int, number: int = 0, data: bytes = b"") -> None:
        self._send_bytes(HEADER.pack(kind, number, len(data)) + data)

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        number = next(self._numbers) % 2**32
        self.send(OPEN, number)
        self._open(number, (reader, writer))

    async def serve(self, frames: asyncio.StreamReader) -> None:
        """Until the other end is gone."""
        try:
            with suppress(asyncio.IncompleteReadError):
                while True:
                    kind, number, length = HEADER.unpack(await frames.readexactly(HEADER.size))
                    self._receive(kind, number, await frames.readexactly(min(length, CHUNK)))
        finally:
            for number in list(self._connections):
                self._receive(DROP, number, b"")

    def _receive(self, kind: int, number: int, data: bytes) -> None:
        if kind == READY:
            self.is_ready.set()
        elif kind == OPEN:
            self._open(number, None)
        elif (connection := self._connections.get(number)) is None:
            return
        elif kind == TAKEN:
            connection.room.release()
        elif kind in (DATA, END):
            connection.inbox.put_nowait(data)
        elif connection.life:
            connection.life.cancel()

    def _open(self, number: int, streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None) -> None:
        self._connections[number] = connection = _Connection()
        connection.life = asyncio.create_task(self._carry(number, connection, streams))
        connection.life.add_done_callback(lambda _: self._connections.pop(number, None))
        if streams:
            connection.life.add_done_callback(lambda _: streams[1].close())

    async def _carry(
        self, number: int, connection: _Connection, streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None
    ) -> None:
        try:
            reader, writer = streams or await asyncio.open_unix_connection(self._door)
        except OSError:
            self.send(DROP, number)
            return
        sending = asyncio.create_task(self._pass_out(number, connection, reader))
        try:
            await self._pass_in(number, connection, writer)
            await sending
        finally:
            sending.cancel()
            writer.close()

    async def _pass_out(self, number: int, connection: _Connection, reader: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while chunk := await reader.read(CHUNK):
                await connection.room.acquire()
                self.send(DATA, number, chunk)
        self.send(END, number)

    async def _pass_in(self, number: int, connection: _Connection, writer: asyncio.StreamWriter) -> None:
        """What can no longer be delivered is still taken, since an early answer may be on its way back."""
        while chunk := await connection.inbox.get():
            with suppress(OSError):
                if not writer.is_closing():
                    writer.write(chunk)
                    await writer.drain()
            self.send(TAKEN, number)
        with suppress(OSError):
            writer.write_eof()


def main() -> int:
    asyncio.run(_offer(sys.argv[1]))
    return 0


async def _offer(path: str) -> None:
    loop, frames = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(frames), sys.stdin)
    output, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
    relay = Relay(output.write)
    await asyncio.start_unix_server(relay.accept, path, backlog=1024)
    os.chmod(path, 0o666)
    relay.send(READY)
    await relay.serve(frames)
