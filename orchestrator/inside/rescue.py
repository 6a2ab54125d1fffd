"""Gathers whatever a session did not land into one commit, and pushes it to the session's rescue ref."""

from __future__ import annotations

import os

from orchestrator.inside.door import call
from orchestrator.inside.workspace import configure, git, own_file, read, remove

# Where git keeps the commits that a half-done rebase or merge has set aside.
_STATE_FILES = ("rebase-merge/orig-head", "rebase-apply/orig-head", "MERGE_HEAD")


def save() -> None:
    if os.listdir("."):
        configure(os.environ["SWARM_BRANCH"])
        head = git("rev-parse", "--quiet", "--verify", "HEAD^{commit}", check=False)
        tips = [head, *_other_tips()] if head else _other_tips()
        snapshot = _snapshot(head)
        wanted = call("unlanded", commits=list(dict.fromkeys(tips)))
        if snapshot or wanted["commits"]:
            parents = dict.fromkeys(filter(None, [head, *wanted["commits"]]))
            options = [word for parent in parents for word in ("-p", parent)]
            tree = snapshot or f"{next(iter(parents))}^{{tree}}"
            commit = git("commit-tree", tree, *options, "-m", "Rescue the unlanded work of a session")
            git("push", "--quiet", "origin", f"{commit}:{wanted['ref']}")
    call("saved")


def _other_tips() -> list[str]:
    """Branches, stashes, other work trees, and detached commits that the agent walked away from."""
    tips = git("for-each-ref", "--format=%(objectname)", "refs/heads").split()
    tips += [line.split()[1] for line in read(".git/logs/refs/stash").splitlines()]
    tips += [commit for name in _STATE_FILES for commit in read(f".git/{name}").split()]
    if os.path.isdir(".git/worktrees"):
        tips += [line[5:] for line in git("worktree", "list", "--porcelain").splitlines() if line.startswith("HEAD ")]
    for line in read(".git/logs/HEAD").splitlines():
        if f"\tcheckout: moving from {line[:40]} to " in line:  # a branch would be named here
            tips.append(line[:40])
    return [tip for tip in tips if tip.strip("0")]


def _snapshot(head: str) -> str | None:
    """The files as they are, untracked ones too, or None if they are what HEAD holds."""
    if head and os.path.isfile(".git/index") and not git("status", "--porcelain"):
        return None
    index = own_file("index")
    os.makedirs(os.path.dirname(index), exist_ok=True)
    remove(index)
    remove(f"{index}.lock")
    git("read-tree", head or "--empty", index=index)
    git("add", "--all", index=index)
    return git("write-tree", index=index) if git("ls-files", index=index) else None
