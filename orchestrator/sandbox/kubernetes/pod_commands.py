"""Commands to `inside/pod_init.py`. It shares its Pod with an agent, so none of its answers is trusted."""

import asyncio
import json
from contextlib import closing, suppress
from dataclasses import replace
from typing import Literal, TypeVar

from pydantic import BaseModel

from orchestrator.concurrency import BackgroundTasks, alongside, at_most
from orchestrator.inside.door import keep_alive
from orchestrator.sandbox.contract import OUTPUT_KEPT, DiskLost, Exit, Purpose
from orchestrator.sandbox.kubernetes.listener import copy
from orchestrator.sandbox.kubernetes.pod_status import exit_of
from orchestrator.sandbox.kubernetes.pods import Pod, PodConnection
from orchestrator.text import duration

LONGEST_BACK_OFF = 300  # the kubelet's, before it starts a container again
NEWS_SECONDS = 5  # for the API server to say why a connection has closed
REMOVAL_SECONDS = 10

M = TypeVar("M", bound=BaseModel)


class Size(BaseModel):
    size: int


class PortProbe(BaseModel):
    is_open: bool


class _Ended(BaseModel):
    status: int
    output: str
    exhausted: Literal["memory", "processes"] | None


async def send_command(pod: Pod, patience: float, **words: object) -> PodConnection:
    """Returns once the Pod has taken it. A Pod that takes none in time is given up for lost."""
    patience += LONGEST_BACK_OFF if pod.status.restarts else 0
    waited = 0
    while waited < patience and not pod.status.gone:
        connection, pod.connection = pod.connection, None
        if connection is None:
            waited += 1  # in ticks, so that time for which the supervisor stood still does not count
            await at_most(1, pod.until(lambda: pod.connection or pod.status.gone))
            continue
        connection.writer.write(json.dumps(words).encode() + b"\n")
        async with alongside(_next_line(connection)) as (taken,):
            try:
                while waited < patience and not pod.status.gone and not (await asyncio.wait([taken], timeout=1))[0]:
                    waited += 1
                if taken.done() and taken.result():
                    return connection
            finally:
                if not (taken.done() and not taken.cancelled() and taken.result()):
                    connection.writer.close()
    pod.become(replace(pod.status, gone=f"it has not answered for {duration(patience)}"))
    raise DiskLost(f"the Pod {pod.identity.name} is lost: {pod.status.gone}.")


async def answer(connection: PodConnection, model: type[M], seconds: float | None) -> M | None:
    with closing(connection.writer), suppress(TimeoutError, ValueError):
        async with asyncio.timeout(seconds):
            return model.model_validate_json(await _next_line(connection))
    return None


async def _next_line(connection: PodConnection) -> bytes:
    with suppress(OSError, ValueError):
        return await connection.reader.readline()
    return b""


async def copy_disk(source: Pod, target: Pod, patience: float) -> bool:
    """Passes through the supervisor, unread. False if it did not arrive whole."""
    try:
        packed = await send_command(source, patience, do="pack")
    except DiskLost:
        return False
    with closing(packed.writer):
        unpacked = await send_command(target, patience, do="unpack")
        await copy(packed.reader, unpacked.writer, patience)
    return await answer(unpacked, Size, patience) is not None


class PodSandbox:
    """One sandbox. It lasts as long as its connection."""

    def __init__(self, pod: Pod, connection: PodConnection, frozen_after: float, purpose: Purpose) -> None:
        self._pod, self._connection, self._purpose, self._restarts = pod, connection, purpose, pod.status.restarts
        pod.is_cache = False
        # A lost node must show before the missing pulse does, which would be held against the agent.
        keep_alive(connection.writer.get_extra_info("socket"), frozen_after - 5)
        self._tasks = BackgroundTasks()
        self._ended = self._tasks.start(answer(connection, _Ended, None))

    async def wait(self) -> Exit:
        pod, is_rescue = self._pod, self._purpose is Purpose.RESCUE  # which is what a Pod's grace period is for
        async with alongside(pod.until(lambda: pod.status.gone if is_rescue else pod.going)) as (going,):
            await asyncio.wait([going, self._ended], return_when=asyncio.FIRST_COMPLETED)
        if self._ended.cancelled():
            return Exit(137, "it was removed")
        if self._ended.done() and (ended := self._ended.result()):
            return Exit(ended.status, ended.output[-OUTPUT_KEPT:], ended.exhausted)
        if self._connection.reader.exception() is None:
            await at_most(NEWS_SECONDS, pod.until(lambda: pod.going or pod.status.restarts > self._restarts))
        return exit_of(pod.status, has_restarted=pod.status.restarts > self._restarts)

    async def remove(self) -> None:
        """In a Pod that does not answer, processes may live on. Their tokens do not, and none starts beside them."""
        with suppress(OSError, RuntimeError):
            self._connection.writer.write_eof()
        await asyncio.wait([self._ended], timeout=0 if self._pod.status.gone else REMOVAL_SECONDS)
        await self._tasks.cancel()
        self._connection.writer.close()
        self._pod.is_cache = self._purpose is Purpose.CHECK
