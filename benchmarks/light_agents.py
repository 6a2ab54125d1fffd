"""Scripted agents as coroutines. Each sends the door what `agent-loop.sh`, `task done` and an agent CLI would."""

import asyncio
import json
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import light_model
from light_commits import commits_for
from light_door import Client, Refused, chunk

from orchestrator.inside.enter import HEARTBEAT_SECONDS

TASK_SECONDS = 17 * 60  # on average
TURN_SECONDS = 15  # a model's reply, and then a tool call
REPLY_SECONDS = 5

_TURNS_OUTPUT = chunk(b"a line that a tool printed, of about this length\n" * 40)


@dataclass(frozen=True)
class Pace:
    factor: float  # by which tasks, turns and the suite are shorter than real ones
    calls_model: bool = False
    is_warm_up: bool = False  # no turn reaches the door, and the suite does not sleep


@dataclass
class Tally:
    turns: int = 0
    tasks: int = 0
    seconds: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # by what took them
    fetched: list[int] = field(default_factory=list)  # bytes
    lost: list[str] = field(default_factory=list)  # why, for each agent that failed or was removed


@dataclass
class Crowd:
    upstream: Path
    pace: Pace
    tally: Tally = field(default_factory=Tally)
    at_work: int = 0  # the others are claiming, fetching or at the gate
    may_work: asyncio.Event = field(default_factory=asyncio.Event)
    chance: random.Random = field(default_factory=lambda: random.Random(0))

    async def admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """One sandbox, which lives as long as this connection from the back end."""
        with closing(writer):
            agent, path, token = json.loads(await reader.readline())
            door = Client(path, token)
            try:
                async with asyncio.TaskGroup() as parts:
                    parts.create_task(self._heartbeat(door))
                    parts.create_task(self._loop(agent, door))
                    await reader.read()
                    raise Refused("the supervisor removed it")
            except* (Refused, OSError) as errors:
                self.tally.lost.append(f"{agent}: {errors.exceptions[0]}")

    async def _heartbeat(self, door: Client) -> None:
        await asyncio.sleep(self.chance.uniform(0, HEARTBEAT_SECONDS))
        while True:
            with self._timed("pulse"):
                await door.call("pulse", limit_hit=None)
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _loop(self, agent: str, door: Client) -> None:
        previous = None
        while True:
            with self._timed("claim"):
                brief = await door.call("next", door="http://door")
            with self._timed("fetch"):
                size = await door.fetch(brief["commit"], previous)
            self.tally.fetched.append(size)
            session, previous = Client(door.path, brief["token"]), brief["commit"]
            async with session.log() as log:
                await self._work(session, log)
                head = await self._finish(agent, session, brief["commit"])
            await session.call("exited", status=0, limit_hit=None)
            await door.call("unlanded", commits=[head])
            await door.call("saved")

    async def _work(self, session: Client, log: asyncio.StreamWriter) -> None:
        """Any turn is as likely to be the last, so a change of pace takes hold at once and agents do not bunch."""
        self.at_work += 1
        try:
            await self.may_work.wait()
            await session.call("edited")
            while True:
                await self._turn(session, log, self.pace)
                if self.chance.random() < TURN_SECONDS / TASK_SECONDS:
                    return
        finally:
            self.at_work -= 1

    async def _turn(self, session: Client, log: asyncio.StreamWriter, pace: Pace) -> None:
        await asyncio.sleep(self.chance.uniform(0, 2 * (TURN_SECONDS - REPLY_SECONDS)) / pace.factor)
        if pace.calls_model:
            with self._timed("model", less=REPLY_SECONDS / pace.factor):
                await session.ask("POST /model/v1/messages", light_model.REQUEST)
        else:
            await asyncio.sleep(REPLY_SECONDS / pace.factor)
        if not pace.is_warm_up:
            log.write(_TURNS_OUTPUT)
            await session.call("news")
        self.tally.turns += 1

    async def _finish(self, agent: str, session: Client, base: str) -> str:
        held = await session.call("held", task=None)
        head, pack = await asyncio.to_thread(commits_for, self.upstream, agent, base, held["task"], held["lock"])
        with self._timed("gate"):
            while not await session.push(head, pack, f"done={held['task']}"):
                pass
        self.tally.tasks += 1
        return head

    @contextmanager
    def _timed(self, what: str, less: float = 0) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.tally.seconds[what].append(time.monotonic() - began - less)
