"""A light agent's side of the door: calls, the log, and git's smart HTTP, each on a connection of its own."""

import asyncio
import errno
import json
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from typing import Any

from orchestrator.upstream.packets import FLUSH, packet

_END_OF_ARGUMENTS = b"0001"
_VERSION_2 = "Git-Protocol: version=2"


class Refused(Exception):
    pass


@dataclass(frozen=True)
class Client:
    """Written on plain streams, since an HTTP library would cost as much as the server that is being measured."""

    path: str
    token: str

    async def call(self, name: str, /, **arguments: object) -> Any:
        return json.loads(await self.ask(f"POST /call/{name}", json.dumps(arguments).encode()))

    async def ask(self, request: str, body: bytes = b"", *headers: str) -> bytes:
        reader, writer = await self._open(request, f"Content-Length: {len(body)}", *headers)
        with closing(writer):
            writer.write(body)
            return await _answer(reader)

    @asynccontextmanager
    async def log(self) -> AsyncIterator[asyncio.StreamWriter]:
        """Write to it with `chunk`."""
        reader, writer = await self._open("POST /output", "Transfer-Encoding: chunked")
        with closing(writer):
            yield writer
            writer.write(chunk(b""))
            await _answer(reader)

    async def fetch(self, want: str, have: str | None) -> int:
        """The size of the pack, which is thrown away."""
        await self.ask("GET /git/info/refs?service=git-upload-pack", b"", _VERSION_2)
        lines = ["thin-pack", "no-progress", "ofs-delta", f"want {want}", *([f"have {have}"] if have else []), "done"]
        body = packet("command=fetch") + _END_OF_ARGUMENTS + b"".join(map(packet, lines)) + FLUSH
        answer = await self.ask("POST /git/git-upload-pack", body, _VERSION_2)
        if b"packfile\n" not in answer[:100]:
            raise Refused(f"no pack came: {answer[:200]!r}")
        return len(answer)

    async def push(self, commit: str, pack: bytes, option: str) -> bool:
        """Whether it has landed, or is still queued."""
        await self.ask("GET /git/info/refs?service=git-receive-pack")
        command = packet(f"{'0' * 40} {commit} refs/for/main\0report-status side-band-64k push-options")
        report = await self.ask("POST /git/git-receive-pack", command + FLUSH + packet(option) + FLUSH + pack)
        if b"ng refs/for/main queued" in report:
            return False
        if b"ok refs/for/main" not in report:
            raise Refused(report.decode(errors="replace"))
        return True

    async def _open(self, request: str, *headers: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        connection = socket.socket(socket.AF_UNIX)
        connection.setblocking(False)
        while (error := connection.connect_ex(self.path)) == errno.EAGAIN:  # a sandbox would wait for the backlog too
            await asyncio.sleep(0.1)
        if error:
            connection.close()
            raise Refused(os.strerror(error))
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        head = [f"{request} HTTP/1.1", "Host: door", "Connection: close", f"Authorization: Bearer {self.token}"]
        writer.write("\r\n".join([*head, *headers, "", ""]).encode())
        return reader, writer


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


async def _answer(reader: asyncio.StreamReader) -> bytes:
    head, _, body = (await reader.read()).partition(b"\r\n\r\n")
    if not head.startswith(b"HTTP/1.1 200"):
        raise Refused(body.decode(errors="replace") or "the door has closed")
    return body
