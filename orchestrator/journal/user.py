"""What the user has said of single tasks, and which job this is."""

from dataclasses import dataclass, field

from orchestrator.journal import events as ev
from orchestrator.tasks import Task


@dataclass
class UserDecisions:
    job: ev.JobStarted = field(default_factory=lambda: ev.JobStarted(1))
    given: dict[str, Task] = field(default_factory=dict)
    issues: dict[str, int] = field(default_factory=dict)  # by task
    dropped: dict[str, tuple[Task, ev.TaskDropped]] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)  # until their session starts

    @property
    def tests_set_aside(self) -> tuple[str, ...]:
        return tuple(test for _, drop in self.dropped.values() for test in drop.tests)

    def has_reverted(self, task: str) -> bool:
        return task in self.dropped and self.dropped[task][1].is_reverted
