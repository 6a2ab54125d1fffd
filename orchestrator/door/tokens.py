"""What each token may do. The door knows nothing else about who is asking."""

import secrets
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum

from orchestrator.door.rate_limits import TokenBucket, Traffic
from orchestrator.journal.team import Session

DEMOTED_KEPT = 500
COMMITS_KNOWN = 16

Handler = Callable[..., Awaitable[object]]


@dataclass(frozen=True)
class Push:
    ref: str
    commit: str | None  # None asks for the ref's deletion
    options: tuple[str, ...] = ()


class PushStatus(Enum):
    ACCEPTED = "accepted"
    REFUSED = "refused"
    QUEUED = "queued"


@dataclass(frozen=True)
class Verdict:
    answer: PushStatus
    message: str


def known_commits() -> deque[str]:
    return deque(maxlen=COMMITS_KNOWN)


@dataclass(frozen=True)
class Permissions:
    calls: Mapping[str, Handler] = field(default_factory=dict)
    fetch: bool = False
    push: Callable[[Push], Awaitable[Verdict]] | None = None
    output: Callable[[AsyncIterator[bytes]], Awaitable[None]] | None = None
    model_for: Session | None = None  # the session that its model calls are charged to
    hosts: bool = False
    on_use: Callable[[], None] = lambda: None
    tell: Callable[[str], None] = lambda news: None
    has: deque[str] = field(default_factory=known_commits)  # that its clone has lately fetched or pushed
    goes_first: bool = False  # its fetches wait for no others
    quotas: dict[Traffic, TokenBucket] = field(default_factory=dict)


class TokenRegistry:
    """Tokens live in memory alone, so none outlasts its supervisor."""

    def __init__(self) -> None:
        self._passes: dict[str, Permissions] = {}
        self._demoted: deque[str] = deque()

    def issue(self, permissions: Permissions) -> str:
        token = f"swarm-{secrets.token_hex(16)}"
        self._passes[token] = permissions
        return token

    def demote(self, token: str, permissions: Permissions) -> None:
        """For a session that has ended. Only a straggler can still use the token, so the oldest are forgotten."""
        self._passes[token] = permissions
        self._demoted.append(token)
        if len(self._demoted) > DEMOTED_KEPT:
            self.revoke(self._demoted.popleft())

    def revoke(self, token: str) -> None:
        self._passes.pop(token, None)

    def find(self, token: str) -> Permissions | None:
        return self._passes.get(token)
