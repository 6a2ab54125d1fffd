"""Finds the project that a call is about: its root, its suites, and what the supervisor says of the branch."""

import os
from pathlib import Path
from typing import NamedTuple

from test_harness.config import ConfigError, Suite, parse_suites
from test_harness.files import READ_LIMIT
from test_harness.json_text import JsonError, read_json
from test_harness.presets import recognise, recognise_native
from test_harness.results import UsageError

CONFIG_NAME = "swarm.yaml"


class Project(NamedTuple):
    root: Path
    suites: tuple[Suite, ...]
    task_tests: tuple[str, ...] = ()
    branch_failing: frozenset[str] | None = None
    suite_seconds: float | None = None


def find_project(config: str | None) -> Project:
    """The project around the current folder. It has no suites when none are configured or recognised."""
    here = Path.cwd()
    upwards = [here, *here.parents]
    top = next((folder for folder in upwards if (folder / ".git").exists()), here)
    if config := config or os.environ.get("HARNESS_CONFIG"):
        return _configured(top, Path(config))
    for folder in upwards:
        if (folder / CONFIG_NAME).exists():
            return _configured(folder, folder / CONFIG_NAME)
    for find in (recognise_native, recognise):
        for folder in reversed(upwards[: upwards.index(top) + 1]):
            if entries := find(folder):
                return Project(folder, parse_suites(entries))
    return Project(top, ())


def read_ids(path: str) -> list[str]:
    """The test ids in a JSON list."""
    return _strings(_read_json(Path(path)), path)


def _configured(root: Path, path: Path) -> Project:
    data = _read_json(path) if path.suffix.lower() == ".json" else _read_yaml(path)
    if not isinstance(data, dict):
        raise UsageError(f"{path} must be a mapping with the suites under `tests:`")
    try:
        suites = parse_suites(recognise(root) if data.get("tests") is None else data["tests"])
    except ConfigError as error:
        raise UsageError(f"{path}: {error}") from None
    failing = data.get("branch_failing")
    try:
        seconds = None if data.get("suite_seconds") is None else float(data["suite_seconds"])
    except (ValueError, TypeError, OverflowError):
        raise UsageError(f"{path}: suite_seconds must be a number") from None
    return Project(
        root,
        suites,
        task_tests=tuple(_strings(data.get("task_tests") or [], f"{path}: task_tests")),
        branch_failing=None if failing is None else frozenset(_strings(failing, f"{path}: branch_failing")),
        suite_seconds=seconds,
    )


def _strings(value: object, place: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise UsageError(f'{place} must be a list of strings, such as ["tests/a.c"]')
    return value


def _read_json(path: Path) -> object:
    if len(content := _start_of(path, READ_LIMIT + 1)) > READ_LIMIT:
        raise UsageError(f"{path} is larger than {READ_LIMIT >> 20} MB; name tests by prefix or glob")
    try:
        return read_json(content)
    except JsonError as error:
        raise UsageError(f"{path} is not valid JSON: {error}") from None


def _read_yaml(path: Path) -> object:
    from test_harness.yaml_text import MAX_BYTES, YamlError, read_yaml  # PyYAML is slow to import

    try:
        return read_yaml(_start_of(path, MAX_BYTES + 1)).value or {}
    except YamlError as error:
        raise UsageError(error.in_file(str(path))) from None


def _start_of(path: Path, size: int) -> bytes:
    """The caller may name a pipe, as in `--ids <(…)`."""
    with path.open("rb") as file:
        return file.read(size)
