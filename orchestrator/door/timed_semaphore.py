"""Lets heavy work start a little at a time, so that a crowd cannot starve the supervisor of its core."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache


class TimedSemaphore:
    """A place is given up after `seconds` even if its work goes on, so a client that stops reading blocks nobody."""

    def __init__(self, places: int, seconds: float) -> None:
        self._places, self._seconds = asyncio.Semaphore(places), seconds

    @asynccontextmanager
    async def passed(self) -> AsyncIterator[None]:
        await self._places.acquire()
        release = cache(self._places.release)  # so that it happens once
        timer = asyncio.get_running_loop().call_later(self._seconds, release)
        try:
            yield
        finally:
            timer.cancel()
            release()
