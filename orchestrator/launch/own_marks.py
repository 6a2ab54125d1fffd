"""Takes swarm's own marks out of a task list, be it the branch's or the one in the user's work tree."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.checkout import Checkout
from orchestrator.journal.state import State
from orchestrator.rules.marks import on_the_users_word
from orchestrator.tasks import Task
from orchestrator.upstream.marks import MarkHistory, Version
from orchestrator.upstream.repository import Repository


class OwnMarks:
    def __init__(self, checkout: Checkout, path: str) -> None:
        self._checkout, self._history = checkout, MarkHistory(path)
        self._heads: list[str] = []
        self._on_the_branch: tuple[object, Version] = (None, Version())

    def note_head(self) -> None:
        """Call it when the work tree's list is read. In the middle of a pull, that list has two parents."""
        names = ("HEAD", "MERGE_HEAD")
        found = (self._checkout.git.rev_parse("--quiet", "--verify", name, with_exceptions=False) for name in names)
        self._heads = list(filter(None, found))

    def taken_from(self, tasks: Sequence[Task], state: State, upstream: Repository, is_local: bool) -> tuple[Task, ...]:
        if not any(task.marked_done for task in tasks):
            return tuple(tasks)
        if self._on_the_branch[0] != (edits := (state.git.user_pushes, state.planning.plans)):
            self._on_the_branch = (edits, self._history.at(upstream, state.git.tip))
        version = self._on_the_branch[1]
        if is_local:
            users = Repository(Path(self._checkout.git.rev_parse("--absolute-git-dir")))
            version = self._history.uncommitted([self._history.at(users, head) for head in self._heads], tasks)
        return on_the_users_word(state, tasks, version.marks, lambda tip, commit: not upstream.outside(tip, [commit]))
