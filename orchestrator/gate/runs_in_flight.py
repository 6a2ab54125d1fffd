"""The runs that are under way, the shallowest first."""

import asyncio
from collections.abc import Callable, Iterator, Sequence

from orchestrator.concurrency import BackgroundTasks, now
from orchestrator.gate.stack_run import StackRun
from orchestrator.rules.verdicts import LandingRequest


class RunsInFlight:
    def __init__(self, on_end: Callable[[], None]) -> None:
        self._on_end = on_end
        self._tasks: dict[StackRun, asyncio.Task[None]] = {}
        self._background = BackgroundTasks()
        self.last_drop = 0.0  # when a run last left

    def __iter__(self) -> Iterator[StackRun]:
        return iter(list(self._tasks))

    def __len__(self) -> int:
        return len(self._tasks)

    def start(self, run: StackRun) -> None:
        self._tasks[run] = self._background.start(run.carry_out())
        self._tasks[run].add_done_callback(lambda _: self._on_end())

    def judge_again(self, run: StackRun) -> None:
        if run in self._tasks:
            self._tasks[run].cancel()
            run.rulings.clear()
            self.start(run)

    def has_ended(self, run: StackRun) -> bool:
        """If it ended in an error, that is raised."""
        return self._tasks[run].done() and self._tasks[run].result() is None

    def drop(self, is_worthless: Callable[[StackRun], object] = lambda run: True) -> None:
        for run in filter(is_worthless, self):
            self._tasks.pop(run).cancel()
            run.record.close()
            self.last_drop = now()

    def move_past(self, landed: Sequence[LandingRequest]) -> None:
        """Those that tested ahead on top of these pushes guessed right, and go on."""
        count = len(landed)
        self.drop(lambda run: len(run.stack.requests) <= count or run.stack.requests[:count] != list(landed))
        for run in self:
            run.drop_landed(landed)
            if run.report and not run.refused:  # the ratchet has grown
                self.judge_again(run)

    async def close(self) -> None:
        self.drop()
        await self._background.cancel()
