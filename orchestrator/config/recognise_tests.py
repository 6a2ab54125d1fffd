"""Tells a project's tests from their expected outputs, by the usual names, for `swarm init`."""

from pathlib import Path

import git

from orchestrator.config import gitignore
from orchestrator.config.recognise import test_folders

_BESIDE_THE_CODE = ("*_test.go", "*.test.*", "*.spec.*", "__tests__/", "test_*.py", "*_test.py")
_EXPECTED_ANYWHERE = ("__snapshots__/", "testdata/", "*.snap", "*.golden", "*.expected", "*.approved.*")
_EXPECTED_AMONG_TESTS = ("snapshots/**", "golden/**", "expected/**", "*.stdout", "*.stderr", "*.out", "*.output")


def guarded_and_protected(root: Path) -> tuple[list[str], list[str]]:
    """Only the patterns that some committed file matches."""
    files, folders = git.Git(root).ls_files("-z", with_exceptions=False).split("\0"), test_folders(root)
    elsewhere = [file for file in files if not gitignore.matches(folders, file)]
    expected = [*_EXPECTED_ANYWHERE, *(f"{folder}/{name}" for folder in folders for name in _EXPECTED_AMONG_TESTS)]
    return [*folders, *_in_use(list(_BESIDE_THE_CODE), elsewhere)], _in_use(expected, files)


def _in_use(patterns: list[str], files: list[str]) -> list[str]:
    matching = [file for file in files if gitignore.matches(patterns, file)]
    return [pattern for pattern in patterns if any(gitignore.matches([pattern], file) for file in matching)]
