"""What a commit's `.gitattributes` files say of some paths. No driver or filter is run."""

import os
import posixpath
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from orchestrator.upstream.repository import Repository

FILE_NAME = ".gitattributes"
UNSPECIFIED = "unspecified"

_PATHS_AT_ONCE = 500


def attribute_of(repository: Repository, commit: str, name: str, paths: Collection[str]) -> dict[str, str]:
    """Through an index that holds only those files, since `check-attr --source` needs git 2.40."""
    files = sorted(posixpath.join(folder, FILE_NAME) for folder in folders_of(paths))
    entries = b"".join(
        repository.git.raw("ls-tree", "-z", commit, "--", *files[start : start + _PATHS_AT_ONCE])
        for start in range(0, len(files), _PATHS_AT_ONCE)
    )
    plain = b"".join(entry + b"\0" for entry in entries.split(b"\0") if entry.startswith(b"100"))
    if not plain:
        return dict.fromkeys(paths, UNSPECIFIED)
    with tempfile.TemporaryDirectory() as scratch:
        git = repository.git.with_index(Path(scratch, "index"))
        git("update-index", "-z", "--index-info", input=plain)
        names = os.fsencode("".join(f"{path}\0" for path in paths))
        fields = git("check-attr", "--cached", "--stdin", "-z", name, input=names).split("\0")
    return dict(zip(fields[::3], fields[2::3], strict=False))


def folders_of(paths: Iterable[str]) -> set[str]:
    """All that lie on the way to them. The top one is the empty string."""
    found = set[str]()
    for path in paths:
        while (path := posixpath.dirname(path)) not in found:
            found.add(path)
    return found
