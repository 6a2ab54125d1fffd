"""Publishes for review from start to end, for `swarm publish` and for the supervisor alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from filelock import FileLock

from orchestrator.config.schema import Config
from orchestrator.errors import SetupError
from orchestrator.forge import Forge
from orchestrator.journal.events import Published, PullRequestSeen
from orchestrator.journal.state import State
from orchestrator.journal.store import read_state
from orchestrator.project import Project
from orchestrator.remote.branches import BranchWriter, Target
from orchestrator.remote.pull_requests import PullRequests
from orchestrator.remote.transport import fetch_branch
from orchestrator.text import one_line
from orchestrator.upstream.repository import Repository

Record = Callable[[Sequence[Published], Sequence[PullRequestSeen]], object]


@dataclass
class Delivery:
    branches: list[Published] = field(default_factory=list)
    pull_requests: dict[str, PullRequestSeen] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def task_prefix(state: State) -> str:
    return of_the_job("swarm-task", state.user.job.number)


def of_the_job(branch: str, job: int) -> str:
    """Jobs reuse task ids, and an earlier job's branch may have been squashed, so that it cannot be added to."""
    return f"{branch}-{job}" if job > 1 else branch


def deliver(project: Project, config: Config, target: Target, forge: Forge | None, record: Record) -> Delivery:
    """A target with no commit is the followed branch, or else the forge's, or else the user's own."""
    repository = Repository(project.upstream)
    with FileLock(project.state / "publishing.lock"):
        state = read_state(project.journal)
        if not target.commit:
            target = _with_a_commit(repository, state, config, target, forge)
        written, known = BranchWriter(repository, state, config, target).write(), state.remote.branches
        if changed := [branch for branch in written.branches if branch != known.get(branch.branch)]:
            record(changed, ())
        where = target.name or target.commit[:7]
        problems = [f"{problem} with {one_line(where)}" for problem in written.problems]
        if not forge:
            return Delivery(written.branches, state.remote.pull_requests, problems)
        pulls = PullRequests(repository, state, forge, lambda seen: record((), [seen]))
        problems += pulls.send(written.branches)
        return Delivery(written.branches, pulls.seen, problems)


def _with_a_commit(repository: Repository, state: State, config: Config, target: Target, forge: Forge | None) -> Target:
    name = target.name or (config.follow.branch if config.follow else state.git.branch)
    if config.follow and config.follow.branch == name and state.remote.followed:
        return replace(target, commit=state.remote.followed, name=name)
    if not forge:
        return replace(target, commit=state.git.user_merges[-1].commit, name=name)
    if not (commit := fetch_branch(repository, forge, name)):
        raise SetupError(f"the forge has no branch {one_line(name)}. Push it, or name another with --onto.")
    return replace(target, commit=commit, name=name)
