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
