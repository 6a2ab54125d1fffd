"""Tells the files that hold tests from the others, and finds those that no suite runs."""

import re
from collections.abc import Container, Iterable
from posixpath import basename

from orchestrator import ids
from orchestrator.journal.ratchet import RatchetRecord

_TEST_FILE = re.compile(
    r"test_\w+\.(?:py|c|cc|cpp|sh)|\w+_(?:test|spec)\.(?:py|go|rb|exs|dart|c|cc|cpp)"
    r"|.+\.(?:test|spec)\.[cm]?[jt]sx?|\w+Tests?\.(?:java|kt|cs|php|swift)"
)


def is_named_like_a_test(path: str) -> bool:
    return bool(_TEST_FILE.fullmatch(basename(path)))


def stems_of(test_files: Iterable[str]) -> set[str]:
    return set(map(_stem, test_files))


def without_tests(paths: Iterable[str], stems: Container[str]) -> list[str]:
    """A test's data, such as its expected output, has the test's name."""
    return [path for path in paths if not (is_named_like_a_test(path) or _stem(path) in stems)]


def not_run(tests: RatchetRecord, paths: Iterable[str]) -> list[str]:
    """Empty where that cannot be told: a suite whose results name no files may run any."""
    if not (paths := list(paths)) or not tests.is_measured or tests.unaudited:
        return []
    files = {file for test, file in tests.passing.items() if not ids.is_reserved(test)}
    if not files or "" in files:
        return []
    return [path for path in paths if path not in files and not any(path in test for test in tests.failing)]


def _stem(path: str) -> str:
    return path[: len(path) - len(basename(path))] + basename(path).partition(".")[0]
