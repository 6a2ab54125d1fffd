"""Lets heavy work start a little at a time, so that a crowd cannot starve the supervisor of its core."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Turnstile:
    """A place is given up after `seconds` even if its work goes on, so a client that stops reading blocks nobody."""

    def __init__(self, places: int, seconds: float) -> None:
        self._places, self._seconds = asyncio.Semaphore(places), seconds

    @asynccontextmanager
    async def passed(self) -> AsyncIterator[None]:
        await self._places.acquire()
        place = asyncio.create_task(asyncio.sleep(self._seconds))
        place.add_done_callback(lambda _: self._places.release())
        try:
            yield
        finally:
            place.cancel()
