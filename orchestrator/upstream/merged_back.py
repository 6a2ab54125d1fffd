"""Recognises published work that has come back from the remote, under whatever ids a squash or a rebase gave it."""

from orchestrator.upstream.publishing import PUBLISHED
from orchestrator.upstream.repository import Repository

BRANCH_REFS = "refs/swarm/branches/"
MAX_CANDIDATES = 50
MAX_PATHS = 200


def holds(repository: Repository, commit: str, head: str) -> bool:
    """Whether the changes of `head` were merged into `commit`, even if their lines have been edited since."""
    if head in (bases := repository.merge_bases(commit, head)) or not bases:
        return bool(bases)
    paths = [change.path for change in repository.changes(bases[0], head)][:MAX_PATHS]
    touching = repository.git("rev-list", "--reverse", "--first-parent", commit, f"^{head}", "--", *paths).split()
    for candidate in dict.fromkeys([*touching[-1:], *touching[:MAX_CANDIDATES]] if paths else ()):
        if not (merge := repository.merge(candidate, head)).conflicts and not repository.changes(candidate, merge.tree):
            return True
    return False


def merged_back(repository: Repository, tip: str, commit: str) -> list[str]:
    """The published commits that `commit` holds, and that have nothing but what `tip` has had."""
    heads = repository.git("for-each-ref", "--format=%(objectname)", BRANCH_REFS, PUBLISHED).split()
    own = (head for head in heads if set(repository.git("log", "--format=%cn", head, f"^{tip}").split()) <= {"swarm"})
    return [head for head in dict.fromkeys(own) if holds(repository, commit, head)]


def descending_from(repository: Repository, commit: str, heads: list[str]) -> str:
    """A stand-in for `commit`. With one on each side of a merge, published work does not conflict with itself."""
    missing = repository.outside(commit, heads) if heads else []
    return repository.commit(f"{commit}^{{tree}}", [commit, *missing], "Stand in") if missing else commit
