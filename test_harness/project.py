"""Finds the project that a call is about: its root, its suites, and what the supervisor says of the branch."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from test_harness.config import ConfigError, Suite, parse_suites
from test_harness.presets import recognise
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
    for folder in reversed(upwards[: upwards.index(top) + 1]):
        if entries := recognise(folder):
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
    failing, seconds = data.get("branch_failing"), data.get("suite_seconds")
    if seconds is not None and not isinstance(seconds, int | float):
        raise UsageError(f"{path}: suite_seconds must be a number")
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
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UsageError(f"{path} is not valid JSON: {error}") from None


def _read_yaml(path: Path) -> object:
    import yaml

    try:
        with path.open("rb") as file:
            return yaml.safe_load(file) or {}
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
