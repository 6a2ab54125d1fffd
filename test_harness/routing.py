"""Works out what each suite has to run for a selection, so that suites it cannot touch are never started."""

import os
from collections.abc import Sequence
from glob import escape, iglob

from test_harness.config import Suite
from test_harness.files import find_files
from test_harness.selection import Patterns, Selection


def list_files(suites: Sequence[Suite]) -> dict[str, dict[str, str]]:
    """For each suite of files, its tests' ids and paths. A path is the id in the first suite that runs it."""
    taken: set[str] = set()
    listing = {}
    for suite in suites:
        if suite.is_diagnostics:
            listing[suite.name] = {f"{suite.name}::{path}": path for path in find_files(suite.files, suite.exclude)}
        elif suite.files:
            paths = find_files(suite.files, suite.exclude)
            listing[suite.name] = {f"{suite.name}::{path}" if path in taken else path: path for path in paths}
            taken.update(paths)
    return listing


def route(
    selection: Selection, suite: Suite, suites: Sequence[Suite], files: dict[str, dict[str, str]]
) -> Selection | None:
    """The selection as this suite should apply it, or None when it can hold none of the suite's tests."""
    named, sample, always = selection
    if suite.name in always.patterns:
        sample = None
    if named is not None and (suite.name in named.patterns or suite.name in named.ids):
        named = None
    if suite.runs_pytest:
        always = _for_pytest(always, suite, suites, {})
        named = None if named is None else _for_pytest(named, suite, suites, files)
    if named is None:
        reached = True
    elif suite.files and not suite.is_diagnostics:
        reached = any(test in named for test in files[suite.name])
    else:
        reached = bool(named) if suite.runs_pytest else named.reach(suite.name)
    return Selection(named, sample, always) if reached else None


def _for_pytest(wanted: Patterns, suite: Suite, suites: Sequence[Suite], files: dict[str, dict[str, str]]) -> Patterns:
    """Those that may be node ids. Nothing short of starting pytest lists them, so this rules out the rest."""
    others = {other.name for other in suites if other is not suite}
    listed = [test for tests in files.values() for test in tests]
    of_files = {pattern for test in listed for pattern in wanted.matching(test)}
    settled = {pattern for pattern in of_files if not _may_name_python(pattern)}.union(listed)

    def keep(names: Sequence[str] | frozenset[str]) -> list[str]:
        mine = (name for name in names if name not in settled and name.partition("::")[0] not in others)
        return [name.removeprefix(f"{suite.name}::") for name in mine]

    return Patterns(keep(wanted.patterns), keep(wanted.ids))


def _may_name_python(pattern: str) -> bool:
    if os.path.isdir(pattern):
        return any(iglob(f"{escape(pattern)}/**/*.py", recursive=True))
    suffix = os.path.splitext(pattern)[1]
    return suffix == ".py" or not suffix[1:].isalnum()
