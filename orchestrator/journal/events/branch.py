"""Events about the shared branch and the pushes to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from orchestrator.text import printable

PATHS_KEPT = 20


def first_paths(paths: Iterable[str]) -> tuple[str, ...]:
    """As an event holds them."""
    return tuple(map(printable, islice(paths, PATHS_KEPT)))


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
    changed: tuple[str, ...] = ()  # of each list of paths, only the first
    added: tuple[str, ...] = ()  # but for tests and their data
    new_tests: tuple[str, ...] = ()  # files that are named like tests
    removed_tests: tuple[str, ...] = ()
    resolved: dict[str, str] = field(default_factory=dict, hash=False)  # the paths that conflicted, and how
    tried: str = ""  # the gate's merge, if there were any
    suppressions: tuple[str, ...] = ()  # that it adds, each with its place
    explanations: tuple[str, ...] = ()  # why it changes what guarded tests expect


@dataclass(frozen=True)
class PushRefused:
    session: int
    commit: str
    message: str
    broken: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    outdated: tuple[str, ...] = ()  # guarded tests whose old versions fail


@dataclass(frozen=True)
class Reverted:
    session: int
    tried: str
    commit: str
    subject: str
    reason: str
    pushes: tuple[str, ...] = ()  # if the user asked for it


BranchEvent = (
    UpstreamCreated | BranchMoved | UserPushed | PushQueued | PushLanded | PushRefused | Reverted | JournalCaughtUp
)
