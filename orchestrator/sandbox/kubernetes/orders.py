"""The supervisor's side of `swarm-warden`. A warden shares its Pod with an agent, so no answer of its is trusted."""

import asyncio
import json
from contextlib import closing, suppress
from dataclasses import replace
from typing import Literal, TypeVar

from pydantic import BaseModel

from orchestrator.inside.door import keep_alive
from orchestrator.sandbox.contract import OUTPUT_KEPT, DiskLost, Exit, Purpose
from orchestrator.sandbox.kubernetes.listener import copy
from orchestrator.sandbox.kubernetes.pods import Line, Pod
from orchestrator.sandbox.kubernetes.standing import exit_of
from orchestrator.text import duration
from orchestrator.waiting import at_most

LONGEST_BACK_OFF = 300  # the kubelet's, before it starts a container again
NEWS_SECONDS = 5  # for the API server to say why a connection has closed
REMOVAL_SECONDS = 10

M = TypeVar("M", bound=BaseModel)


class Size(BaseModel):
    size: int


class Knock(BaseModel):
    is_open: bool


class _Ended(BaseModel):
    status: int
    output: str
    exhausted: Literal["memory", "processes"] | None


async def order(pod: Pod, patience: float, **words: object) -> Line:
    """Returns once the warden has taken it. A Pod that takes none in time is given up for lost."""
    patience += LONGEST_BACK_OFF if pod.standing.restarts else 0
    waited = 0
    while waited < patience and not pod.standing.gone:
        line, pod.line = pod.line, None
        if line is None:
            waited += 1  # in ticks, so that time for which the supervisor stood still does not count
            await at_most(1, pod.until(lambda: pod.line or pod.standing.gone))
            continue
        line.writer.write(json.dumps(words).encode() + b"\n")
        taken = asyncio.create_task(_next_line(line))
        try:
            while waited < patience and not pod.standing.gone and not (await asyncio.wait([taken], timeout=1))[0]:
                waited += 1
            if taken.done() and taken.result():
                return line
        finally:
            if not (taken.done() and taken.result()):
                taken.cancel()
                line.writer.close()
    pod.become(replace(pod.standing, gone=f"it has not answered for {duration(patience)}"))
    raise DiskLost(f"the Pod {pod.identity.name} is lost: {pod.standing.gone}.")


async def answer(line: Line, model: type[M], seconds: float | None) -> M | None:
    with closing(line.writer), suppress(TimeoutError, ValueError):
        async with asyncio.timeout(seconds):
            return model.model_validate_json(await _next_line(line))
    return None


async def _next_line(line: Line) -> bytes:
    with suppress(OSError, ValueError):
        return await line.reader.readline()
    return b""


async def copy_disk(source: Pod, target: Pod, patience: float) -> bool:
    """Passes through the supervisor, unread. False if it did not arrive whole."""
    try:
        packed = await order(source, patience, do="pack")
    except DiskLost:
        return False
    with closing(packed.writer):
        unpacked = await order(target, patience, do="unpack")
        await copy(packed.reader, unpacked.writer, patience)
    return await answer(unpacked, Size, patience) is not None


class Run:
    """One sandbox. It lasts as long as its connection."""

    def __init__(self, pod: Pod, line: Line, frozen_after: float, purpose: Purpose) -> None:
        self._pod, self._line, self._purpose, self._restarts = pod, line, purpose, pod.standing.restarts
        pod.is_cache = False
        # A lost node must show before the missing pulse does, which would be held against the agent.
        keep_alive(line.writer.get_extra_info("socket"), frozen_after - 5)
        self._ended = asyncio.create_task(answer(line, _Ended, None))

    async def wait(self) -> Exit:
        pod, is_rescue = self._pod, self._purpose is Purpose.RESCUE  # which is what a Pod's grace period is for
        going = asyncio.create_task(pod.until(lambda: pod.standing.gone if is_rescue else pod.going))
        try:
            await asyncio.wait([going, self._ended], return_when=asyncio.FIRST_COMPLETED)
        finally:
            going.cancel()
        if self._ended.cancelled():
            return Exit(137, "it was removed")
        if self._ended.done() and (ended := self._ended.result()):
            return Exit(ended.status, ended.output[-OUTPUT_KEPT:], ended.exhausted)
        if self._line.reader.exception() is None:
            await at_most(NEWS_SECONDS, pod.until(lambda: pod.going or pod.standing.restarts > self._restarts))
        return exit_of(pod.standing, has_restarted=pod.standing.restarts > self._restarts)

    async def remove(self) -> None:
        """In a Pod that does not answer, processes may live on. Their tokens do not, and none starts beside them."""
        with suppress(OSError, RuntimeError):
            self._line.writer.write_eof()
        await asyncio.wait([self._ended], timeout=0 if self._pod.standing.gone else REMOVAL_SECONDS)
        self._ended.cancel()
        self._line.writer.close()
        self._pod.is_cache = self._purpose is Purpose.CHECK
