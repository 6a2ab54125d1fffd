"""Reads and builds objects in the upstream. Nothing here checks out a file or moves the branch."""

import io
import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from orchestrator.rules.locks import is_lock
from orchestrator.tasks import LOCK_FOLDER, NOTES_FOLDER
from orchestrator.upstream.git import Git, GitError

_CONFIG = """\
[core]
    repositoryformatversion = 0
    bare = true
    hooksPath = hooks
    fsync = committed
    fsyncMethod = batch
    bigFileThreshold = 16m
[receive]
    procReceiveRefs = refs
    autogc = false
    advertisePushOptions = true
    certNonceSeed = signatures-are-taken-and-not-checked
[merge]
    directoryRenames = false
[uploadpack]
    allowAnySHA1InWant = true
[pack]
    threads = 1
[maintenance]
    auto = false
[gc]
    autoDetach = false
"""

LINK = "120000"  # the mode of a symbolic link
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
CACHED_ANSWERS = 128

_OBJECT_ID = re.compile(r"[0-9a-f]{40}(\^\{tree\})?")

Entries = dict[str, str]  # a tree's names, each with its "mode type id"


@dataclass(frozen=True)
class Change:
    """One path that differs between two trees. Blobs are None where it is absent."""

    path: str
    before: str | None
    after: str | None
    mode: str

    @property
    def in_lock_folder(self) -> bool:
        return _in_lock_folder(self.path)


class Sides(NamedTuple):
    """The blobs of a file that both sides have changed or added."""

    base: str | None
    ours: str
    theirs: str


@dataclass(frozen=True)
class Merge:
    tree: str
    conflicts: tuple[str, ...]
    sides: Mapping[str, Sides] = field(default_factory=dict, compare=False)  # of the conflicts that are about content
    merged_as_text: tuple[str, ...] = field(default=(), compare=False)  # both sides changed these, with no conflict
    commits: tuple[str, ...] = field(default=(), compare=False)  # ours and theirs


