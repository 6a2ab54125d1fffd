"""Watches the disks: the team pauses at a floor of free space, and a workspace that outgrows its limit is ended."""

import asyncio
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator.journal.events import DiskFreed, DiskLow
from orchestrator.sandbox.contract import SandboxError
from orchestrator.supervisor.plan import Run

INTERVAL = 0.5
SURVEY_SECONDS = 300
MARGIN = 1.1  # so that the team does not start and stop at the floor


async def watch_disks(run: Run) -> None:
    """Until cancelled. Adding up workspaces is slow, so it waits until enough space has gone, or enough time."""
    places = [run.plan.project.state, *run.plan.backend.storage()]
    marks, surveyed = dict.fromkeys(places, 0), time.monotonic()
    survey: asyncio.Task[None] | None = None
    try:
        while True:
            free = {place: shutil.disk_usage(place).free for place in places}
            _keep_floor(run, free)
            marks = {place: max(marks[place], free[place]) for place in places}
            has_shrunk = any(
                marks[place] - free[place] > min(run.config.sandbox.disk, marks[place]) / 4 for place in places
            )
            if (has_shrunk or time.monotonic() - surveyed > SURVEY_SECONDS) and (survey is None or survey.done()):
                marks, surveyed, survey = free, time.monotonic(), asyncio.create_task(_survey(run, min(free.values())))
            await asyncio.sleep(INTERVAL)
    finally:
        if survey:
            survey.cancel()


def _keep_floor(run: Run, free: dict[Path, int]) -> None:
    place, floor = min(free, key=free.__getitem__), run.config.sandbox.min_free
    if not run.state.disk_low and free[place] < floor:
        left = f"{free[place] / 2**30:.1f} GB is free at {place}, which is below `sandbox.min_free`"
        run.journal.record(DiskLow(f"{left}. Free some space, and the team goes on."))
    elif run.state.disk_low and free[place] >= MARGIN * floor:
        run.journal.record(DiskFreed())


def oversized(sizes: Mapping[str, int], free: int, limit: int) -> list[str]:
    """The limit may be more than the machine has. So one that outweighs both all others and what is left counts too."""
    total = sum(sizes.values())
    return [disk for disk, size in sizes.items() if size > min(limit, max(free, total - size))]


async def _survey(run: Run, free: int) -> None:
    with suppress(SandboxError):
        sizes = await run.plan.backend.disk_sizes()
        limit = run.config.sandbox.disk
        is_elsewhere = run.plan.backend.capacity().disk is None  # so the space that is left here says nothing
        run.oversized.update(oversized(sizes, limit if is_elsewhere else free, limit))
