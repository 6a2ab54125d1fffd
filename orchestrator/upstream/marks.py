"""Reads from git's history who marked each task in the list as done: swarm, or the user."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from orchestrator.config.task_list import parse_tasks
from orchestrator.errors import SetupError
from orchestrator.rules.marks import Mark, Wording, wording
from orchestrator.tasks import Task, task_key
from orchestrator.upstream.repository import Repository

MARK_SUBJECT = "Mark finished tasks as passing"  # in every release. Publishing, a rebase and a cherry-pick keep it
UNMARK_SUBJECT = "Mark reopened tasks as not passing"

Marked = Mapping[str, Wording]  # the marked tasks, by task_key


@dataclass(frozen=True)
class _Edit:
    """A commit that changed the list."""

    commit: str
    parents: Sequence[str]  # the edits before it
    is_swarms: bool


@dataclass(frozen=True)
class Version:
    """The list at one commit."""

    marks: Mapping[str, Mark | None] = field(default_factory=dict)  # by task_key. None for one of the user's
    had: frozenset[tuple[str, Wording]] = frozenset()  # all of swarm's marks that it or its ancestors have held


class MarkHistory:
    """A mark belongs to the commit that set it, whatever has been done to the task's text since."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._marked: dict[str, Marked | None] = {}  # by commit. None where the list cannot be read
        self._written: set[tuple[str, Wording]] = set()  # by swarm, in all the history that has been read

    def at(self, repository: Repository, commit: str) -> Version:
        edits = self._edits(repository, commit)
        if not (edits and (self._written or any(edit.is_swarms for edit in edits))):
            return Version()
        for edit in edits:
            if edit.commit not in self._marked:
                self._marked[edit.commit] = marked = self._read(repository, edit.commit)
                if edit.is_swarms and marked:
                    earlier = {key for parent in edit.parents for key in self._marked[parent] or ()}
                    self._written.update(pair for pair in marked.items() if pair[0] not in earlier)
        versions: dict[str, Version] = {}
        for edit in edits:
            parents = [versions[parent] for parent in edit.parents]
            if (marked := self._marked[edit.commit]) is None:  # so that mending it marks nothing anew
                versions[edit.commit] = parents[0] if parents else Version()
            else:
                versions[edit.commit] = self._after(parents, marked, edit.commit, edit.is_swarms)
        return versions[edits[-1].commit]

    def uncommitted(self, parents: Sequence[Version], tasks: Sequence[Task]) -> Version:
        return self._after(parents, _marked_among(tasks), "", is_swarms=False)

    def _after(self, parents: Sequence[Version], marked: Marked, commit: str, is_swarms: bool) -> Version:
        had = frozenset().union(*(parent.had for parent in parents))
        marks: dict[str, Mark | None] = {}
        new: set[tuple[str, Wording]] = set()
        for key, text in marked.items():
            if inherited := [parent.marks[key] for parent in parents if key in parent.marks]:
                marks[key] = inherited[0] if all(inherited) else None
            elif is_swarms or ((key, text) in self._written and (key, text) not in had):
                marks[key] = Mark(text, commit, is_copy=not is_swarms)
                new.add((key, text))
            else:
                marks[key] = None
        return Version(marks, had | new)

    def _edits(self, repository: Repository, commit: str) -> list[_Edit]:
        """Parents first."""
        options = ("--simplify-merges", "--topo-order", "--reverse", "--parents", "--format=%x00%s")
        log = repository.git("rev-list", *options, commit, "--", self._path)
        entries = re.findall(r"^commit (\w+)(.*)\n\0(.*)", log, re.M)
        return [_Edit(name, parents.split(), subject == MARK_SUBJECT) for name, parents, subject in entries]

    def _read(self, repository: Repository, commit: str) -> Marked | None:
        with suppress(SetupError):
            return _marked_among(parse_tasks(repository.read(commit, self._path) or b"[]", self._path))
        return None


def _marked_among(tasks: Sequence[Task]) -> Marked:
    return {task_key(task.id): wording(task) for task in tasks if task.marked_done}
