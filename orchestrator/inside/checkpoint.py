"""Where a disk can be lost: sends the supervisor a copy of the work so far, without the agent noticing."""

from __future__ import annotations

import os
import shutil
import time
from contextlib import suppress

from orchestrator.inside.rescue import scratch_index
from orchestrator.inside.workspace import Failed, git, url

MAX_NEW_FILE = 8 * 1024**2


def keep_checkpoints(ref: str, seconds: float, start: str) -> None:
    """`start` is the commit that the session began on."""
    sent = (start, git("rev-parse", f"{start}^{{tree}}", check=False))
    while True:
        time.sleep(seconds)
        with suppress(Failed, OSError):  # the next one may work
            # Halfway through a rebase, HEAD lacks commits that the last checkpoint has.
            if not any(os.path.isdir(f".git/rebase-{kind}") for kind in ("merge", "apply")):
                found = (git("rev-parse", "--verify", "HEAD"), _tree())
                if found != sent:
                    _send(ref, *found)
                    sent = found


def _tree() -> str:
    index = scratch_index("checkpoint")
    shutil.copy2(".git/index", index)  # with its record of which files are unchanged
    git("add", "--update", index=index)
    new = git("ls-files", "-z", "--others", "--exclude-standard", index=index).split("\0")
    small = [path for path in new if path and not path.endswith("/") and os.lstat(path).st_size <= MAX_NEW_FILE]
    git("update-index", "--add", "--remove", "-z", "--stdin", index=index, input="".join(f"{p}\0" for p in small))
    return git("write-tree", index=index)


def _send(ref: str, head: str, tree: str) -> None:
    is_clean = tree == git("rev-parse", f"{head}^{{tree}}")
    commit = head if is_clean else git("commit-tree", tree, "-p", head, "-m", "Rescue uncommitted files")
    git("push", "--quiet", url(), f"{commit}:{ref}")
