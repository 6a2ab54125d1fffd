"""The upstream has the user's tags on its own commits, so that `git describe` works in its clones."""

import os
from pathlib import Path

from orchestrator.upstream.repository import Repository

PREFIX = "refs/tags/"


def copy_tags(repository: Repository, home: Path, branch: str, prune: bool) -> None:
    git = repository.git
    theirs, ours = (_tags(repository, folder) for folder in (home, git.directory))
    names = [name for name in theirs if not name.endswith("^{}") and may_hold(name, branch)]
    targets = "".join(f"{theirs.get(name + '^{}', theirs[name])}\n" for name in names)
    kinds = git("cat-file", "--batch-check=%(objecttype)", input=targets.encode()).splitlines() if names else []
    wanted = {name for name, kind in zip(names, kinds, strict=True) if kind == "commit"}
    gone = "".join(f"delete {name}\n" for name in ours if name not in wanted and not name.endswith("^{}"))
    if gone and prune:
        git("update-ref", "--stdin", input=os.fsencode(gone))
    if new := "".join(f"+{name}:{name}\n" for name in wanted if ours.get(name) != theirs[name]):
        git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--stdin", str(home), input=os.fsencode(new))
        git("pack-refs")


def may_hold(ref: str, branch: str) -> bool:
    """git would take such a tag for the branch in `git pull origin BRANCH`."""
    return ref.startswith(PREFIX) and ref.removeprefix(PREFIX) not in (branch, f"origin/{branch}", "HEAD")


def _tags(repository: Repository, folder: Path) -> dict[str, str]:
    """An annotated tag is there twice: the name that ends in `^{}` has its target."""
    rows = (row.split("\t") for row in repository.git("ls-remote", "--tags", str(folder)).split("\n") if row)
    return {name: target for target, name in rows}
