"""Tasks that come from a plug-in, such as a tracker's, beside those in the task list."""

import json
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from orchestrator.config.schema import TaskSourceSettings
from orchestrator.config.task_list import parse_tasks
from orchestrator.errors import SetupError
from orchestrator.plugins import TASK_SOURCES
from orchestrator.tasks import Task
from orchestrator.text import one_line


class TaskSource(Protocol):
    def tasks(self) -> Iterable[Mapping[str, Any]]:
        """All of them, each like an entry of the task list. It is called in a thread of its own, and may block."""


class PolledTasks:
    """The first answer is waited for. After that a slow or failing source holds nothing up."""

    def __init__(self, settings: TaskSourceSettings) -> None:
        self.name = f"the task source {settings.name}"
        self._source: TaskSource = TASK_SOURCES.load(settings.name)(settings.options)
        self._every, self._thread = settings.every, ThreadPoolExecutor(1, "task-source")
        self._asking: Future[tuple[Task, ...]] | None = None
        self.latest, self._answered = self._thread.submit(self._ask).result(), time.monotonic()
        self.problem: str | None = None

    def poll(self) -> bool:
        """Whether there is a new answer. After a `problem`, the `latest` good one stays."""
        if self._asking is None and time.monotonic() - self._answered >= self._every:
            self._asking = self._thread.submit(self._ask)
        if self._asking is None or not self._asking.done():
            return False
        before, asked, self._asking, self._answered = (self.latest, self.problem), self._asking, None, time.monotonic()
        try:
            self.latest, self.problem = asked.result(), None
        except SetupError as error:
            self.problem = str(error)
        return before != (self.latest, self.problem)

    def _ask(self) -> tuple[Task, ...]:
        try:
            entries = json.dumps([dict(entry) for entry in self._source.tasks()])
        except Exception as error:  # whatever the plug-in raises
            raise SetupError(f"{self.name} failed: {one_line(repr(error), 400)}") from None
        return parse_tasks(entries.encode(), self.name)
