"""Reads from git's history who marked each task in the list as done: swarm, or the user."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from orchestrator.config.schema import Config
from orchestrator.config.task_list import mark_done, unlinked_tasks
from orchestrator.errors import SetupError
from orchestrator.journal.state import State
from orchestrator.rules.marks import Mark, Wording, to_write, wording
from orchestrator.tasks import Task, task_key
from orchestrator.upstream.repository import Repository

MARK_SUBJECT = "Mark finished tasks as passing"  # in every release. Publishing, a rebase and a cherry-pick keep it
UNMARK_SUBJECT = "Take the marks off edited or reopened tasks"


@dataclass(frozen=True)
class _Listing:
    wordings: Mapping[str, Wording] = field(default_factory=dict)  # by task_key
    marked: frozenset[str] = frozenset()

    @classmethod
    def of(cls, tasks: Sequence[Task]) -> "_Listing":
        marked = frozenset(task_key(task.id) for task in tasks if task.marked_done)
        return cls({task_key(task.id): wording(task) for task in tasks}, marked)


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
    wordings: Mapping[str, Wording] = field(default_factory=dict)  # of every task


class MarkHistory:
    """A mark belongs to the commit that set it, whatever has been done to the task's text or id since."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._listings: dict[str, _Listing | None] = {}  # by commit. None where the list cannot be read
        self._written: set[tuple[str, Wording]] = set()  # by swarm, in all the history that has been read

    def at(self, repository: Repository, commit: str) -> Version:
        edits = self._edits(repository, commit)
        if not (edits and (self._written or any(edit.is_swarms for edit in edits))):
            return Version()
        for edit in edits:
            if edit.commit not in self._listings:
                self._listings[edit.commit] = listing = self._read(repository, edit.commit)
                if edit.is_swarms and listing:
                    earlier = ((self._listings[parent] or _Listing()).marked for parent in edit.parents)
                    self._written.update((key, listing.wordings[key]) for key in listing.marked.difference(*earlier))
        versions: dict[str, Version] = {}
        for edit in edits:
            parents = [versions[parent] for parent in edit.parents]
            if (listing := self._listings[edit.commit]) is None:  # so that mending it marks nothing anew
                versions[edit.commit] = parents[0] if parents else Version()
            else:
                versions[edit.commit] = self._after(parents, listing, edit.commit, edit.is_swarms)
        return versions[edits[-1].commit]

    def uncommitted(self, parents: Sequence[Version], tasks: Sequence[Task]) -> Version:
        return self._after(parents, _Listing.of(tasks), "", is_swarms=False)

    def _after(self, parents: Sequence[Version], listing: _Listing, commit: str, is_swarms: bool) -> Version:
        had = frozenset().union(*(parent.had for parent in parents))
        earlier = [_marks_carried_over(parent, listing) for parent in parents]
        marks: dict[str, Mark | None] = {}
        new: set[tuple[str, Wording]] = set()
        for key in listing.marked:
            text = listing.wordings[key]
            if inherited := [carried[key] for carried in earlier if key in carried]:
                marks[key] = _of_a_merge(inherited, text)
            elif is_swarms or ((key, text) in self._written and (key, text) not in had):
                marks[key] = Mark(text, commit, is_copy=not is_swarms)
                new.add((key, text))
            else:
                marks[key] = None
        return Version(marks, had | new, listing.wordings)

    def _edits(self, repository: Repository, commit: str) -> list[_Edit]:
        """Parents first."""
        options = ("--simplify-merges", "--topo-order", "--reverse", "--parents", "--format=%x00%s")
        log = repository.git("rev-list", *options, commit, "--", self._path)
        entries = re.findall(r"^commit (\w+)(.*)\n\0(.*)", log, re.M)
        return [_Edit(name, parents.split(), subject == MARK_SUBJECT) for name, parents, subject in entries]

    def _read(self, repository: Repository, commit: str) -> _Listing | None:
        with suppress(SetupError):
            return _Listing.of(unlinked_tasks(repository.read(commit, self._path) or b"[]", self._path))
        return None


def mark_commits(
    repository: Repository, state: State, config: Config, finishing: Collection[str] = ()
) -> list[tuple[str, bytes]]:
    """The commits that bring the marks on the branch up to date: for each, its subject and the whole list."""
    if (content := repository.read(state.git.tip, config.tasks)) is None:
        return []
    try:
        listed = unlinked_tasks(content, config.tasks)
    except SetupError:  # a list that the user has broken is left as it is
        return []
    done, undone = to_write(state, config, listed, MarkHistory(config.tasks).at(repository, state.git.tip).marks)
    cleared = mark_done(content, (), undone, config.tasks)
    marked = mark_done(cleared, {*done, *finishing}, name=config.tasks)
    steps = ((UNMARK_SUBJECT, content, cleared), (MARK_SUBJECT, cleared, marked))
    return [(subject, after) for subject, before, after in steps if after != before]


def _of_a_merge(marks: Sequence[Mark | None], text: Wording) -> Mark | None:
    """The user's wins, and then one that was set on the wording as it stands."""
    return max(marks, key=lambda mark: (mark is None, bool(mark and mark.wording == text)))


def _marks_carried_over(parent: Version, listing: _Listing) -> dict[str, Mark | None]:
    """A task with no `id` gets a new one with each edit. So a new id takes over from the most alike that has gone."""
    carried = dict(parent.marks)
    gone = {key: text for key, text in parent.wordings.items() if key not in listing.wordings}
    if not any(map(parent.marks.get, gone)):
        return carried
    by_wording, words = {text: key for key, text in gone.items()}, {key: _words(text) for key, text in gone.items()}

    def most_alike(text: Wording) -> str:
        own = _words(text)
        return max(gone, key=lambda key: (-len(own ^ words[key]), bool(parent.marks.get(key))))

    for key in listing.marked.difference(parent.wordings):
        if (source := by_wording.get(listing.wordings[key]) or most_alike(listing.wordings[key])) in parent.marks:
            carried[key] = parent.marks[source]
    return carried


def _words(text: Wording) -> set[str]:
    title, details, verify, tests = text
    return set(re.findall(r"\w+", " ".join((title, details, verify or "", *tests))))
