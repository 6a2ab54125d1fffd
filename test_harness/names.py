"""TEST arguments: read as the user meant them, and each held to having run something."""

import os
from collections.abc import Sequence

from test_harness.files import find_files
from test_harness.presets import BY_FILE
from test_harness.project import Project
from test_harness.results import Status, UsageError
from test_harness.selection import Patterns
from test_harness.summary import Outcome

_SCRIPTS = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".rb")


def from_root(pattern: str, project: Project) -> str:
    """A path may be given from the current folder, or in full, as a shell completes it."""
    path, separator, rest = pattern.partition("::")
    if not path or not os.path.exists(path) or any(path == suite.name for suite in project.suites):
        return pattern
    relative = os.path.relpath(path, project.root)
    if relative == ".":
        return "*" + separator + rest
    return _suite_of(relative, project) + relative + separator + rest


def _suite_of(path: str, project: Project) -> str:
    """What stands before this path in an id. Where other suites go by plain paths, only a script's is clear."""
    holders = [s.name for s in project.suites if (s.preset in BY_FILE or s.lister) and _overlaps(path, s.dir)]
    plain = [suite for suite in project.suites if suite.runs_pytest or (suite.files and not suite.is_diagnostics)]
    if plain and (not path.endswith(_SCRIPTS) or any(path in find_files(suite.files) for suite in plain)):
        return ""
    return "*::" if len(holders) > 1 else "".join(f"{name}::" for name in holders)


def _overlaps(path: str, folder: str | None) -> bool:
    top = os.path.normpath(folder or ".")
    return top == "." or f"{path}/".startswith(f"{top}/") or top.startswith(f"{path}/")


def require_tests(patterns: Sequence[str], outcome: Outcome, seen: list[str]) -> None:
    """A named test that did not run must never look like one that passed."""
    if any(result.blocking for result in outcome.results):
        return
    named = Patterns(patterns)
    statuses: dict[str, set[Status]] = {pattern: set() for pattern in patterns}
    for result in outcome.results:
        for pattern in (*(found for name in result.names for found in named.matching(name)), result.suite):
            statuses.setdefault(pattern, set()).add(result.status)
    unsampled = {pattern for test in seen for pattern in named.matching(test)} if outcome.sample is not None else ()
    if outcome.sample is not None and not outcome.results:
        raise UsageError("none of the named tests is in the sample; run them with --full")
    for pattern in patterns:
        if not statuses[pattern] and pattern not in unsampled:
            from difflib import get_close_matches

            close = get_close_matches(pattern, seen[:5000], n=1, cutoff=0.8)
            remedy = f"did you mean {close[0]!r}?" if close else "give an id, a prefix or glob of ids, or a suite"
            raise UsageError(f"no test matches {pattern!r}; {remedy}")
        if statuses[pattern] == {Status.SKIPPED} and not outcome.failures:
            raise UsageError(f"every test that matches {pattern!r} was skipped, so nothing was shown to pass")
