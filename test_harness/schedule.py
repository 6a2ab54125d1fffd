"""Which of the wanted tests are this run's to do, and which go first.

The pytest plugin loads this module on the project's own Python, so it imports nothing else of the package.
"""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple


class Shard(NamedTuple):
    """One of several runs that share the tests."""

    number: int = 1
    total: int = 1

    def holds(self, key: str) -> bool:
        return self.total == 1 or shard_of(key, self.total) == self.number


class Schedule(NamedTuple):
    shard: Shard = Shard()
    #: Ids, the most urgent first.
    first: Sequence[str] = ()


def shard_of(key: str, total: int) -> int:
    """From 1. It depends on nothing but the key, such as a file's path, so two trees split alike."""
    # Not the hash of the sampling ring, or a sample could fall into few shards.
    digest = blake2b(key.encode(errors="backslashreplace"), digest_size=8, person=b"shard").digest()
    return int.from_bytes(digest, "big") % total + 1
