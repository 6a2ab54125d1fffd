"""Finds the files that ship with swarm: inside the wheel, or at the top of a checkout."""

import os
from pathlib import Path

SHIPPED = ("AGENT_PROMPT.md", "containers", "current_tasks", "prompts")  # and the examples, which a run does without

_PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    in_wheel = _PACKAGE / "files"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / name


def cache_folder() -> Path:
    """Where downloaded agent CLIs and assembled tools are kept, for all of the user's projects."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "swarm"
