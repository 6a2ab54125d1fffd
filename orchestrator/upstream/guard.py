"""Holds a push's changes to the rules of protection."""

from collections.abc import Iterable
from functools import partial

from orchestrator.rules.paths import Protection
from orchestrator.rules.runner_settings import changes_settings, folder_ruled_by
from orchestrator.text import one_line
from orchestrator.upstream.repository import Change, Repository

_REMEDY = "only the user may change it. Undo that change, and push again. If it is wrong, `task ask --change PATH`."


def trespass(repository: Repository, protection: Protection, work: Iterable[Change]) -> str | None:
    """Why an agent may not make these changes, if it may not."""
    for change in (change for change in work if change.path not in protection.opened):
        if protection.forbids(change.path, is_new=change.before is None):
            return f"{one_line(change.path)} is protected: {_REMEDY}"
        folder = folder_ruled_by(change.path)
        is_near = folder is not None and protection.reaches(folder)
        if is_near and changes_settings(change.path, partial(_contents, repository, change)):
            return f"{one_line(change.path)} sets how protected tests are run, so that is protected too: {_REMEDY}"
    return None


def _contents(repository: Repository, change: Change) -> tuple[bytes, bytes]:
    """A link stands for its target's name, which is no valid manifest, and so counts as a change."""
    before, after = (
        repository.git.raw("cat-file", "blob", blob, ok=(0, 128)) if blob else b""
        for blob in (change.before, change.after)
    )
    return before, after
