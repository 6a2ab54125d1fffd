"""The trials that are under way, the shallowest first."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence

from orchestrator.concurrency import BackgroundTasks
from orchestrator.gate.trial import Trial
from orchestrator.rules.verdicts import LandingRequest


class Flight:
    def __init__(self, on_end: Callable[[], None]) -> None:
        self._on_end = on_end
        self._tasks: dict[Trial, asyncio.Task[None]] = {}
        self._background = BackgroundTasks()
        self.last_drop = 0.0  # by the monotonic clock

    def __iter__(self) -> Iterator[Trial]:
        return iter(list(self._tasks))

    def __len__(self) -> int:
        return len(self._tasks)

    def start(self, trial: Trial) -> None:
        self._tasks[trial] = self._background.start(trial.run())
        self._tasks[trial].add_done_callback(lambda _: self._on_end())

    def judge_again(self, trial: Trial) -> None:
        if trial in self._tasks:
            self._tasks[trial].cancel()
            trial.rulings.clear()
            self.start(trial)

    def has_ended(self, trial: Trial) -> bool:
        """If it ended in an error, that is raised."""
        return self._tasks[trial].done() and self._tasks[trial].result() is None

    def drop(self, is_worthless: Callable[[Trial], object] = lambda trial: True) -> None:
        for trial in filter(is_worthless, self):
            self._tasks.pop(trial).cancel()
            trial.record.close()
            self.last_drop = time.monotonic()

    def move_past(self, landed: Sequence[LandingRequest]) -> None:
        """Those that tested ahead on top of these pushes guessed right, and go on."""
        count = len(landed)
        self.drop(lambda trial: len(trial.stack.requests) <= count or trial.stack.requests[:count] != list(landed))
        for trial in self:
            trial.drop_landed(landed)
            if trial.report and not trial.refused:  # the ratchet has grown
                self.judge_again(trial)

    async def close(self) -> None:
        self.drop()
        await self._background.cancel()
