"""Waiting with a limit."""

import asyncio
from collections.abc import Awaitable, Coroutine
from contextlib import suppress


async def at_most(seconds: float | None, waiting: Awaitable[object]) -> None:
    """Not `asyncio.wait_for`, which in Python 3.11 swallows a cancellation that comes just as the wait is over."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await waiting


async def unless(event: asyncio.Event, waiting: Coroutine[None, None, None]) -> None:
    """Gives the wait up once the event is set."""
    work, alarm = asyncio.create_task(waiting), asyncio.create_task(event.wait())
    try:
        await asyncio.wait([work, alarm], return_when=asyncio.FIRST_COMPLETED)
    finally:
        work.cancel()
        alarm.cancel()
        await asyncio.wait([work])
    if not work.cancelled():
        work.result()
