"""Outside a run, brings a journal that has lost its end up to the team's branch."""

import asyncio
import sys
from contextlib import closing, suppress

from orchestrator.journal.events import BranchMoved, UpstreamCreated
from orchestrator.journal.store import Journal, last_event
from orchestrator.project import Project, ProjectBusy
from orchestrator.supervisor.upstream_setup import resume_upstream, upstream_head
from orchestrator.upstream.repository import Repository


def catch_up(project: Project) -> None:
    """Whoever asks the journal what has landed calls this first. A run does the same as it starts."""
    project.check_format()
    if project.is_running() or not (head := upstream_head(project)):
        return
    last = last_event(project.journal, (UpstreamCreated, BranchMoved))
    known = last.commit if isinstance(last, UpstreamCreated | BranchMoved) else None
    if known != head[1] and not (known and _is_for_a_run(Repository(project.upstream), known, head[1])):
        with suppress(ProjectBusy), project.locked(), closing(Journal(project.journal)) as journal:
            asyncio.run(resume_upstream(project, journal, lambda text: print(text, file=sys.stderr)))


def _is_for_a_run(repository: Repository, known: str, tip: str) -> bool:
    """A move that a crash left unfinished, or a ref that was set by hand: the journal has missed nothing."""
    return repository.kind_of(known) == "commit" and not repository.contains(tip, known)
