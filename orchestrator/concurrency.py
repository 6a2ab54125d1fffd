"""Structured concurrency: every task has an owner, which hears of its failure and ends it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")

_log = logging.getLogger(__name__)


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """An `asyncio.TaskGroup` that raises its first error as it is, so that callers can catch it by type."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
        return
    except BaseExceptionGroup as failures:
        first, *others = failures.exceptions
    for error in others:
        _log.debug("a further task failed", exc_info=error)
    raise first


@asynccontextmanager
async def alongside(*jobs: Coroutine[Any, Any, T]) -> AsyncIterator[list[asyncio.Task[T]]]:
    """Runs the jobs during the block. Those that are not done by its end are cancelled, and waited for."""
    async with task_group() as group:
        tasks = [group.create_task(job) for job in jobs]
        try:
            yield tasks
        finally:
            for task in tasks:
                task.cancel()


class BackgroundTasks:
    """Owns tasks that outlive the call that starts them, which a task group cannot do."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, job: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """An error goes to whoever awaits the task. If nobody does, asyncio logs it."""
        self._running.add(task := asyncio.create_task(job))
        task.add_done_callback(self._running.discard)
        return task

    async def join(self) -> None:
        """Returns when all have ended, and those that they started too."""
        while self._running:
            await asyncio.wait(self._running)

    async def cancel(self) -> None:
        """Returns when all have ended."""
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)


class Limiter:
    """A semaphore whose size may change."""

    def __init__(self, size: Callable[[], int]) -> None:
        self._size, self._taken, self._freed = size, 0, asyncio.Event()

    async def __aenter__(self) -> None:
        while self._taken >= self._size():
            self._freed.clear()
            await self._freed.wait()
        self._taken += 1

    async def __aexit__(self, *_: object) -> None:
        self._taken -= 1
        self._freed.set()


async def at_most(seconds: float | None, waiting: Awaitable[object]) -> None:
    """Not `asyncio.wait_for`, which in Python 3.11 swallows a cancellation that comes just as the wait is over."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await waiting


async def unless(event: asyncio.Event, waiting: Coroutine[None, None, None]) -> None:
    """Gives the wait up once the event is set."""
    await until_either(waiting, event.wait())


async def until_either(job: Coroutine[Any, Any, T], waiting: Coroutine[Any, Any, Any]) -> T | None:
    """The job's result, or None if the wait ends first, which cancels the job."""
    async with alongside(job, waiting) as tasks:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    return None if tasks[0].cancelled() else tasks[0].result()


def now() -> float:
    """By the clock that timeouts follow."""
    return asyncio.get_running_loop().time()
