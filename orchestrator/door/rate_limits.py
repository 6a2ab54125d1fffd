"""How much one token may send through the door, and how fast. Each limit is far above what honest work needs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum

MB = 1024**2


@dataclass(frozen=True)
class RateLimit:
    name: str
    a_second: float
    burst: int
    at_once: int
    size: int | None  # of a request that is read whole


class Traffic(Enum):
    CALL = RateLimit("calls", 50, 500, 64, 1 * MB)
    REPORT = RateLimit("reports", 1, 10, 2, 128 * MB)
    PROGRESS = RateLimit("progress reports", 50, 500, 2, 4 * MB)
    EVIDENCE = RateLimit("evidence files", 5, 50, 2, 12 * MB)
    FETCH = RateLimit("fetch requests", 20, 300, 16, 8 * MB)
    SUBMODULE = RateLimit("submodule requests", 200, 2000, 16, 8 * MB)  # a project may have hundreds
    PUSH = RateLimit("push requests", 2, 200, 16, None)
    MODEL = RateLimit("model calls", 10, 200, 32, 32 * MB)
    STREAM = RateLimit("connections", 200, 2000, 256, None)  # to allowed hosts, and for the log


class LimitExceeded(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class TokenBucket:
    """A token bucket."""

    limit: RateLimit
    used: float = 0
    open: int = 0
    when: float = field(default_factory=time.monotonic)

    @contextmanager
    def taken(self, size: int | None) -> Iterator[None]:
        limit, now = self.limit, time.monotonic()
        self.used, self.when = max(0, self.used - (now - self.when) * limit.a_second), now
        if limit.size and (size or 0) > limit.size:
            raise LimitExceeded(413, f"swarm takes {limit.name} of {limit.size // MB} MB at most. Send less.")
        # Not 429, which an agent CLI would report as the provider's rate limit.
        if self.used + 1 > limit.burst or self.open >= limit.at_once:
            rate = f"{limit.a_second:g} {limit.name} a second, and {limit.at_once} at once"
            raise LimitExceeded(503, f"swarm takes {rate}. Slow down.")
        self.used, self.open = self.used + 1, self.open + 1
        try:
            yield
        finally:
            self.open -= 1
