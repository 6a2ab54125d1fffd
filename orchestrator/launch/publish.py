"""Brings the team's work into the user's repository, as a clean history."""

from collections import defaultdict
from dataclasses import dataclass, replace

from filelock import FileLock

from orchestrator.checkout import REMOTE, Checkout
from orchestrator.errors import SetupError, SwarmError
from orchestrator.journal.events import Claimed, LandingRequested, PushLanded, Released, TaskDone
from orchestrator.journal.state import State
from orchestrator.journal.store import read_events, read_state
from orchestrator.launch.catch_up import catch_up
from orchestrator.project import Project
from orchestrator.terminal import say
from orchestrator.text import counted, last_lines, one_line
from orchestrator.upstream.publishing import PUBLISHED, Landing, Publisher
from orchestrator.upstream.repository import Repository


@dataclass(frozen=True)
class Publication:
    branch: str  # the team's
    base: str
    tip: str
    head: str  # of the clean history


def prepare(project: Project) -> Publication:
    """Writes the clean history, in the upstream."""
    catch_up(project)
    if not (state := read_state(project.journal)).git.landings:
        raise SetupError("nothing has landed yet, so there is nothing to publish. See `swarm status`.")
    with FileLock(project.state / "publishing.lock"):
        rewrites = [merge.result for merge in state.git.user_merges if merge.is_rewrite]
        publisher = Publisher(Repository(project.upstream), state.git.base, _landings(project, state), rewrites)
        head = publisher.extend(state.git.tip)
    return Publication(state.git.branch, state.git.base, state.git.tip, head)


def check_options(checkout: Checkout, branch: str, remote: str | None) -> None:
    if branch.startswith("-") or branch == "HEAD" or _fails(checkout, "check-ref-format", f"refs/heads/{branch}"):
        raise SetupError(f"`{one_line(branch)}` cannot be a branch's name. Use letters, digits, `-` and `/`.")
    if remote and (remote == REMOTE or remote not in checkout.git.remote().splitlines()):
        raise SetupError(f"`{one_line(remote)}` is not a remote to publish to. See `git remote`.")


def take_home(checkout: Checkout, result: Publication, upstream: str, branch: str, remote: str | None) -> None:
    ref, head = f"refs/heads/{branch}", result.head
    before = checkout.git.rev_parse("--quiet", "--verify", ref, with_exceptions=False)
    _write_branch(checkout, result, upstream, branch, before)
    added = int(
        checkout.git.rev_list("--count", "--first-parent", "--ignore-missing", head, f"^{before or result.base}")
    )
    say(f"Added {counted(added, 'commit')} to {branch}." if added else f"{branch} has all that has landed.")
    if remote:
        if problem := _fails(checkout, "push", "--quiet", "--", remote, f"{ref}:{ref}"):
            raise SwarmError(f"{remote} did not take it, and nothing was forced. Choose another --branch.\n{problem}")
        say(f"Pushed to {remote}.")


def _write_branch(checkout: Checkout, result: Publication, upstream: str, branch: str, before: str) -> None:
    head = result.head
    if problem := _fails(checkout, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", upstream, PUBLISHED):
        raise SwarmError(f"the commits could not be fetched into your repository.\n{problem}")
    if before and not _fails(checkout, "merge-base", "--is-ancestor", head, before):
        return
    if before and _fails(checkout, "merge-base", "--is-ancestor", before, head):
        raise SetupError(
            f"{branch} has commits that the team lacks, and is left as it is. Choose another --branch, "
            f"or hand them to the team first: git push {REMOTE} {branch}:refs/for/{result.branch}"
        )
    if problem := _fails(checkout, "fetch", "--quiet", "--no-write-fetch-head", ".", f"{head}:refs/heads/{branch}"):
        raise SetupError(
            f"{branch} cannot be moved. If it is checked out, switch away, or `git merge {head[:12]}`.\n{problem}"
        )


def _landings(project: Project, state: State) -> dict[str, Landing]:
    """A push is for the tasks that it finished or, if it finished none, for those that its session held."""
    found: dict[str, Landing] = {}
    bases: dict[str, str] = {}
    held: defaultdict[int, list[str]] = defaultdict(list)
    latest: dict[int, tuple[str, list[str]]] = {}  # each session's last push, and what that has finished
    for _, event in read_events(project.journal, kinds=(Claimed, Released, LandingRequested, PushLanded, TaskDone)):
        match event:
            case Claimed(task, number) if task not in held[number]:
                held[number].append(task)
            case Released(task, number):
                held[number].remove(task)
            case LandingRequested(commit=commit, base=base) if base:
                bases[commit] = base
            case PushLanded(number, commit, subject) if number in state.team.sessions:
                agent, base = state.team.sessions[number].agent, bases.get(commit, "")
                found[commit] = Landing(agent, number, subject, tuple(held[number]), base, event.tried)
                latest[number] = (commit, [])
            case TaskDone(task, number) if number in latest:
                held[number].remove(task)
                commit, finished = latest[number]
                finished.append(task)
                found[commit] = replace(found[commit], tasks=tuple(finished))
    return found


def _fails(checkout: Checkout, *arguments: str) -> str | None:
    status, _, error = checkout.git.execute(["git", *arguments], with_extended_output=True, with_exceptions=False)
    return (last_lines(error, 4) or "it failed") if status else None
