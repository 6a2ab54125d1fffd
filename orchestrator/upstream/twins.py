"""Names that differ only in case or Unicode form. macOS and Windows cannot check out both."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable

from orchestrator.rules.paths import folded
from orchestrator.text import one_line
from orchestrator.upstream.attributes import folders_of
from orchestrator.upstream.repository import Change, Repository

_FOLDERS_AT_ONCE = 500


def new_twin(repository: Repository, before: str, after: str, work: Iterable[Change]) -> str | None:
    """Why `work`, which turns one tree into the other, cannot land. Twins that were there already may stay."""
    if not (added := {change.path for change in work if change.before is None}):
        return None
    folders, spellings = folders_of(added), defaultdict[str, list[str]](list)
    for name in sorted(_names_in(repository, after, folders)):
        spellings[folded(name)].append(name)
    suspects = [name for name in sorted(added | folders) if len(spellings[folded(name)]) > 1]
    old = _names_in(repository, before, {posixpath.dirname(name) for name in suspects})
    for name in (name for name in suspects if name not in old):
        other = next(other for other in spellings[folded(name)] if other != name)
        return (
            f"{one_line(name)} and {one_line(other)} differ only in case or Unicode form, so macOS and Windows cannot "
            "check out both. Pull, give yours the same spelling or another name, and push again."
        )
    return None


def _names_in(repository: Repository, tree: str, folders: Collection[str]) -> set[str]:
    """The paths of the files and folders that lie directly in these."""
    prefixes, names = [f"{folder}/" if folder else "." for folder in folders], set[str]()
    for start in range(0, len(prefixes), _FOLDERS_AT_ONCE):
        some = prefixes[start : start + _FOLDERS_AT_ONCE]
        names.update(repository.git("ls-tree", "-z", "-t", "--name-only", tree, "--", *some).split("\0")[:-1])
    return names
