"""Keeps unlanded work in a ref that the task's next session can simply pull."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.journal.team import Session
from orchestrator.upstream.repository import Repository

LOCKS_RESTORED = "Leave the locks as they were"


def unsaved(repository: Repository, tip: str, session: Session, commits: Sequence[str]) -> list[str]:
    """Those that neither the branch nor the gate has, and that the session did not start on."""
    elsewhere = [tip, *session.queued, *filter(None, [session.base])]
    found = [commit for commit in commits if commit != session.landed and commit not in elsewhere]
    for head in elsewhere:
        found = found and repository.outside(head, found)
    return found


def add_to_rescue(repository: Repository, ref: str, commit: str, tip: str, base: str = "") -> None:
    """Never loses what the ref already holds. `base` is the queued work that the session started on."""
    old = repository.resolve(ref)
    if old and repository.contains(old, commit):
        return
    if old and not repository.contains(commit, old):
        merge = repository.merge(old, commit)
        # Conflicts stay marked in the files. Taking one side would make the other look merged, and hide it.
        commit = repository.commit(merge.tree, [old, commit], "Join rescued work")
    repository.move(ref, _without_lock_changes(repository, commit, [tip, *filter(None, [base])]), old)


def _without_lock_changes(repository: Repository, commit: str, starts: Sequence[str]) -> str:
    """The old session's claims, and its "done", must not conflict with the new session's or pass for them."""
    if not (bases := repository.merge_bases(commit, *starts)):
        return commit
    rescued = repository.split(commit)
    neutral = replace(repository.split(repository.merged(bases)), code=rescued.code)
    return commit if neutral == rescued else repository.commit(repository.join(neutral), [commit], LOCKS_RESTORED)