class Repository:
    def __init__(self, directory: Path) -> None:
        self.git = Git(directory)
        self._cached_git = lru_cache(CACHED_ANSWERS)(self.git.__call__)
        self._last_links: tuple[str, Mapping[str, str]] = (EMPTY_TREE, {})

    def prepare(self, branch: str) -> None:
        """Create the repository if need be, and clear what a killed supervisor left in it."""
        directory = self.git.directory
        for leftover in (*directory.glob("*.lock"), *directory.glob("refs/**/*.lock")):
            leftover.unlink()
        self.git("init", "--bare", "--template=", f"--initial-branch={branch}")
        self.git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        (directory / "config").write_text(_CONFIG)
        hook = directory / "hooks" / "proc-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -I -m orchestrator.commands.push_hook\n")
        hook.chmod(0o755)

    def drop_partial_files(self) -> None:
        """Remove what refused packs left. A file that was written to in the last minutes may be another push's."""
        for partial in self.git.directory.glob("objects/pack/tmp_*"):
            with suppress(FileNotFoundError):
                if partial.stat().st_mtime < time.time() - 600:
                    partial.unlink()

    def repack(self) -> None:
        """Every fetch pays for loose objects. Nothing is dropped, not even the trial merges that no ref holds."""
        self.git("repack", "--quiet", "-d", "--geometric=2")

    def fetch(self, source: Path, commit: str, ref: str) -> None:
        self.git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", str(source), f"+{commit}:{ref}")

    def resolve(self, name: str) -> str | None:
        return self.git("rev-parse", "--verify", "--quiet", "--end-of-options", name, ok=(0, 1)) or None

    def kind_of(self, name: str) -> str:
        return self.git("cat-file", "-t", name, ok=(0, 128))

    def contains(self, descendant: str, ancestor: str) -> bool:
        return not self.git("rev-list", "-1", ancestor, f"^{descendant}")

    def outside(self, tip: str, commits: Sequence[str]) -> list[str]:
        """Those of these commits that `tip` does not contain, whether or not they have ever been here."""
        names = [commit for commit in commits if re.fullmatch("[0-9a-f]{40}", commit)]
        found = self.git("cat-file", "--batch-check=%(objecttype)", input="".join(f"{n}\n" for n in names).encode())
        known = [name for name, kind in zip(names, found.splitlines(), strict=True) if kind == "commit"]
        unlanded = self.git("rev-list", *known, f"^{tip}").split() if known else []
        return [name for name in names if name not in known or name in unlanded]

    def read(self, commit: str, path: str) -> bytes | None:
        header, _, rest = self.git.raw("cat-file", "--batch", input=os.fsencode(f"{commit}:{path}\n")).partition(b"\n")
        return rest[:-1] if re.fullmatch(rb"\w+ blob \d+", header) else None

    def blobs(self, names: Iterable[str]) -> dict[str, bytes]:
        """By their ids, in one call."""
        wanted, found = "".join(f"{name}\n" for name in dict.fromkeys(names)), {}
        stream = io.BytesIO(self.git.raw("cat-file", "--batch", input=wanted.encode()) if wanted else b"")
        for name, *header in map(bytes.split, iter(stream.readline, b"")):
            if header != [b"missing"]:
                found[name.decode()] = stream.read(int(header[1]) + 1)[:-1]
        return found

    def entries(self, tree: str) -> Entries:
        lines = self._git_about(tree)("ls-tree", "-z", tree).split("\0")[:-1]
        return {name: entry for entry, name in (line.split("\t", 1) for line in lines)}

    def files(self, commit: str) -> dict[str, tuple[str, str]]:
        """By path, each with its mode and its blob. A submodule has its pinned commit."""
        lines = self.git("ls-tree", "-r", "-z", commit).split("\0")[:-1]
        return {path: (entry[:6], entry[-40:]) for entry, path in (line.split("\t", 1) for line in lines)}

    def links(self, commit: str) -> Mapping[str, str]:
        """The blobs of its symbolic links, by path. Only what differs from the last commit asked about is read."""
        (last, links), tree = self._last_links, self._git_about(commit)("rev-parse", f"{commit}^{{tree}}")
        changes = {change.path: change for change in self.changes(last, tree)} if tree != last else {}
        links = {path: blob for path, blob in links.items() if path not in changes}
        links |= {path: change.after for path, change in changes.items() if change.after and change.mode == LINK}
        self._last_links = (tree, links)
        return links

    def file_sizes(self, commit: str) -> dict[str, int]:
        """Of its plain files, by path. One whose name is not UTF-8 is left out, as no task could name it."""
        rows = (row.split("\t", 1) for row in self.git("ls-tree", "-r", "-l", "-z", commit).split("\0")[:-1])
        plain = ((path, entry) for entry, path in rows if entry.startswith("100"))
        return {path: int(entry.split()[3]) for path, entry in plain if not re.search("[\udc80-\udcff]", path)}

    def changes(self, old: str, new: str, *options: str) -> list[Change]:
        fields = self.git("diff-tree", "-r", "-z", "--no-renames", old, new, *options).split("\0")[:-1]
        return [
            Change(path, _present(before), _present(after), mode)
            for header, path in zip(fields[::2], fields[1::2], strict=True)
            for _, mode, before, after, _ in [header.split()]
        ]

    def merge(self, ours: str, theirs: str, *, attributes: Path | None = None) -> Merge:
        """Conflicts among locks do not count: that folder is rebuilt from the claims."""
        options = ("--write-tree", "--allow-unrelated-histories", "--messages", "-z")
        settings = ("-c", f"core.attributesFile={attributes}") if attributes else ()
        output = self.git(*settings, "merge-tree", *options, ours, theirs, ok=(0, 1))
        listing, _, messages = output.partition("\0\0")
        tree, *entries = listing.split("\0")
        if not tree:  # it exits 1 for an unknown revision as it does for a conflict
            raise GitError(f"git merge-tree could not merge {theirs} into {ours}")
        stages: dict[str, dict[str, tuple[str, str]]] = {}
        for header, path in (entry.split("\t", 1) for entry in entries if entry):
            if not _in_lock_folder(path):
                mode, blob, stage = header.split()
                stages.setdefault(path, {})[stage] = (mode, blob)
        contents = {path: sides for path, found in stages.items() if (sides := _sides(found))}
        as_text = re.findall("(?<![^\0])1\0([^\0]+)\0Auto-merging\0", messages)
        clean = tuple(path for path in as_text if path not in stages and not _in_lock_folder(path))
        return Merge(tree, tuple(stages), contents, clean, (ours, theirs))

    def merge_bases(self, commit: str, *others: str) -> list[str]:
        """Of `commit`, and a merge of the others. After criss-cross merges there are several."""
        return self._git_about(commit, *others)("merge-base", "--all", commit, *others, ok=(0, 1)).split()

    def merged(self, commits: Sequence[str]) -> str:
        """One commit that joins them, with any conflicts marked, as git makes a base out of several."""
        first, *others = commits
        for other in others:
            first = self.commit(self.merge(first, other).tree, [first, other], "Stand in")
        return first

    def revert(self, tip: str, before: str, after: str) -> Merge:
        """`tip` without the change from `before` to `after`. The stand-ins make `after` the base, as git 2.38 needs."""
        ours, theirs = (self.commit(f"{side}^{{tree}}", [after], "Stand in") for side in (tip, before))
        return self.merge(ours, theirs)

    def store(self, content: bytes) -> str:
        return self.git("hash-object", "-w", "--stdin", input=content)

    def tree(self, entries: Entries) -> str:
        listing = "".join(f"{entry}\t{name}\0" for name, entry in entries.items())
        return self._cached_git("mktree", "-z", input=os.fsencode(listing))

    def tree_with(self, tree: str | None, path: str, blob: str) -> str:
        """A copy of the tree in which a file has this content."""
        name, _, rest = path.partition("/")
        entries = self.entries(tree) if tree else {}
        mode, kind, old = entries.get(name, "- - -").split()
        if rest:
            return self.tree(
                entries | {name: f"040000 tree {self.tree_with(old if kind == 'tree' else None, rest, blob)}"}
            )
        return self.tree(entries | {name: f"{mode if mode == '100755' else '100644'} blob {blob}"})

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """The same request may give the same commit again, with its first date."""
        options = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
        git = self._git_about(tree, *parents)
        return git("commit-tree", tree, *options, input=message.encode(errors="replace") + b"\n")

    def commit_with(self, parent: str, files: Mapping[str, bytes], message: str) -> str:
        """A commit in which the files have this content: `parent` itself, if they have it there."""
        tree = before = self.git("rev-parse", f"{parent}^{{tree}}")
        for path, content in files.items():
            tree = self.tree_with(tree, path, self.store(content))
        return parent if tree == before else self.commit(tree, [parent], message)

    def move(self, ref: str, new: str, old: str | None) -> None:
        """Compare and swap."""
        self.git("update-ref", ref, new, old or "")

    def split(self, tree: str) -> "Layout":
        code = self.entries(tree)
        _, kind, folder = code.pop(LOCK_FOLDER, "- - -").split()
        inside = self.entries(folder) if kind == "tree" else {}
        locks = {name: entry.split()[2] for name, entry in inside.items() if is_lock(name)}
        return Layout(code, {name: entry for name, entry in inside.items() if name not in locks}, locks)

    def join(self, layout: "Layout") -> str:
        folder = layout.beside_locks | {name: f"100644 blob {blob}" for name, blob in layout.locks.items()}
        return self.tree(layout.code | ({LOCK_FOLDER: f"040000 tree {self.tree(folder)}"} if folder else {}))

    def _git_about(self, *names: str) -> Callable[..., str]:
        """Objects never change and are never dropped, so answers about ids are cached. A ref may have moved."""
        return self._cached_git if all(map(_OBJECT_ID.fullmatch, names)) else self.git


@dataclass(frozen=True)
class Layout:
    """The top of a tree, taken apart so that locks can change without touching the rest."""

    code: Entries
    beside_locks: Entries  # the folder's README, and whatever else the user keeps there
    locks: Mapping[str, str]  # name to blob


def with_notes_of(source: Entries, entries: Entries) -> Entries:
    """The top of a tree, with the notes' folder as `source` has it, or lacks it."""
    notes = {name: entry for name, entry in source.items() if name == NOTES_FOLDER}
    return {name: entry for name, entry in entries.items() if name != NOTES_FOLDER} | notes


def _sides(stages: Mapping[str, tuple[str, str]]) -> Sides | None:
    """None if a side has no plain file there, or they have added it with different modes."""
    modes = {mode for mode, _ in stages.values()}
    if not ({"2", "3"} <= stages.keys() and modes <= {"100644", "100755"} and ("1" in stages or len(modes) == 1)):
        return None
    return Sides(stages["1"][1] if "1" in stages else None, stages["2"][1], stages["3"][1])


def _present(blob: str) -> str | None:
    return blob if blob.strip("0") else None


def _in_lock_folder(path: str) -> bool:
    return path.partition("/")[0] == LOCK_FOLDER
