"""Where the shared branch stands."""

from collections import deque
from dataclasses import dataclass, field

from orchestrator.journal.events import PushLanded

LANDINGS_KEPT = 64


@dataclass(frozen=True)
class UserMerge:
    """The team's branch took in `commit`, and `result` was its next commit."""

    commit: str
    result: str
    is_branch_tip: bool | None = True
    is_rewrite: bool = False


@dataclass(slots=True)
class LandedWork:
    """A push that is on the branch."""

    push: PushLanded
    landing: str  # the branch's commit that brought it
    base: str  # the queued work that it was built on, if any
    held: tuple[str, ...]  # its session's tasks at the time
    finished: tuple[str, ...] = ()
    is_reverted: bool = False
    reverted_in: str = ""  # the branch's commit

    @property
    def tasks(self) -> tuple[str, ...]:
        """Those that it finished or, if it finished none, those that its session held."""
        return self.finished or self.held


@dataclass
class BranchState:
    branch: str = ""
    base: str = ""
    tip: str = ""
    user_commit: str = ""  # the last of the user's that the branch holds
    user_pushes: int = 0
    code_version: int = 0  # counts changes to the branch, apart from locks and notes
    landings: int = 0
    user_merges: list[UserMerge] = field(default_factory=list)  # but none that is known to be from another branch
    recent_landings: deque[PushLanded] = field(default_factory=lambda: deque(maxlen=LANDINGS_KEPT))
    pushes: dict[str, LandedWork] = field(default_factory=dict)  # by the pushed commit, oldest first

    def pushes_by_task(self) -> dict[str, list[LandedWork]]:
        found: dict[str, list[LandedWork]] = {}
        for work in self.pushes.values():
            for task in work.tasks:
                found.setdefault(task, []).append(work)
        return found
