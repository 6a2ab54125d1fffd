"""Takes a pushed commit apart: its work, its locks, and what it says about itself."""

import os
import re
from dataclasses import dataclass

from orchestrator.errors import Refusal
from orchestrator.rules.locks import LockChange
from orchestrator.tasks import LOCK_FOLDER
from orchestrator.text import one_line
from orchestrator.upstream.repository import Change, Repository

RETIRE_TRAILER = "Retires"
MAX_LOCK_BYTES = 64 * 1024
MAX_NAME_BYTES = 255
MAX_COMMITS_READ = 1000

_MARKER = "^(<{7}|>{7}) "


@dataclass(frozen=True)
class Incoming:
    commit: str
    is_new: bool = False
    work: tuple[Change, ...] = ()
    locks: tuple[LockChange, ...] = ()
    subject: str = ""
    retires: tuple[str, ...] = ()
    base: str = ""  # where it parted from the branch


def examine(repository: Repository, tip: str, commit: str, max_bytes: int) -> Incoming:
    """What `commit` changes since it parted from the branch. Refuses what no merge could mend."""
    bases = repository.git("merge-base", "--all", tip, commit, ok=(0, 1)).split()
    if not bases:
        raise Refusal("this commit shares no history with the branch. Redo the change on top of it.")
    if commit in bases:
        return Incoming(commit)

    # After criss-cross merges there are several bases. Only what differs from all of them is the agent's doing.
    changes, *others = (repository.changes(base, commit) for base in bases)
    for other in others:
        paths = {change.path for change in other}
        changes = [change for change in changes if change.path in paths]
    work = tuple(change for change in changes if not change.in_lock_folder)
    locks = [change for change in changes if change.in_lock_folder]

    sizes = _check_size(repository, tip, commit, max_bytes)
    for lock in locks:
        if lock.after and (not lock.mode.startswith("100") or sizes.get(lock.after, 0) > MAX_LOCK_BYTES):
            raise Refusal(f"{one_line(lock.path)} must be a plain file of {MAX_LOCK_BYTES // 1024} KB at most.")
    for change in work:
        if change.mode == "160000" and change.before is None:
            raise Refusal(f"{one_line(change.path)} is a nested repository. Remove its .git, and commit its files.")
        if change.after and any(len(part) > MAX_NAME_BYTES for part in os.fsencode(change.path).split(b"/")):
            raise Refusal(f"{one_line(change.path)} has a name too long to be checked out. Shorten it.")
    if work:
        _check_markers(repository, bases[0], commit, {change.path for change in work})
    subject, retires = _read_messages(repository, tip, commit)
    lock_changes = (LockChange(lock.path.removeprefix(f"{LOCK_FOLDER}/"), lock.before, lock.after) for lock in locks)
    return Incoming(commit, True, work, tuple(lock_changes), subject, retires, bases[0])


def _check_size(repository: Repository, tip: str, commit: str, max_bytes: int) -> dict[str, int]:
    """A pack can be small and its contents huge, and a file that a later commit deletes is still in the history."""
    objects = repository.git.raw("rev-list", "--objects", commit, f"^{tip}")
    listing = repository.git("cat-file", "--batch-check=%(objectname) %(objectsize) %(rest)", input=objects)
    rows = [
        (name, int(size), path) for name, size, path in (line.split(" ", 2) for line in listing.split("\n") if line)
    ]
    if (total := sum(size for _, size, _ in rows)) > max_bytes:
        largest = max(rows, key=lambda row: row[1])[2]
        raise Refusal(
            f"these commits add {total / 2**20:.0f} MB, and the limit is {max_bytes / 2**20:.0f} MB. "
            f"Rewrite them without {one_line(largest)}."
        )
    return {name: size for name, size, _ in rows}


def _check_markers(repository: Repository, base: str, commit: str, paths: set[str]) -> None:
    def markers(blob: str | None) -> int:
        return len(re.findall(_MARKER.encode(), repository.git.raw("cat-file", "blob", blob), re.M)) if blob else 0

    for change in repository.changes(base, commit, f"-G{_MARKER}"):
        if change.path in paths and markers(change.after) > markers(change.before):
            raise Refusal(f"{one_line(change.path)} holds conflict markers. Resolve them, commit, and push again.")


def _read_messages(repository: Repository, tip: str, commit: str) -> tuple[str, tuple[str, ...]]:
    """The subject of the newest commit that is not a merge or lock traffic, and all retirement trailers."""
    layout = f"%P%n%s%n%(trailers:key={RETIRE_TRAILER},valueonly,unfold)"
    log = repository.git("log", "-z", f"-{MAX_COMMITS_READ}", f"--format={layout}", commit, f"^{tip}")
    commits = [record.split("\n") for record in log.split("\0") if record]
    subjects = [subject for parents, subject, *_ in commits if " " not in parents and not subject.startswith("Done: ")]
    retires = [value.strip() for _, _, *values in commits for value in values if value.strip()]
    return one_line(subjects[0] if subjects else commits[0][1], 100), tuple(retires)
