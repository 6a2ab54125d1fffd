"""Keeps unlanded work in a ref that the task's next session can simply pull."""

from dataclasses import replace

from orchestrator.upstream.repository import Repository


def add_to_rescue(repository: Repository, ref: str, commit: str, tip: str) -> None:
    """Never loses what the ref already holds."""
    old = repository.resolve(ref)
    if old and repository.contains(old, commit):
        return
    if old and not repository.contains(commit, old):
        merge = repository.merge(old, commit)
        # Conflicts stay marked in the files. Taking one side would make the other look merged, and hide it.
        commit = repository.commit(merge.tree, [old, commit], "Join rescued work")
    repository.move(ref, _without_lock_changes(repository, commit, tip), old)


def _without_lock_changes(repository: Repository, commit: str, tip: str) -> str:
    """The old session's claims, and its "done", must not conflict with the new session's or pass for them."""
    if not (base := repository.git("merge-base", tip, commit, ok=(0, 1))):
        return commit
    rescued = repository.split(commit)
    neutral = replace(repository.split(base), code=rescued.code)
    return (
        commit
        if neutral == rescued
        else repository.commit(repository.join(neutral), [commit], "Leave the locks as they were")
    )
