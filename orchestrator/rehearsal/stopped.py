"""Which of the user's own commits their settings would have stopped, had an agent pushed them."""

from collections.abc import Iterator, Mapping

from orchestrator.rehearsal.history import Commit, CommitRange
from orchestrator.rules.paths import Protection
from orchestrator.text import counted, one_line
from orchestrator.upstream.guard import trespass
from orchestrator.upstream.repository import Repository

COMMITS_SHOWN = 10


def trespasses(repository: Repository, protection: Protection, history: CommitRange) -> dict[Commit, str]:
    """Each with the reason, less the remedy that an agent would be given."""
    found = {
        commit: trespass(repository, protection, repository.changes(f"{commit.id}^", commit.id), f"{commit.id}^")
        for commit in history.commits
    }
    return {commit: problem.partition(": only the user")[0] for commit, problem in found.items() if problem}


def stopped_lines(history: CommitRange, reasons: Mapping[Commit, str]) -> Iterator[str]:
    stopped, commits = [commit for commit in history.commits if commit in reasons], len(history.commits)
    yield f"Your settings would have stopped {len(stopped)} of {counted(commits, 'commit')}{':' if stopped else '.'}"
    yield from (f"  {commit.id[:7]} {one_line(reasons[commit], 160)}" for commit in stopped[:COMMITS_SHOWN])
    yield from [f"  and {len(stopped) - COMMITS_SHOWN} more"] if stopped[COMMITS_SHOWN:] else []
