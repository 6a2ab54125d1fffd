"""Reads from the branch what a journal that has lost its end no longer knows."""

from orchestrator.journal.events import BranchMoved, Event, JournalCaughtUp, UserPushed
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.user_commits import BRANCH_SUBJECT, PUSH_SUBJECT, REWRITE_SUBJECT

_IS_BRANCH_TIP = {PUSH_SUBJECT: None, BRANCH_SUBJECT: True, REWRITE_SUBJECT: True}


def starting_commit(repository: Repository, tip: str) -> str:
    """The newest commit on the first-parent line that swarm did not make, or else the oldest."""
    line = [
        entry.split(" ", 1) for entry in repository.git("log", "--first-parent", "--format=%H %cn", tip).split("\n")
    ]
    return next((commit for commit, committer in line if committer != "swarm"), line[-1][0])


def missed_events(repository: Repository, known: str, tip: str) -> list[Event]:
    """They bring the journal from `known` to `tip`, which is then taken as the user's word, and measured afresh."""
    events: list[Event] = []
    landings = 0
    log = repository.git(
        "log", "--first-parent", "--merges", "--reverse", "-z", "--format=%H %P%n%s", f"{known}..{tip}"
    )
    for header, _, subject in (entry.partition("\n") for entry in log.split("\0") if entry):
        commit, _, *merged = header.split()
        if subject in _IS_BRANCH_TIP:
            events += [BranchMoved(commit), UserPushed(merged[0], _IS_BRANCH_TIP[subject], subject == REWRITE_SUBJECT)]
        else:
            landings += len(merged)
    return [*events, BranchMoved(tip), UserPushed(tip, is_branch_tip=False), JournalCaughtUp(landings)]
