"""Commits that start from work which has yet to land: what they start on, and what in them is their own."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.config.merge import MergeSettings
from orchestrator.upstream.conflicts import resolve
from orchestrator.upstream.repository import Layout, Merge, Repository, with_notes_of


def merge_own(repository: Repository, onto: str, commit: str, base: str = "") -> Merge:
    """Merges only what `commit` changes from `base`."""
    return repository.merge(*stand_ins(repository, onto, commit, base))


def stand_ins(repository: Repository, onto: str, commit: str, base: str) -> tuple[str, str]:
    """The two sides, with `base` as an ancestor of both."""
    if base:
        onto, commit = (repository.commit(f"{side}^{{tree}}", [side, base], "Stand in") for side in (onto, commit))
    return onto, commit


def stacked(repository: Repository, how: MergeSettings, tip: str, pushes: Sequence[tuple[str, str]]) -> Layout | None:
    """The tip with each push, given as its commit and its base. None if git alone cannot resolve their conflicts."""
    top = tip
    for commit, base in pushes:
        if not (found := resolve(repository, how, top, merge_own(repository, top, commit, base))).is_clean:
            return None
        top = repository.commit(found.merge.tree, [top, commit], "Stand in")
    return repository.split(top)


def starting_point(repository: Repository, tip: str, stack: Layout, ancestors: Sequence[str]) -> str:
    """The stack's code with the tip's locks and notes. A later pull brings nothing more of the `ancestors`."""
    layout = repository.split(tip)
    layout = replace(layout, code=with_notes_of(layout.code, stack.code))
    return repository.commit(repository.join(layout), [tip, *ancestors], "Build on queued work")


def with_base(repository: Repository, tip: str, base: str) -> str:
    """A stand-in for the tip that also holds a session's base, so that only the session's own commits are outside."""
    return repository.merged([tip, base]) if base else tip


def base_of_push(repository: Repository, how: MergeSettings, commit: str, tip: str, base: str) -> str:
    """The session's base, and whatever `commit` has pulled since.

    Where those conflict, the gate's resolution counts, or the queued lines would land twice. Failing that, the branch's
    side does.
    """
    shared = repository.merge_bases(commit, tip, base)
    queued = repository.outside(tip, shared) if len(shared) > 1 else []
    first, *others = sorted(shared, key=lambda one: one in queued)
    for other in others:
        found = resolve(repository, how, first, repository.merge(first, other))
        tree = found.merge.tree if found.is_clean else as_in(repository, found.merge, first)
        first = repository.commit(tree, [first, other], "Stand in")
    return first


def as_in(repository: Repository, merge: Merge, source: str) -> str:
    """The merge's tree, with every path that conflicts as `source` has it."""
    tree = merge.tree
    for path in merge.conflicts:
        tree = _with_path_of(repository, tree, source, path)
    return tree


def _with_path_of(repository: Repository, tree: str, source: str, path: str) -> str:
    name, _, rest = path.partition("/")
    entries, wanted = repository.entries(tree), repository.entries(source).get(name, "")
    found = entries.pop(name, "")
    if rest and " tree " in found:
        inside = wanted.split()[2] if " tree " in wanted else repository.tree({})
        wanted = f"040000 tree {_with_path_of(repository, found.split()[2], inside, rest)}"
    return repository.tree(entries | ({name: wanted} if wanted else {}))
