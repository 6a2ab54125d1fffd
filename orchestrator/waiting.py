"""Waiting with a limit."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress


async def at_most(seconds: float | None, waiting: Awaitable[object]) -> None:
    """Not `asyncio.wait_for`, which in Python 3.11 swallows a cancellation that comes just as the wait is over."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await waiting
