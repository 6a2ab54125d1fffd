"""Which tests a run wants: those named, cut down to an agent's sample.

The pytest plugin loads this module on the project's own Python, so of the package it imports only `ids`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from .ids import VARIES, Templates

RING = 1_000_000

_BOUNDARY = re.compile(r"/|::|\[")
_WILDCARD = re.compile(r"<\*>|[*?\[]")
_GLOB_PART = re.compile(r"<\*>|\*\*/|\*+|\?|\[!?(?:\w-\w|\w)+\]|.", re.DOTALL)


def matches(pattern: str, test_id: str, suite: str | None = None) -> bool:
    """Whether a TEST argument names this test: as its id, a prefix at a boundary, a glob, or its `suite`'s name."""
    return pattern == suite or test_id in _single(pattern)


class Patterns:
    """TEST patterns and exact ids, indexed so that thousands of them cost no more per test than one."""

    def __init__(self, patterns: Iterable[str] = (), ids: Iterable[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self.ids = frozenset(ids)
        self._literals: dict[str, list[str]] = {}
        for pattern in self.patterns:
            self._literals.setdefault(_tidy(pattern), []).append(pattern)
        starts = {pattern: _WILDCARD.split(_tidy(pattern))[0] for pattern in self.patterns if _WILDCARD.search(pattern)}
        self._glob_starts = set(starts.values())
        #: Each glob stands under the longest prefix that all its tests have, or under None.
        self._globs: dict[str | None, dict[str, re.Pattern[str]]] = {}
        for pattern, start in starts.items():
            prefix = [None, *list(_prefixes(start))[1:]][-1]
            self._globs.setdefault(prefix, {})[pattern] = _compile(_tidy(pattern))
        self._templates = Templates(self.ids)
        self._parents: set[str] | None = None

    def __bool__(self) -> bool:
        return bool(self.patterns or self.ids)

    def __contains__(self, test_id: str) -> bool:
        is_listed = test_id in self.ids or bool(self._templates and self._templates.matching(test_id))
        return is_listed or bool(self.patterns and self.matching(test_id))

    def cover(self, test_id: str) -> bool:
        """Whether the test is named, or lies within an exact id: that of a module or binary which failed whole."""
        return test_id in self or bool(self.ids and not self.ids.isdisjoint(_prefixes(test_id)))

    def matching(self, test_id: str) -> list[str]:
        """The patterns that name this test."""
        found = [pattern for prefix in _prefixes(test_id) for pattern in self._literals.get(prefix, ())]
        for prefix in (None, *_prefixes(test_id)) if self._globs else ():
            found += [pattern for pattern, glob in self._globs.get(prefix, {}).items() if glob.match(test_id)]
        return found

    def reach(self, group: str) -> bool:
        """Whether these could name the group (a suite, folder, file or parent test) or anything within it."""
        if self._parents is None:
            self._parents = {prefix for name in (*self._literals, *self.ids) for prefix in _prefixes(name)}
        return (
            group in self._parents
            or self.cover(group)
            or any(group.startswith(start) or group in _prefixes(start) for start in self._glob_starts)
        )


def unit_of(test_id: str, grouped: Container[str]) -> str:
    """What a sample takes or leaves whole: the test, or in one of the `grouped` suites its file or class."""
    suite_and_group = test_id.split("::", 2)[:2]
    return "::".join(suite_and_group) if suite_and_group[0] in grouped else test_id


class Sample(NamedTuple):
    """An arc of the ring on which every test has a fixed place, whatever other tests exist."""

    start: int
    width: int
    #: Tests on the arc that would not fit the time allowed.
    too_slow: frozenset[str] = frozenset()

    @classmethod
    def for_agent(cls, agent: int, percent: float) -> Sample:
        """Agents take consecutive arcs, so theirs are disjoint until the ring is covered."""
        width = -int(-RING * percent // 100)
        return cls((agent - 1) * width % RING, width)

    def __str__(self) -> str:
        return f"{100 * self.width / RING:.3g}% sample" + (f" less {len(self.too_slow)} slow" if self.too_slow else "")

    @property
    def is_everything(self) -> bool:
        return self.width >= RING and not self.too_slow

    def distance(self, test_id: str) -> int:
        """How far along the ring from this arc's start the test lies."""
        digest = blake2b(test_id.encode(errors="backslashreplace"), digest_size=8).digest()
        return (int.from_bytes(digest, "big") - self.start) % RING

    def holds(self, test_id: str) -> bool:
        return self.distance(test_id) < self.width and test_id not in self.too_slow


class Selection(NamedTuple):
    named: Patterns | None = None
    sample: Sample | None = None
    #: Tests that are in every sample.
    always: Patterns = Patterns()

    @property
    def is_everything(self) -> bool:
        return self.named is None and self.sample is None

    def wants(self, test_id: str) -> bool:
        if self.named is not None and not self.named.cover(test_id):
            return False
        return self.sample is None or self.sample.holds(test_id) or self.always.cover(test_id)

    def wants_within(self, parent: str) -> bool:
        """Like `wants`, for a test whose subtests are known only once it runs."""
        if self.named is not None and not self.named.reach(parent):
            return False
        return self.sample is None or self.sample.holds(parent) or self.always.reach(parent)

    def to_json(self) -> str:
        named = None if self.named is None else [self.named.patterns, self.named.ids]
        return json.dumps([named, self.sample, [self.always.patterns, self.always.ids]], default=list)

    @classmethod
    def from_json(cls, text: str) -> Selection:
        named, sample, always = json.loads(text)
        arc = sample and Sample(sample[0], sample[1], frozenset(sample[2]))
        return cls(named and Patterns(*named), arc, Patterns(*always))


@lru_cache(maxsize=4096)
def _single(pattern: str) -> Patterns:
    return Patterns([pattern])


def _tidy(pattern: str) -> str:
    return re.sub(r"^(\./)+|(/|::)$", "", pattern)


def _prefixes(test_id: str) -> Iterator[str]:
    yield test_id
    for boundary in _BOUNDARY.finditer(test_id):
        yield test_id[: boundary.start()]


def _compile(glob: str) -> re.Pattern[str]:
    body = "".join(_translate(part) for part in _GLOB_PART.findall(glob))
    return re.compile(rf"{body}(?:\Z|{_BOUNDARY.pattern})", re.DOTALL)


def _translate(part: str) -> str:
    if part == "**/":
        return "(?:.*/)?"
    if part[0] == "*" or part == VARIES:
        return ".*"
    if part == "?":
        return "."
    if len(part) == 1 or any(low > high for low, high in re.findall(r"(\w)-(\w)", part)):
        return re.escape(part)
    # Brackets are a character class to the shell, and a test's parameters to pytest.
    return f"(?:{part.replace('[!', '[^')}|{re.escape(part)})"
