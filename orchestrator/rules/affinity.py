"""Guesses which tasks would have agents editing the same files. It is advice for the dispatcher, and never a lock."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import PurePosixPath

from orchestrator.config.schema import MAX_AGENTS
from orchestrator.journal.state import State
from orchestrator.rules.schedule import Rank
from orchestrator.tasks import Task

SAME_FILE = 4  # counts for this many mentions of a file's name
CONTESTED = 3  # conflicts in a file, after which its tasks are kept apart whatever their rank

_CACHED = 4 * MAX_AGENTS
_PATH = re.compile(r"(?<![\w./-])(?:[\w.-]+/)*[\w-]{2,}(?:\.[\w-]+)*\.[A-Za-z]\w*")


class Crowding:
    """The files of the tasks that are held, or about to be. Weighing a task takes as long however many they are."""

    def __init__(self, state: State, taken: Collection[str] = ()) -> None:
        self._state = state
        self._paths: set[str] = set()
        self._endings: set[str] = set()
        self._stems: set[str] = set()
        self._contested = contested(state)
        for name in (*state.backlog.claims, *taken):
            self.add(state.backlog.tasks.get(name) or Task(name, name))

    def add(self, task: Task) -> None:
        for path in _files(self._state, task):
            self._paths.add(path)
            self._endings.update(_endings(path))
            self._stems.add(_stem(path))

    def would_clash(self, task: Task) -> bool:
        """Whether it shares a contested file with one of them."""
        in_use = (path for path in self._contested if not self._paths.isdisjoint(_endings(path)))
        return any(not _files(self._state, task).isdisjoint(_endings(path)) for path in in_use)

    def overlap(self, task: Task) -> int:
        files = _files(self._state, task)
        shared = sum(path in self._endings or not self._paths.isdisjoint(_endings(path)) for path in files)
        return SAME_FILE * shared + len(self._stems.intersection(re.findall(r"\w+", task.title.casefold())))


def contested(state: State) -> set[str]:
    return {path for path, count in state.backlog.conflicts.items() if count >= CONTESTED}


def in_turn(
    state: State, ready: Iterator[Task], ranks: Mapping[str, Rank], choices: int, taken: Collection[str] = ()
) -> Iterator[Task]:
    """For one agent after another: of the next few tasks of the best rank, the least crowded.

    One that would clash in a contested file goes last, so that no agent is left idle for it.
    """
    if not (near := list(islice(ready, choices))):
        return
    crowding = Crowding(state, taken)
    while near:
        clear = [task for task in near if not crowding.would_clash(task)] or near
        task = min((task for task in clear if ranks[task.id] == ranks[clear[0].id]), key=crowding.overlap)
        yield task
        crowding.add(task)
        near.remove(task)
        near += islice(ready, 1)


def _files(state: State, task: Task) -> set[str]:
    """Those that its text names, and those that pushes for it have changed."""
    named = task.files or (*_named_in(task.title), *_named_in(task.details))
    return {*named, *state.backlog.touched.get(task.id, ())}


@lru_cache(maxsize=_CACHED)
def _named_in(text: str) -> tuple[str, ...]:
    return tuple(path.removeprefix("./") for path in _PATH.findall(text[:2000])[:20])


@lru_cache(maxsize=_CACHED)
def _endings(path: str) -> tuple[str, ...]:
    """People write `parser.rs` for `src/parser.rs`."""
    parts = path.split("/")
    return tuple("/".join(parts[start:]) for start in range(len(parts)))


@lru_cache(maxsize=_CACHED)
def _stem(path: str) -> str:
    return PurePosixPath(path).stem.casefold()
