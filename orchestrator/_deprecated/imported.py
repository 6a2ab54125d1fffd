"""The names that a module of the release did not define but imported, and that could be imported from it in turn."""

from functools import cache
from pathlib import Path

from orchestrator._deprecated import PREFIX


@cache
def imported_by(module: str) -> dict[str, tuple[str, str]]:
    """Each with the module that it came from, and its name there."""
    found = {}
    for group in _lines().get(module.removeprefix(PREFIX), "").split():
        home, names = group.split(":")
        for name in names.split(","):
            here, _, there = name.partition("=")
            found[here] = (PREFIX + home[1:] if home.startswith(".") else home, there or here)
    return found


@cache
def _lines() -> dict[str, str]:
    lines = Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    return dict(line.split(" ", 1) for line in lines if not line.startswith("#"))
