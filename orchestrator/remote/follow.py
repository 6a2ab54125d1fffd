"""Merges the followed branch into the team's. Where that conflicts, a task does it."""

import asyncio
from collections.abc import Sequence

from orchestrator.errors import SetupError
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.rules.paths import NEVER_OPENED
from orchestrator.tasks import Origin, Task
from orchestrator.text import one_line
from orchestrator.upstream.merged_back import descending_from, merged_back
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.user_commits import plain_merge
from orchestrator.upstream.writer import Writer


async def bring_in(journal: Journal, writer: Writer, name: str, commit: str) -> None:
    """Like the user's own commits, it passes no gate. Newer commits wait while a task merges an older one."""
    state, repository = journal.state, writer.repository
    async with writer.transaction() as transaction:
        for pending in [merge for task, merge in state.remote.conflicts.items() if task in state.backlog.unfinished]:
            if pending.task.id in state.backlog.claims or not repository.contains(state.git.tip, pending.commit):
                return
            journal.record(ev.CheckTried(pending.task.id, None))  # the user has merged it
        if commit == state.remote.followed or _task_id(commit) in state.user.dropped:
            return
        if not (bases := await asyncio.to_thread(repository.merge_bases, state.git.tip, commit)):
            raise SetupError(f"{name} shares no history with {state.git.branch}. Check `follow`.")
        if commit in bases:
            journal.record(ev.RemoteMerged(commit, is_new=False))
            return
        merge = await asyncio.to_thread(plain_merge, repository, state.git.tip, commit)
        if not merge.conflicts:
            layout = await asyncio.to_thread(repository.split, merge.tree)
            await transaction.advance(f"Merge {name}", [ev.RemoteMerged(commit)], layout=layout, merged=[commit])
            return
        heads = await asyncio.to_thread(merged_back, repository, state.git.tip, commit)
        pulled = await asyncio.to_thread(descending_from, repository, commit, heads)
        await asyncio.to_thread(repository.git, "update-ref", f"refs/swarm/{_task_id(commit)}", pulled)
        paths = ev.first_paths(merge.conflicts)
        conflict = ev.RemoteConflicts(commit, _task(name, commit, pulled, paths), paths, pulled)
        await transaction.advance(f"Note the published work that {name} has", [conflict], merged=heads)


def merge_in_hand(state: State, session: int) -> ev.RemoteConflicts | None:
    return next(filter(None, (state.remote.conflicts.get(claim.task) for claim in state.claims_of(session))), None)


def the_remotes_paths(repository: Repository, merge: ev.RemoteConflicts, tip: str, pushed: str) -> tuple[str, ...]:
    """Those that a push has as git merges them from the remote, or that conflict. They may be protected ones."""
    if not (bases := repository.merge_bases(pushed, tip)) or not repository.contains(pushed, merge.commit):
        return ()
    plain = repository.merge(base := repository.merged(bases), merge.pulled)
    theirs, own = ({c.path for c in repository.changes(*sides)} for sides in ((base, plain.tree), (plain.tree, pushed)))
    resolved = {path for path in plain.conflicts if path.partition("/")[0] not in NEVER_OPENED}
    return tuple(sorted(theirs - own - set(plain.conflicts) | resolved))


def _task_id(commit: str) -> str:
    return f"merge-{commit[:8]}"


def _task(name: str, commit: str, pulled: str, paths: Sequence[str]) -> Task:
    details = (
        f"Colleagues have pushed to {name}, and that conflicts with the team's work.\n"
        f"Run `git pull --no-rebase origin {pulled}`, resolve so that both changes keep their intent, and commit. "
        "Do not rebase or squash, and change nothing else."
    )
    return Task(
        _task_id(commit),
        f"Merge {name}, which conflicts in {one_line(', '.join(paths), 120)}",
        "\n".join([details, *(f"CONFLICT {one_line(path)}" for path in paths)]),
        verify=f"git merge-base --is-ancestor {commit} HEAD",
        origin=Origin.ADDED,
        files=tuple(paths),
    )
