"""Tells swarm's marks from the user's in a task list, be it the branch's or the one in the user's work tree."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.checkout import Checkout
from orchestrator.journal.state import State
from orchestrator.rules.marks import attributed
from orchestrator.tasks import Task
from orchestrator.upstream.marks import MarkHistory
from orchestrator.upstream.repository import Repository


class OwnMarks:
    def __init__(self, checkout: Checkout, path: str) -> None:
        self._checkout, self._history = checkout, MarkHistory(path)
        self._heads: list[str] = []

    def note_head(self) -> None:
        """Call it when the work tree's list is read. In the middle of a pull, that list has two parents."""
        names = ("HEAD", "MERGE_HEAD")
        found = (self._checkout.git.rev_parse("--quiet", "--verify", name, with_exceptions=False) for name in names)
        self._heads = list(filter(None, found))

    def attribute(self, tasks: Sequence[Task], state: State, upstream: Repository, is_local: bool) -> tuple[Task, ...]:
        if not any(task.marked_done for task in tasks):
            return tuple(tasks)
        version = self._history.at(upstream, state.git.tip)  # first, so that a copy of its marks is recognised
        if is_local:
            users = Repository(Path(self._checkout.git.rev_parse("--absolute-git-dir")))
            version = self._history.uncommitted([self._history.at(users, head) for head in self._heads], tasks)
        return attributed(state, tasks, version.marks, lambda tip, commit: not upstream.outside(tip, [commit]))
