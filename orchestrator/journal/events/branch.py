"""Events about the shared branch and the pushes to it."""

from dataclasses import dataclass

PATHS_KEPT = 20


@dataclass(frozen=True)
class UpstreamCreated:
    branch: str
    commit: str


@dataclass(frozen=True)
class BranchMoved:
    commit: str


@dataclass(frozen=True)
class UserPushed:
    commit: str
    is_branch_tip: bool | None = None  # or it came from another branch or clone. None if that is not known
    is_rewrite: bool = False  # it replaces commits of theirs that the branch held


@dataclass(frozen=True)
class JournalCaughtUp:
    """The journal had lost its end, and has been brought up to the branch."""

    landings: int  # that it had missed


@dataclass(frozen=True)
class PushQueued:
    session: int
    commit: str
    paths: tuple[str, ...] = ()  # the first of those that it changes


@dataclass(frozen=True)
class PushLanded:
    session: int
    commit: str
    subject: str


@dataclass(frozen=True)
class PushRefused:
    session: int
    commit: str
    message: str
    broken: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reverted:
    session: int
    tried: str
    commit: str
    subject: str
    reason: str


BranchEvent = (
    UpstreamCreated | BranchMoved | UserPushed | PushQueued | PushLanded | PushRefused | Reverted | JournalCaughtUp
)
