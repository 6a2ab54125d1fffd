"""Finds an agent CLI, a sandbox back end or a task source by its name."""

from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from orchestrator.errors import SetupError, SwarmError
from orchestrator.text import one_line

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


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

    def create(self, name: str, context: object) -> Any:
        """What its factory makes of the context."""
        if name in self.built_in:
            return resolve_name(self.built_in[name])(context)
        try:
            factory = _entry_points(self.group)[name].load()
        except Exception as error:
            raise SetupError(f"the plug-in `{name}` cannot be loaded: {_told(error)}. Reinstall it.") from error
        try:
            return factory(context)
        except SwarmError:
            raise
        except Exception as error:
            raise SetupError(f"the plug-in `{name}` cannot start: {_told(error)}. Check its `options`.") from error


AGENTS = Registry(
    "swarm.agents",
    {
        "claude": "orchestrator.agents.claude:create",
        "codex": "orchestrator.agents.codex:create",
        "command": "orchestrator.agents.command:create",
        "acp": "orchestrator.agents.acp:create",
        "mini-swe-agent": "orchestrator.agents.mini_swe_agent:MiniSweAgent",
        "aider": "orchestrator.agents.aider:Aider",
        "openhands": "orchestrator.agents.openhands:OpenHands",
        "vibe": "orchestrator.agents.vibe:Vibe",
    },
)
BACKENDS = Registry("swarm.backends")  # the built-in ones need more than a plug-in gets: see sandbox/choose.py
TASK_SOURCES = Registry("swarm.task_sources")


@cache
def _entry_points(group: str) -> "dict[str, EntryPoint]":
    from importlib.metadata import entry_points  # slow, and built-in names do without it

    return {point.name: point for point in entry_points(group=group)}


def _told(error: Exception) -> str:
    return one_line(repr(error), 400)
