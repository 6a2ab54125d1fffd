"""State for a run that is only a trial, and leaves nothing behind."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.project import Project
from orchestrator.sandbox.choose import sweep
from orchestrator.sandbox.local import remove_tree
from orchestrator.shipped import cache_folder


@contextmanager
def scratch_project(root: Path, purpose: str) -> Iterator[Project]:
    """Always in the same place for one repository, so that a trial clears what a killed one left. Logs stay."""
    folder = cache_folder() / "trials" / f"{Project.at(root).id}-{purpose}"
    project = Project.at(folder)
    with project.locked():
        _clear(project)
        remove_tree(project.logs)
        try:
            yield project
        finally:
            _clear(project)


def _clear(project: Project) -> None:
    asyncio.run(sweep(project))
    remove_tree(project.upstream)
    for file in project.state.glob("*.db*"):
        file.unlink()
