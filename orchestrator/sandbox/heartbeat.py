"""Notices a frozen sandbox among those that run no session: the gate's, and a rescue's."""

import asyncio

from orchestrator.concurrency import alongside
from orchestrator.sandbox.contract import Exit, Sandbox
from orchestrator.text import duration

TICK = 0.5


class Heartbeat:
    def __init__(self, frozen_after: float) -> None:
        self._frozen_after, self._silence = frozen_after, 0.0

    async def beat(self) -> None:
        self._silence = 0

    async def watch(self, sandbox: Sandbox) -> Exit:
        """Its exit or, if it freezes, one as if it had been killed. Counted in ticks, so the host's sleep is not."""
        async with alongside(sandbox.wait()) as (exit,):
            while not (await asyncio.wait([exit], timeout=TICK))[0]:
                self._silence += TICK
                if self._silence > self._frozen_after:
                    return Exit(137, f"it gave no sign of life for {duration(self._silence)}")
            return exit.result()
