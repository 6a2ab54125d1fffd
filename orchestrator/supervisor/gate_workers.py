"""Says how many sandboxes the gate may test in at once. For `auto`, it samples the back end in the background."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable

from orchestrator.rules.ratchet import Timing
from orchestrator.rules.workers import Headroom, cores_used, steadied, worker_count
from orchestrator.sandbox.contract import SandboxError
from orchestrator.settings import Settings

SAMPLE_SECONDS = 2
SAMPLES_KEPT = 15
RUNS_KEPT = 3  # the hungriest counts, since a run that was starved of CPU looks like one that waits

_log = logging.getLogger(__name__)


class GateWorkers:
    def __init__(
        self, settings: Settings, sample: Callable[[], Awaitable[Headroom | None]], on_change: Callable[[], None]
    ) -> None:
        self._settings, self._sample, self._on_change = settings, sample, on_change
        self._samples: deque[Headroom] = deque(maxlen=SAMPLES_KEPT)
        self._timings = deque([Timing()], maxlen=RUNS_KEPT)
        self._count = 1

    def count(self, timing: Timing) -> int:
        """`timing` is what one run takes. It never waits."""
        if timing != self._timings[-1]:
            self._timings.append(timing)
            self._decide()
        wanted = self._settings.config.gate.workers
        return self._count if wanted == "auto" else wanted

    async def serve(self) -> None:
        """Until cancelled."""
        while True:
            if self._settings.config.gate.workers == "auto":
                await self.take_a_sample()
            await asyncio.sleep(SAMPLE_SECONDS)

    async def take_a_sample(self) -> None:
        try:
            headroom = await self._sample()
        except (SandboxError, OSError) as error:  # the count stays. Whoever starts a sandbox reports a broken engine
            _log.debug("the headroom cannot be measured: %s", error)
            return
        if headroom:
            self._samples.append(headroom)
            self._decide()

    def _decide(self) -> None:
        if not self._samples:
            return
        headroom, cores_each = steadied(self._samples), max(map(cores_used, self._timings))
        if (count := worker_count(headroom, cores_each, self._count)) != self._count:
            _log.debug("the gate gets %d workers, of %.2f cores each: %s", count, cores_each, headroom)
            self._count = count
            self._on_change()
