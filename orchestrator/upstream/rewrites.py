"""Pushes that leave out earlier ones, by an amend, a rebase or a reset. A plain merge would keep what they drop."""

from collections.abc import Sequence

from orchestrator.upstream.incoming import MAX_COMMITS_READ
from orchestrator.upstream.repository import Repository


def is_amended(repository: Repository, commit: str, dropped: Sequence[str]) -> bool:
    """Whether `commit` holds a new version of every commit that it leaves out of the `dropped` pushes.

    An amend or a rebase keeps the author's name and date, and some of the same files change. A reset leaves no such
    trace, and may mean either "take it back" or "start on something else".
    """
    old, new = _versions(repository, dropped, [commit]), _versions(repository, [commit], dropped)
    return len(old) < MAX_COMMITS_READ and all(
        any(author == other and paths & others for other, others in new) for author, paths in old
    )


def superseding(repository: Repository, commit: str, earlier: Sequence[str]) -> str:
    """A commit with the tree of `commit`, as if that had been made on top of the `earlier` ones."""
    return repository.commit(f"{commit}^{{tree}}", [commit, *earlier], "Replace an earlier push")


def left_behind(repository: Repository, onto: str, commit: str, dropped: str, base: str) -> set[str]:
    """The paths of `onto` in which `commit` undoes the work between `base` and `dropped` by leaving it out.

    What `dropped` had only pulled is in `base`, and does not count: a push may be behind.
    """
    commit = repository.merged([commit, base])
    as_merged, as_meant = (repository.merge(onto, one) for one in (commit, superseding(repository, commit, [dropped])))
    changes = repository.changes(as_merged.tree, as_meant.tree)
    clashes = {*as_meant.conflicts} ^ {*as_merged.conflicts}
    return {change.path for change in changes if not change.in_lock_folder} | clashes


def _versions(repository: Repository, heads: Sequence[str], without: Sequence[str]) -> list[tuple[str, set[str]]]:
    """The author and the paths of each commit. A merge has no paths, so nothing can pass for a version of it."""
    options = ("-z", "--name-only", "--no-renames", "--format=%x00%x00%an %ad", f"-{MAX_COMMITS_READ}")
    records = repository.git("log", *options, *heads, "--not", *without).split("\0\0\0")
    fields = (record.strip("\0").replace("\0\n", "\0", 1).split("\0") for record in records if record)
    return [(author, set(paths)) for author, *paths in fields]
