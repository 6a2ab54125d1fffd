"""Guesses which tasks would have agents editing the same files. It is advice for the dispatcher, and never a lock."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from orchestrator.journal.state import State
from orchestrator.tasks import Task

SAME_FILE = 4  # counts for this many mentions of a file's name

_PATH = re.compile(r"(?<![\w./-])(?:[\w.-]+/)*[\w-]{2,}(?:\.[\w-]+)*\.[A-Za-z]\w*")


def least_crowded(state: State, candidates: Sequence[Task], taken: Collection[str] = ()) -> Task:
    """The first of those with the least in common with the tasks that are held, or about to be."""
    busy = {
        path for name in (*state.claims, *taken) for path in _files(state, state.tasks.get(name) or Task(name, name))
    }
    stems = {PurePosixPath(path).stem.casefold() for path in busy}

    def overlap(task: Task) -> int:
        shared = sum(any(_is_same(path, other) for other in busy) for path in _files(state, task))
        return SAME_FILE * shared + len(stems.intersection(re.findall(r"\w+", task.title.casefold())))

    return min(candidates, key=overlap) if busy else candidates[0]


def _files(state: State, task: Task) -> set[str]:
    """Those that its text names, and those that pushes for it have changed."""
    return {*_named_in(task.title), *_named_in(task.details), *state.touched.get(task.id, ())}


@lru_cache(maxsize=1024)
def _named_in(text: str) -> tuple[str, ...]:
    return tuple(path.removeprefix("./") for path in _PATH.findall(text[:2000])[:20])


def _is_same(path: str, other: str) -> bool:
    """People write `parser.rs` for `src/parser.rs`."""
    return path == other or path.endswith(f"/{other}") or other.endswith(f"/{path}")
