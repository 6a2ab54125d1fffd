"""What one suite may need of another, which limits how suites can be reordered and sharded."""

import os
from collections.abc import Mapping, Sequence

from test_harness.config import Suite
from test_harness.selection import Patterns

_COMPILED = ("cargo", "nextest", "ctest", "maven", "gradle")


def is_command(suite: Suite) -> bool:
    """Nothing is known of what it does."""
    return not (suite.preset or suite.files or suite.lister)


def may_build(suite: Suite) -> bool:
    """Whether running its tests, apart from its `build`, may leave a program for others to use."""
    return is_command(suite) or suite.preset in _COMPILED or suite.lister is not None


def prerequisites(suite: Suite, suites: Sequence[Suite]) -> list[Suite]:
    """The earlier suites that may build what this one tests, if it builds nothing itself."""
    return [] if suite.build or suite.preset else list(filter(may_build, suites[: suites.index(suite)]))


def is_divisible(suite: Suite, suites: Sequence[Suite]) -> bool:
    """The other suites run whole, in the first shard."""
    if suite.preset == "pytest":  # a node's id depends on whether another suite has run it too
        return not any(other.runs_pytest and is_command(other) for other in suites)
    return bool(suite.preset or suite.cases or suite.lister) and not any(map(is_command, prerequisites(suite, suites)))


def in_order(suites: Sequence[Suite], first: Sequence[str], files: dict[str, dict[str, str]]) -> list[Suite]:
    """Those that may hold one of the `first` tests lead, after their prerequisites."""
    ordered: dict[Suite, None] = {}
    for holder in _holders(suites, first, files) if len(suites) > 1 else ():
        ordered |= dict.fromkeys([*prerequisites(holder, suites), holder])
    return list(ordered | dict.fromkeys(suites))


def _holders(suites: Sequence[Suite], tests: Sequence[str], files: Mapping[str, Mapping[str, str]]) -> list[Suite]:
    """A pytest suite whose command names other paths is passed over."""
    by_name, holders = {suite.name: suite for suite in suites}, dict[Suite, None]()
    paths = {suite: _paths_in(suite.run) for suite in suites if suite.runs_pytest}
    for test in tests:
        if named := by_name.get(test.partition("::")[0]):
            holders[named] = None
        elif listed := [by_name[name] for name, ids in files.items() if test in ids]:
            holders[listed[0]] = None
        else:
            holders |= {suite: None for suite, own in paths.items() if not own or test in own}
    return list(holders)


def _paths_in(command: str) -> Patterns:
    words = command.partition("pytest ")[2].split()
    return Patterns(word for word in words if word != "." and os.path.exists(word))
