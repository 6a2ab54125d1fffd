"""swarm runs a team of coding agents on one repository. The names in `__all__` are its API; see docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING

from orchestrator import _deprecated

if TYPE_CHECKING:
    from orchestrator.agents.cli import AgentCli, AgentContext, Launch, Reading
    from orchestrator.api import JournalEntry, events, run, status, stop
    from orchestrator.config.task_source import TaskSource, TaskSourceContext
    from orchestrator.errors import SetupError, SwarmError
    from orchestrator.sandbox.backend import Backend, BackendContext
    from orchestrator.sandbox.contract import Exit, Sandbox, SandboxError, SandboxSpec
    from orchestrator.views.overview import Overview

__all__ = [  # noqa: RUF022
    # Running a team, and watching it.
    "run", "stop", "status", "Overview", "events", "JournalEntry", "SwarmError", "SetupError",
    # Plug-ins: an agent CLI, a sandbox back end, a source of tasks.
    "AgentCli", "AgentContext", "Launch", "Reading",
    "Backend", "BackendContext", "Sandbox", "SandboxSpec", "Exit", "SandboxError",
    "TaskSource", "TaskSourceContext",
]  # fmt: skip

# Each is loaded on first use, since every command imports this package. The lighter modules come first.
_HOMES = ("errors", "sandbox.contract", "sandbox.backend", "agents.cli", "config.task_source", "api")

_deprecated.install()

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (import_module(f"{__name__}.{home}") for home in _HOMES)
        return next(getattr(module, name) for module in modules if name in vars(module))

    def __dir__():
        return [*globals(), *__all__]
