"""Gathers whatever a session did not land and pushes it to the session's rescue ref, where it is merged."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from orchestrator.inside.door import call
from orchestrator.inside.submodules import GITLINK
from orchestrator.inside.workspace import (
    Failed,
    configure,
    git,
    own_file,
    read,
    remove,
    send_lfs_files,
    submodule_folders,
)

# Where git keeps the commits that a half-done rebase or merge has set aside.
_STATE_FILES = ("rebase-merge/orig-head", "rebase-apply/orig-head", "MERGE_HEAD")


def save() -> str:
    """Commits go first and files after, so that a stray folder too large to push does not hold the commits back.

    Returns HEAD if the index and the files match it.
    """
    clean_at = ""
    if os.listdir("."):
        configure(os.environ["SWARM_BRANCH"])
        head = git("rev-parse", "--quiet", "--verify", "HEAD^{commit}", check=False)
        unlanded = call("unlanded", commits=list(dict.fromkeys(filter(None, [head, *_other_tips()]))))
        for commit in unlanded["commits"]:
            _push(commit, unlanded["ref"])
        if unlanded["max_file"]:
            _remove_files_over(unlanded["max_file"])
        _set_aside_work_in_submodules()
        if head and _is_clean():
            clean_at = head
        elif tree := _snapshot(head):
            commit = git("commit-tree", tree, *(["-p", head] if head else []), "-m", "Rescue uncommitted files")
            _push(commit, unlanded["ref"])
    call("saved")
    return clean_at


def _push(commit: str, ref: str) -> None:
    """The commit goes first, so that an LFS file which is too large does not hold it back."""
    git("push", "--quiet", "origin", f"{commit}:{ref}")
    send_lfs_files(commit)


def _set_aside_work_in_submodules() -> None:
    """It cannot land, so it is saved as a patch at the top of the workspace, and the submodule stays one."""
    for folder in submodule_folders():
        patch = f"{folder.replace('/', '-')}.rescued.patch"
        with suppress(Failed):  # the agent has broken its repository
            git("add", "--all", folder=folder)
            options = ("--cached", "--binary", "--ignore-submodules", f"--output={os.path.abspath(patch)}")
            git("diff", *options, _last_known(folder), folder=folder)
        if not read(patch):
            remove(patch)


def _last_known(folder: str) -> str:
    """The newest commit of a submodule's HEAD that came through the door."""
    own = git("rev-list", "--first-parent", "HEAD", "--not", "--remotes", "--tags", folder=folder).split()
    return f"{own[-1]}^" if own else "HEAD"


def _remove_files_over(size: int) -> None:
    for path in git("ls-files", "-z", "--others", "--exclude-standard").split("\0"):
        if os.path.isfile(path) and os.lstat(path).st_size > size:
            remove(path)


def _other_tips() -> list[str]:
    """Branches, stashes, other work trees, and detached commits that the agent walked away from."""
    tips = git("for-each-ref", "--format=%(objectname)", "refs/heads").split()
    tips += [_whole_stash(line.split()[1]) for line in read(".git/logs/refs/stash").splitlines()]
    tips += [commit for name in _STATE_FILES for commit in read(f".git/{name}").split()]
    if os.path.isdir(".git/worktrees"):
        tips += [line[5:] for line in git("worktree", "list", "--porcelain").splitlines() if line.startswith("HEAD ")]
    for line in read(".git/logs/HEAD").splitlines():
        if f"\tcheckout: moving from {line[:40]} to " in line:  # a branch would be named here
            tips.append(line[:40])
    return [tip for tip in tips if tip.strip("0")]


def _whole_stash(stash: str) -> str:
    """A stash keeps its untracked files in a third parent, where a merge would not find them."""
    if not (untracked := git("rev-parse", "--quiet", "--verify", f"{stash}^3", check=False)):
        return stash
    index = scratch_index()
    git("read-tree", stash, untracked, index=index)
    return git("commit-tree", git("write-tree", index=index), "-p", stash, "-m", "Rescue a stash")


def scratch_index(name: str = "index") -> str:
    index = own_file(name)
    os.makedirs(os.path.dirname(index), exist_ok=True)
    remove(index)
    remove(f"{index}.lock")
    return index


def _is_clean() -> bool:
    """A file that the index is told to overlook may differ, and a nested repository may hold anything."""
    if not os.path.isfile(".git/index") or git("status", "--porcelain", may_lock=True):
        return False
    listing = "\0" + git("ls-files", "-z", "-v", "--stage")
    links = re.findall(f"\0H {GITLINK} [^\t]+\t([^\0]+)", listing)
    return not re.search("\0[^H]", listing) and not _with_a_repository(links)


def _snapshot(head: str) -> str | None:
    """The files as they are, untracked ones too, or None if they are what HEAD holds."""
    index = scratch_index()
    git("read-tree", head or "--empty", index=index)
    while nested := _nested_repositories(index):  # git would record a bare commit id for each, and no files
        for folder in nested:
            os.rename(f"{folder}/.git", f"{folder}/rescued.git")
            git("update-index", "--force-remove", "--", folder, index=index)
    git("add", "--all", "--", ".", *(f":(exclude,literal){folder}" for folder in _outermost()), index=index)
    tree = git("write-tree", index=index) if git("ls-files", index=index) else None
    return None if head and tree == git("rev-parse", f"{head}^{{tree}}") else tree


def _nested_repositories(index: str) -> list[str]:
    entries = git("ls-files", "-z", "--stage", "--others", "--exclude-standard", index=index).split("\0")
    links = [entry.partition("\t")[2] for entry in entries if entry.startswith("160000 ")]
    untracked = [entry[:-1] for entry in entries if entry.endswith("/")]
    return _with_a_repository([*links, *untracked])


def _with_a_repository(folders: list[str]) -> list[str]:
    submodules = submodule_folders()
    return [one for one in folders if os.path.lexists(f"{one}/.git") and one not in submodules]


def _outermost() -> list[str]:
    folders = submodule_folders()
    return [folder for folder in folders if not any(folder.startswith(f"{other}/") for other in folders)]
