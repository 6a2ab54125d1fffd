"""What swarm asks of a forge. A user is a login name, or "" for a deleted or unknown account."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from orchestrator.errors import SwarmError


class ForgeError(SwarmError):
    """If it `is_passing`, the same call may work later with nothing changed: after `retry_after` seconds, if known."""

    def __init__(
        self, message: str, *, is_passing: bool = False, retry_after: float | None = None, status: int | None = None
    ) -> None:
        super().__init__(message)
        self.is_passing = is_passing
        self.retry_after = retry_after
        self.status = status  # HTTP's, if the forge refused the request itself


@dataclass(frozen=True)
class Comment:
    author: str
    body: str


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str
    author: str
    labelled_by: str  # who last put the label on it
    url: str
    comments: tuple[Comment, ...] = ()
    edited_after_label: bool = False  # the title or body may not be what `labelled_by` saw


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    head: str  # a commit. For a moment after a push, it can still be the one before
    base: str  # a branch
    title: str
    body: str


@dataclass(frozen=True)
class Feedback:
    id: str  # stable, and unique in the repository. A check that fails again on the same commit keeps its id
    kind: Literal["comment", "check"]
    author: str  # "" for a check
    body: str
    path: str = ""
    line: int = 0
    url: str = ""


@dataclass(frozen=True)
class GitRemote:
    url: str
    env: Mapping[str, str] = field(repr=False)  # with these variables, git sends the token to `url` alone


class Forge(Protocol):
    """Every call blocks, has a timeout, never waits out a rate limit, and fails with `ForgeError`."""

    def issues(self, label: str) -> list[Issue]:
        """The open issues with this label, oldest first."""

    def can_write(self, user: str) -> bool:
        """Whether the user may push to the repository, as of now."""

    def pull_request(self, branch: str) -> PullRequest | None:
        """The newest, in any state, from this branch of the repository itself and not of a fork."""

    def open_pull_request(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        """Returns the branch's open pull request if it has one, so it is safe to call again after any failure."""

    def update_pull_request(self, number: int, base: str, title: str, body: str) -> None: ...

    def close_pull_request(self, number: int) -> None: ...

    def feedback(self, pull: PullRequest) -> list[Feedback]:
        """Unresolved comments and reviews by anyone, and the checks whose latest result on the head is a failure."""

    def remote(self) -> GitRemote: ...
