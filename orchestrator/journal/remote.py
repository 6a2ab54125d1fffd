"""Where the followed branch, the published branches and their pull requests stand."""

from collections import Counter
from dataclasses import dataclass, field

from orchestrator.journal import events as ev


@dataclass
class RemoteState:
    followed: str = ""  # the last of its commits that the branch holds
    conflicts: dict[str, ev.RemoteConflicts] = field(default_factory=dict)  # by the task that merges each
    versions: dict[str, list[ev.Published]] = field(default_factory=dict)  # of each branch, oldest first
    pull_requests: dict[str, ev.PullRequestSeen] = field(default_factory=dict)  # by branch
    feedback: set[str] = field(default_factory=set)  # the items that have been seen
    fixes: dict[str, str] = field(default_factory=dict)  # tasks made of feedback, each with its branch
    check_fixes: Counter[str] = field(default_factory=Counter)  # by branch
    problems: dict[str, str] = field(default_factory=dict)  # by source

    @property
    def branches(self) -> dict[str, ev.Published]:
        return {branch: versions[-1] for branch, versions in self.versions.items()}
