"""What can be read from a test's id alone: the test that it is a case of, and which parts of it vary.

The pytest plugin loads this module on the project's own Python, so it imports nothing else of the package.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

#: Stands in an id for text that differs from run to run. Such an id is a template.
VARIES = "<*>"

#: Follows the number in a duration.
UNIT = r" ?(?:[nµμum]?s|secs?|(?:milli)?seconds)"

_DURATION = re.compile(rf"\b\d[\d.]{{0,20}}{UNIT}\b")
_NAMESAKE = re.compile(r" #\d+\Z")
#: Where the part of an id that names one case begins.
_CASE = re.compile(
    r"(?<=[\w)])\[.*\]\Z"  # pytest's and JUnit's parameters
    r"|(?<=::)\[\d+\] "  # JUnit 5's display names
    r"| with data set [#\"]"  # PHPUnit
    r"|(?<=\w)/\d+\Z"  # GoogleTest
    r"|::case_\d+\w*\Z"  # rstest
    r"|(?<=::)\d+\Z",  # a TAP point without a description
    re.DOTALL,
)
_GO_PARENT = re.compile(r"::(?:Test|Fuzz)\w*/")


def family(test: str) -> str:
    """What the id shares with its namesakes, and with the other cases of its parametrized test."""
    start = test.find("::")
    if start < 0:
        return test
    test = _without_durations(test)
    if " #" in test:
        test = _NAMESAKE.sub("", test) if " data set #" not in test else test
    if case := _CASE.search(test, start):
        test = test[: case.start()]
    return test[: parent.end()] if (parent := _GO_PARENT.search(test, start)) else test


def within_family(test: str) -> str:
    """The rest of the id, which tells the test from the others of its family."""
    return _without_durations(test)[len(family(test)) :]


def _without_durations(test: str) -> str:
    """Nothing says whether `waits 9ms` was typed or timed."""
    place, separator, name = test.partition("::")
    return place + separator + _DURATION.sub(VARIES, name)


def numbered(test: str, count: int) -> str:
    """The id of the `count`th test of this name."""
    return test if count == 1 else f"{test} #{count}"


def unnumbered(test: str) -> str:
    return _NAMESAKE.sub("", test)


class Templates:
    """The templates among some ids, indexed by how they start."""

    def __init__(self, tests: Iterable[str]) -> None:
        self._by_start: dict[str, set[str]] = {}
        for test in tests:
            if VARIES in test:
                self._by_start.setdefault(test.partition(VARIES)[0], set()).add(unnumbered(test))
        self._lengths = {len(start) for start in self._by_start}

    def __bool__(self) -> bool:
        return bool(self._by_start)

    def matching(self, test: str) -> list[str]:
        """Those that the id fits, the most specific first."""
        near = {template for length in self._lengths for template in self._by_start.get(test[:length], ())}
        found = (template for template in near if _fits(unnumbered(test), template))
        return sorted(found, key=lambda template: (-len(template), template))


def _fits(test: str, template: str) -> bool:
    first, *middle, last = template.split(VARIES)
    position = len(first)
    for part in middle:
        if (position := test.find(part, position)) < 0:
            return False
        position += len(part)
    return test.startswith(first) and test[position:].endswith(last) and test.count("::") == template.count("::")
