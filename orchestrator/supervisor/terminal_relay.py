"""Stands between `swarm take` and the shell in its sandbox, since the supervisor may not be the user's process."""

import asyncio
import base64
import time
from collections.abc import Mapping

from pydantic import Base64Bytes

from orchestrator.concurrency import at_most

PATIENCE = 30  # seconds without a word from `swarm take`, after which its terminal counts as closed
POLL_SECONDS = 1
MAX_UNREAD = 256 * 1024


class TerminalRelay:
    def __init__(self, request: Mapping[str, object]) -> None:
        self.opened, self._request = asyncio.Event(), request
        self._typed: asyncio.Queue[Mapping[str, object] | None] = asyncio.Queue(maxsize=16)
        self._unread, self._has_news, self._has_room = b"", asyncio.Event(), asyncio.Event()
        self._status: int | None = None
        self._heard = time.monotonic()

    @property
    def is_abandoned(self) -> bool:
        return self.opened.is_set() and self._status is None and time.monotonic() - self._heard > PATIENCE

    # The sandbox's side.

    async def open(self) -> Mapping[str, object]:
        self._heard = time.monotonic()
        self.opened.set()
        return self._request

    async def read(self) -> Mapping[str, object] | None:
        return await self._typed.get()

    async def write(self, data: Base64Bytes) -> None:
        while len(self._unread) > MAX_UNREAD:
            self._has_room.clear()
            await self._has_room.wait()
        self._unread += data
        self._has_news.set()

    async def close(self, status: int) -> None:
        self.hang_up(status)

    def hang_up(self, status: int = 1) -> None:
        self._status = status if self._status is None else self._status
        self._has_news.set()

    # The user's side.

    async def send(self, typed: Mapping[str, object] | None) -> None:
        await self._typed.put(typed)

    async def receive(self) -> dict[str, object]:
        await at_most(POLL_SECONDS, self._has_news.wait())
        data, self._unread, self._heard = self._unread, b"", time.monotonic()
        self._has_room.set()
        if self._status is None:
            self._has_news.clear()
        return {"data": base64.b64encode(data).decode(), "status": self._status}
