"""Reads the commits that a rehearsal replays."""

from dataclasses import dataclass
from itertools import pairwise

from orchestrator.checkout import Checkout
from orchestrator.errors import SetupError
from orchestrator.tasks import LOCK_FOLDER


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    paths: frozenset[str]


@dataclass(frozen=True)
class CommitRange:
    base: str
    head: str
    commits: tuple[Commit, ...]  # oldest first


def read_history(checkout: Checkout, last: int) -> CommitRange:
    """Along first parents, so a merge counts as one change. Commits that change nothing are left out."""
    ids = (
        checkout.git.rev_list("--first-parent", "--reverse", f"-{last + 1}", "HEAD").split() if checkout.head() else []
    )
    commits = []
    for parent, child in pairwise(ids):
        paths = checkout.git.diff_tree("-r", "-z", "--name-only", "--no-renames", parent, child).split("\0")
        if changed := frozenset(path for path in paths if path and path.partition("/")[0] != LOCK_FOLDER):
            subject = checkout.git.log("-1", "--no-show-signature", "--format=%s", child)
            commits.append(Commit(child, subject.encode(errors="replace").decode(), changed))
    if not commits:
        raise SetupError("there is nothing to replay: a rehearsal needs two commits or more. Try `swarm doctor`.")
    return CommitRange(ids[0], ids[-1], tuple(commits))
