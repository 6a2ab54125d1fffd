"""Watches the disks: the team waits at a floor of free space, and a workspace that outgrows its limit is ended."""

import asyncio
import logging
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from orchestrator.concurrency import task_group
from orchestrator.journal.events import DiskFreed, DiskLow
from orchestrator.journal.store import Journal
from orchestrator.sandbox.contract import ManagedBackend, SandboxError
from orchestrator.settings import Settings

INTERVAL = 0.5
SURVEY_SECONDS = 300
MARGIN = 1.1  # so that the team does not start and stop at the floor

_log = logging.getLogger(__name__)


class DiskMonitor:
    """It adds the disks that are past their limit to `too_large`."""

    def __init__(
        self, settings: Settings, journal: Journal, backend: ManagedBackend, state_folder: Path, too_large: set[str]
    ) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._backend, self._state_folder, self._too_large = backend, state_folder, too_large

    async def serve(self) -> None:
        """Until cancelled. Adding up workspaces is slow, so it waits until enough space has gone, or enough time."""
        places = [self._state_folder, *self._backend.storage()]
        marks, surveyed = dict.fromkeys(places, 0), time.monotonic()
        survey: asyncio.Task[None] | None = None
        async with task_group() as group:
            while True:
                free, limit = (
                    {place: shutil.disk_usage(place).free for place in places},
                    self._settings.config.sandbox.disk,
                )
                self._keep_floor(free)
                marks = {place: max(marks[place], free[place]) for place in places}
                has_shrunk = any(marks[place] - free[place] > min(limit, marks[place]) / 4 for place in places)
                if (has_shrunk or time.monotonic() - surveyed > SURVEY_SECONDS) and (survey is None or survey.done()):
                    marks, surveyed, survey = (
                        free,
                        time.monotonic(),
                        group.create_task(self._survey(min(free.values()))),
                    )
                await asyncio.sleep(INTERVAL)

    def _keep_floor(self, free: dict[Path, int]) -> None:
        place, floor = min(free, key=free.__getitem__), self._settings.config.sandbox.min_free
        if not self._state.team.disk_low and free[place] < floor:
            left = f"{free[place] / 2**30:.1f} GB is free at {place}, which is below `sandbox.min_free`"
            self._journal.record(DiskLow(f"{left}. Free some space, and the team goes on."))
        elif self._state.team.disk_low and free[place] >= MARGIN * floor:
            self._journal.record(DiskFreed())

    async def _survey(self, free: int) -> None:
        try:
            sizes, limit = await self._backend.disk_sizes(), self._settings.config.sandbox.disk
            is_elsewhere = self._backend.capacity().disk is None  # so the space that is left here says nothing
            self._too_large.update(oversized(sizes, limit if is_elsewhere else free, limit))
        except Exception as error:  # the next one may work
            is_usual = isinstance(error, SandboxError | OSError)
            _log.log(logging.DEBUG if is_usual else logging.ERROR, "The disks could not be measured.", exc_info=True)


def oversized(sizes: Mapping[str, int], free: int, limit: int) -> list[str]:
    """The limit may be more than the machine has. So one that outweighs both all others and what is left counts too."""
    total = sum(sizes.values())
    return [disk for disk, size in sizes.items() if size > min(limit, max(free, total - size))]
