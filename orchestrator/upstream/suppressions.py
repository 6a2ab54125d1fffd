"""Finds the suppressions that a push adds to checked files."""

from collections.abc import Iterable

from orchestrator.rules import checkers
from orchestrator.rules.checkers import Suppression
from orchestrator.rules.paths import Protection
from orchestrator.upstream.repository import Change, Repository


def new_suppressions(repository: Repository, protection: Protection, work: Iterable[Change]) -> list[Suppression]:
    if not protection.checkers.globs:
        return []
    changes = [change for change in work if protection.checkers.covers(change.path) and change.mode != "160000"]
    contents = repository.blobs(blob for change in changes for blob in (change.before, change.after) if blob)
    before, after = (
        [found for c in changes for found in checkers.suppressions_in(c.path, contents.get(getattr(c, side), b""))]
        for side in ("before", "after")
    )
    return checkers.added(before, after, {change.path for change in changes if not change.after})
