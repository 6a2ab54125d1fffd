"""Brings the team's work into the user's repository, as a clean history."""

from dataclasses import dataclass

from filelock import FileLock

from orchestrator.checkout import REMOTE, Checkout
from orchestrator.errors import SetupError, SwarmError
from orchestrator.journal.store import read_state
from orchestrator.launch.catch_up import catch_up
from orchestrator.project import Project
from orchestrator.terminal import say
from orchestrator.text import counted, last_lines, one_line
from orchestrator.upstream.publishing import PUBLISHED, Publisher, landings_of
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
        publisher = Publisher(Repository(project.upstream), state.git.base, landings_of(state), rewrites)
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


def _fails(checkout: Checkout, *arguments: str) -> str | None:
    status, _, error = checkout.git.execute(["git", *arguments], with_extended_output=True, with_exceptions=False)
    return (last_lines(error, 4) or "it failed") if status else None
