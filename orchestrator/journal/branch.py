"""Where the shared branch stands."""

from dataclasses import dataclass


@dataclass
class BranchState:
    branch: str = ""
    base: str = ""
    tip: str = ""
    user_commit: str = ""  # the last of the user's that the branch holds
    user_pushes: int = 0
    code_version: int = 0  # counts changes to the branch, apart from locks and notes
    landings: int = 0
