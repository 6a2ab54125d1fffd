"""Tasks that come from a plug-in, such as a tracker's, beside those in the task list."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, cast

from orchestrator.config.schema import TaskSourceSettings
from orchestrator.config.task_list import link_tasks, unlinked_tasks
from orchestrator.daemon_thread import DaemonThread
from orchestrator.errors import SetupError
from orchestrator.plugins import TASK_SOURCES
from orchestrator.tasks import Task, task_key
from orchestrator.text import duration, one_line


class TaskSource(Protocol):
    def tasks(self) -> Iterable[Mapping[str, Any]]:
        """All of them, each like an entry of the task list. It is called in a thread of its own, and may block."""


@dataclass(frozen=True)
class TaskSourceContext:
    """What a task source's factory is given."""

    repository: Path  # the root of the user's work tree
    options: Mapping[str, Any]  # `task_source.options`


class PolledTasks:
    """The first answer is waited for. After that a slow or failing source holds nothing up."""

    def __init__(self, settings: TaskSourceSettings, repository: Path) -> None:
        self.name, self.settings, self._repository = f"the task source {settings.name}", settings, repository
        self._thread = DaemonThread("task-source")
        if not wait([first := self._thread.submit(self._ask)], settings.timeout).done:
            raise SetupError(self._too_slow)
        self.latest = first.result()  # not yet linked, since they may depend on those of the task list
        self.problem: str | None = None
        self._asking: Future[tuple[Task, ...]] | None = None
        self._since = time.monotonic()  # the last question or answer

    def poll(self) -> bool:
        """Whether there is news. After a `problem`, the `latest` good answer stays."""
        before, now = (self.latest, self.problem), time.monotonic()
        if self._asking is None:
            if now - self._since >= self.settings.every:
                self._asking, self._since = self._thread.submit(self._ask), now
        elif self._asking.done():
            asked, self._asking, self._since = self._asking, None, now
            try:
                self.latest, self.problem = asked.result(), None
            except SetupError as error:
                self.problem = str(error)
        elif now - self._since > self.settings.timeout:
            self.problem = self._too_slow
        return before != (self.latest, self.problem)

    @property
    def _too_slow(self) -> str:
        limit = duration(self.settings.timeout)
        return f"{self.name} has not answered in {limit}. Check what it waits for, or raise `task_source.timeout`."

    @cached_property
    def _source(self) -> TaskSource:
        """Made in the thread too, since a factory can also hang."""
        context = TaskSourceContext(self._repository, self.settings.options)
        return cast(TaskSource, TASK_SOURCES.create(self.settings.name, context))

    def _ask(self) -> tuple[Task, ...]:
        source = self._source
        try:
            entries = json.dumps([dict(entry) for entry in source.tasks()])
        except (Exception, SystemExit) as error:  # whatever the plug-in raises
            raise SetupError(f"{self.name} failed: {one_line(repr(error), 400)}") from error
        return unlinked_tasks(entries.encode(), self.name)


def joined(listed: Sequence[Task], file: str, source: PolledTasks | None) -> tuple[Task, ...]:
    """The unlinked tasks of the list in `file`, and the source's. Those of either may depend on those of the other."""
    if source is None:
        return link_tasks(listed, file)
    if both := {task_key(task.id) for task in listed} & {task_key(task.id) for task in source.latest}:
        raise SetupError(f"{file} and the task source both have a task `{min(both)}`. Rename one.")
    return link_tasks((*listed, *source.latest), f"{file} with {source.name}")
