"""Shares out a cluster that is full. Agents must not keep the gate from starting, since they all wait for it.

The gate is owed one Pod at work and one with its build cache. Its further Pods use only room that is spare.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from math import inf

from orchestrator.rules.workers import SHORT_JOBS
from orchestrator.sandbox.kubernetes.pods import Pod, Pods
from orchestrator.text import counted, duration

RETRY_SECONDS = 1
RESCUE_SECONDS = 120  # that an agent may take to leave, before a second is asked to
LEAST_WORKERS, AGENTS_PER_WORKER = 4, 4  # for the gate, while the cluster has room
_MADE_ROOM = "the gate or a review needed its room"


class CapacityManager:
    def __init__(self, pods: Pods, hold: float, say: Callable[[str], None]) -> None:
        self._pods, self._hold, self._say = pods, hold, say
        self._ceiling = 0
        self._pressed = self._evicted = self._claimed = self._full = -inf
        self._gate_room = 0  # in Pods, when the cluster was last full

    def agents(self) -> list[Pod]:
        """Oldest first."""
        return [pod for pod in self._pods.by_key.values() if pod.gives_way and not pod.going]

    def is_the_gate_at_work(self) -> bool:
        return any(not pod.is_cache for pod in self._gate_pods())

    @property
    def is_full(self) -> bool:
        """The supervisor may read neither quotas nor nodes, so it goes by the Pods that have lately found no room."""
        return time.monotonic() - self._full < self._hold

    def note_full(self, waiting: Pod) -> None:
        """While an agent goes without, none of the gate's room is spare."""
        room = 0 if waiting.gives_way else len(self._gate_pods())
        self._gate_room, self._full = min(room, self._gate_room) if self.is_full else room, time.monotonic()

    def gate_workers(self) -> int:
        """Beside them the gate has its build cache, and its short jobs."""
        if self.is_full:
            return max(1, self._gate_room - 1 - SHORT_JOBS)
        return max(LEAST_WORKERS, len(self.agents()) // AGENTS_PER_WORKER)

    async def reuse_the_gates_room(self) -> bool:
        """Removes its idle Pods but the oldest, from which the others were warmed. Returns whether there were any."""
        spent = [pod.identity.disk for pod in self._gate_pods() if pod.is_cache][1:]
        if spent:
            self._claimed = time.monotonic()
            await asyncio.gather(*map(self._pods.remove_disk, spent))
        return bool(spent)

    async def admit(self) -> None:
        """Returns when one more agent may ask for a Pod."""
        while time.monotonic() - max(self._pressed, self._claimed) < 3 * RETRY_SECONDS or (
            time.monotonic() - self._pressed < self._hold and len(self.agents()) >= self._ceiling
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

    def _gate_pods(self) -> list[Pod]:
        """Those that have a place, oldest first."""
        return [pod for pod in self._pods.by_key.values() if pod.is_gate and pod.status.is_scheduled and not pod.going]
