"""What each landed push changed, apart from the others that landed with it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from orchestrator.journal.state import State
from orchestrator.tasks import LOCK_FOLDER, NOTES_FOLDER
from orchestrator.text import printable
from orchestrator.upstream.publishing import Landing, landings_of, taken_apart
from orchestrator.upstream.queued_work import as_in
from orchestrator.upstream.repository import Merge, Repository

MAX_DIFF_BYTES = 4 * 1024**2

_CODE = (f":(exclude){LOCK_FOLDER}", f":(exclude){NOTES_FOLDER}")


@dataclass(frozen=True)
class PushChange:
    pushed: str
    landing: Landing
    before: str
    after: str  # with the locks and the notes of `before`


def changes_of(repository: Repository, state: State, pushes: Collection[str]) -> Iterator[PushChange]:
    """Of these pushed commits, oldest first."""
    known = landings_of(state)
    for commit in dict.fromkeys(work.landing for pushed, work in state.git.pushes.items() if pushed in pushes):
        onto, *merged = repository.git("rev-parse", f"{commit}^@").split()
        batch = {pushed: known[pushed] for pushed in merged if pushed in known}
        for pushed, before, after in taken_apart(repository, commit, onto, batch):
            if pushed in pushes:
                code = without(repository, before, after, (LOCK_FOLDER, NOTES_FOLDER))
                yield PushChange(pushed, known[pushed], before, code)


def without(repository: Repository, before: str, after: str, paths: Collection[str]) -> str:
    """A commit like `after`, with these files or folders as they were `before`."""
    return (
        repository.commit(as_in(repository, Merge(after, tuple(paths)), before), [before], "Stand in")
        if paths
        else after
    )


def diff(repository: Repository, before: str, after: str) -> str:
    """Without swarm's own folders, and safe to show."""
    options = ("-c", "core.quotePath=false", "--no-literal-pathspecs", "diff-tree", "-p", "-M")
    text = repository.git.raw(*options, before, after, "--", *_CODE)
    more = f"\n[{len(text) - MAX_DIFF_BYTES:,} more bytes]\n" if text[MAX_DIFF_BYTES:] else ""
    return printable(text[:MAX_DIFF_BYTES].decode(errors="replace")) + more


def diffs(repository: Repository, changes: Iterable[PushChange]) -> str:
    return "".join(diff(repository, change.before, change.after) for change in changes)
