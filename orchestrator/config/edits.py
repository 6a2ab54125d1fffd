"""Which of the user's edits have to wait for the next run."""

from functools import reduce
from typing import TypeVar

from orchestrator.config.schema import Config
from orchestrator.config.values import Section

# Sandboxes, the door and the gate are built on these.
FIXED = ("tasks", "task_source", "follow", "forge", "hidden", "without", "gate.enabled", "gate.max_push", "gate.reruns")
FIXED_IN_SANDBOX = ("kind", "options", "kubernetes", "image", "dockerfile", "services", "memory", "processes", "relay")

S = TypeVar("S", bound=Section)


def held_back(new: Config, first: Config) -> tuple[Config, list[str]]:
    """The new settings with those keys as the run began, and the ones among them that were changed."""
    keys = (*FIXED, *(f"sandbox.{key}" for key in FIXED_IN_SANDBOX))
    deferred = [key for key in keys if _value(new, key) != _value(first, key)]
    return reduce(lambda config, key: _with(config, key, _value(first, key)), deferred, new), deferred


def _value(config: Config, key: str) -> object:
    return reduce(getattr, key.split("."), config)


def _with(section: S, key: str, value: object) -> S:
    first, _, rest = key.partition(".")
    return section.model_copy(update={first: _with(getattr(section, first), rest, value) if rest else value})
