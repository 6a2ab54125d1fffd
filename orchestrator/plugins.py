"""Finds an agent CLI, a sandbox back end or a task source by its name."""

from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

from orchestrator.errors import SetupError
from orchestrator.text import one_line


@dataclass(frozen=True, eq=False)
class Registry:
    """swarm's own are rows of `built_in`. Any installed package can add more, as entry points in `group`."""

    group: str
    built_in: dict[str, str] = field(default_factory=dict)  # name to module:factory

    def check(self, name: str, besides: tuple[str, ...] = ()) -> str:
        """As a validator, for `swarm.yaml`."""
        if name not in (*besides, *self.built_in) and name not in _entry_points(self.group):
            known = ", ".join(dict.fromkeys([*besides, *self.built_in, *sorted(_entry_points(self.group))]))
            remedy = f"Use one of {known}, or install" if known else "Install"
            raise ValueError(f"there is no `{one_line(name, 40)}`. {remedy} its plug-in beside swarm")
        return name

    def load(self, name: str) -> Any:
        """Its factory."""
        module, _, attribute = (self.built_in.get(name) or _entry_points(self.group)[name]).partition(":")
        try:
            return getattr(import_module(module.strip()), attribute.strip())
        except (ImportError, AttributeError) as error:
            raise SetupError(f"the plug-in `{name}` cannot be loaded: {error}. Reinstall it.") from None


AGENTS = Registry(
    "swarm.agents",
    {
        "claude": "orchestrator.agents.claude:create",
        "codex": "orchestrator.agents.codex:create",
        "command": "orchestrator.agents.command:create",
    },
)
BACKENDS = Registry("swarm.backends")  # the built-in ones need more than a plug-in gets: see sandbox/choose.py
TASK_SOURCES = Registry("swarm.task_sources")


@cache
def _entry_points(group: str) -> dict[str, str]:
    from importlib.metadata import entry_points  # slow, and built-in names do without it

    return {point.name: point.value for point in entry_points(group=group)}
