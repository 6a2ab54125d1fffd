"""Finds the sessions behind a commit."""

import re

from orchestrator.journal.events import BranchMoved, PushQueued, UserPushed, WorkRescued
from orchestrator.journal.state import State
from orchestrator.journal.store import read_events
from orchestrator.project import Project
from orchestrator.upstream.publishing import SESSION_TRAILER
from orchestrator.upstream.repository import Repository


def sessions_behind(project: Project, state: State, name: str) -> list[int]:
    """The one that made an agent's commit or a published one, or those whose work a landing brought."""
    repository = Repository(project.upstream)
    if not (
        state.git.tip and re.fullmatch("[0-9a-f]{4,40}", name) and (commit := repository.resolve(f"{name}^{{commit}}"))
    ):
        return []
    layout = f"--format=%P%n%cn%n%(trailers:key={SESSION_TRAILER},valueonly)"
    parents, committer, published, *_ = repository.git("log", "-1", layout, commit).split("\n")
    if committer == "swarm" and published.isdecimal():
        return [] if repository.contains(state.git.base, commit) else [int(published)]  # or it is of an earlier run
    pushes = _handed_in(project, repository)
    if committer == "swarm" and (landed := [session for session, pushed in pushes if pushed in parents.split()[1:]]):
        return list(dict.fromkeys(landed))
    if commit in repository.git("rev-list", "--first-parent", state.git.tip).split() or _is_the_users(
        project, repository, commit
    ):
        return []
    heads = "".join(f"{head}\n" for head in (f"^{commit}", state.git.tip, *(pushed for _, pushed in pushes)))
    holders = {
        commit,
        *repository.git("rev-list", "--ancestry-path", "--ignore-missing", "--stdin", input=heads.encode()).split(),
    }
    # Others have pulled it since, but its maker handed it in first, and did not start out with it.
    makers = (state.team.sessions[session] for session, pushed in pushes if pushed in holders)
    first = next(makers, None)
    return [first.number] if first and first.commit not in holders else []


def _is_the_users(project: Project, repository: Repository, commit: str) -> bool:
    """It came with a push of theirs, before any agent had handed it in."""
    for _, event in read_events(project.journal, kinds=(UserPushed, BranchMoved)):
        if isinstance(event, BranchMoved):
            merge = event.commit
        elif isinstance(event, UserPushed) and repository.contains(event.commit, commit):
            return not repository.contains(f"{merge}^", commit)
    return False


def _handed_in(project: Project, repository: Repository) -> list[tuple[int, str]]:
    listing = repository.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/rescue")
    rescued = dict(line.split() for line in listing.splitlines())
    found = []
    for _, event in read_events(project.journal, kinds=(PushQueued, WorkRescued)):
        if isinstance(event, PushQueued):
            found.append((event.session, event.commit))
        elif isinstance(event, WorkRescued) and event.ref in rescued:
            found.append((event.session, rescued[event.ref]))
    return found
