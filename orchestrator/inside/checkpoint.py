"""Where a disk can be lost: sends the supervisor a copy of the work so far, without the agent noticing."""

from __future__ import annotations

import os
import shutil
import time
from contextlib import suppress

from orchestrator.inside.rescue import scratch_index
from orchestrator.inside.workspace import Failed, git, send_lfs_files, url

MAX_NEW_FILE = 8 * 1024**2


class Checkpoints:
    def __init__(self, ref: str, start: str) -> None:
        """`start` is the commit that the session began on."""
        self._ref, self._head, self._tree = ref, start, git("rev-parse", f"{start}^{{tree}}", check=False)

    def keep(self, seconds: float) -> None:
        while True:
            time.sleep(seconds)
            with suppress(Failed, OSError):  # the next one may work
                self.take()

    def take(self) -> None:
        if any(os.path.isdir(f".git/rebase-{kind}") for kind in ("merge", "apply")):
            return  # halfway through, HEAD lacks commits that the last checkpoint has
        head = git("rev-parse", "--verify", "HEAD")
        try:
            self._send(head, _tree())
        except (Failed, OSError):  # files that cannot be read, or are too many to push, do not hold the commits back
            if head != self._head:
                self._send(head, git("rev-parse", f"{head}^{{tree}}"))

    def _send(self, head: str, tree: str) -> None:
        if (head, tree) != (self._head, self._tree):
            is_clean = tree == git("rev-parse", f"{head}^{{tree}}")
            commit = head if is_clean else git("commit-tree", tree, "-p", head, "-m", "Rescue uncommitted files")
            send_lfs_files(commit)
            git("push", "--quiet", url(), f"{commit}:{self._ref}")
            self._head, self._tree = head, tree


def _tree() -> str:
    index = scratch_index("checkpoint")
    shutil.copy2(".git/index", index)  # with its record of which files are unchanged
    git("add", "--update", index=index)
    new = git("ls-files", "-z", "--others", "--exclude-standard", index=index).split("\0")
    small = [path for path in new if path and not path.endswith("/") and os.lstat(path).st_size <= MAX_NEW_FILE]
    git("update-index", "--add", "--remove", "-z", "--stdin", index=index, input="".join(f"{p}\0" for p in small))
    return git("write-tree", index=index)
