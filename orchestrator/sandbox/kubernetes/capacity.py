"""Shares out a cluster that is full. Agents must not keep the gate from starting, since they all wait for it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from math import inf

from orchestrator.sandbox.kubernetes.pods import Pod, Pods
from orchestrator.text import counted, duration

RETRY_SECONDS = 1
RESCUE_SECONDS = 120  # that an agent may take to leave, before a second is asked to
_MADE_ROOM = "the gate or a review needed its room"


class CapacityManager:
    def __init__(self, pods: Pods, hold: float, say: Callable[[str], None]) -> None:
        self._pods, self._hold, self._say = pods, hold, say
        self._ceiling = 0
        self._pressed = self._evicted = -inf

    def agents(self) -> list[Pod]:
        """Oldest first."""
        return [pod for pod in self._pods.by_key.values() if pod.gives_way and not pod.going]

    async def admit(self) -> None:
        """Returns when one more agent may ask for a Pod."""
        while (since := time.monotonic() - self._pressed) < 3 * RETRY_SECONDS or (
            since < self._hold and len(self.agents()) >= self._ceiling
        ):
            await asyncio.sleep(RETRY_SECONDS)

    async def make(self, patience: float) -> None:
        """Called for as long as a check has no room. The newest agent goes, and another each time patience runs out."""
        self._pressed = time.monotonic()
        leavers = [pod for pod in self.agents() if not pod.status.is_scheduled]
        placed = [pod for pod in self.agents() if pod.status.is_scheduled]
        if any(pod.status.leaving == _MADE_ROOM for pod in self._pods.by_key.values()):
            patience = max(patience, RESCUE_SECONDS)
        if self._pressed - self._evicted > patience:
            self._evicted = self._pressed
            if len(placed) > 1 or (not await self.drop_caches() and placed):
                leavers.append(placed.pop())
                size, time_left = counted(max(1, len(placed)), "agent"), duration(self._hold)
                self._say(f"Note: an agent makes room for the gate. The team stays at {size} for {time_left}.")
        self._ceiling = max(1, len(placed))
        for pod in leavers:
            pod.become(replace(pod.status, leaving=_MADE_ROOM))

    async def drop_caches(self) -> bool:
        """A warm build is worth more than one agent of many, and less than the last. Returns whether there was any."""
        disks = [pod.identity.disk for pod in self._pods.by_key.values() if pod.is_cache]
        await asyncio.gather(*map(self._pods.remove_disk, disks))
        return bool(disks)
