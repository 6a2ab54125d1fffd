"""What the supervisor needs to know about an agent CLI."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from orchestrator.config.mcp import McpServer
from orchestrator.config.schema import Api

# Above the project's CLAUDE.md and AGENTS.md, which were written for someone working alone.
PRECEDENCE = (
    "Follow this repository's CLAUDE.md or AGENTS.md, except on how work is claimed, committed and landed. There the "
    "prompt wins: commit without asking, land with `task done` or `git push`, and open no branch or pull request."
)


def hooks(*events: str) -> str:
    """At each of these events the CLI runs `task hook`, and shows the model what it prints."""
    command = '"$SWARM_TOOLS"/bin/task hook'
    return json.dumps(
        {"hooks": {e: [{"matcher": "*", "hooks": [{"type": "command", "command": f"{command} {e}"}]}] for e in events}}
    )


@dataclass(frozen=True)
class Package:
    """The maker's package on PyPI, and the folder in it that holds the program."""

    name: str
    version: str
    folder: str
    program: str  # within `folder`
    python: str | None = None  # for a Python program: the version that is installed with it, as `python/bin/python`

    @property
    def path(self) -> str:
        """Of the program, within a sandbox's $SWARM_CLI."""
        return f"{self.installed_name}/{self.program}"

    @property
    def installed_name(self) -> str:
        return f"{self.name}-{self.version}"


@dataclass(frozen=True)
class Launch:
    command: str  # run by sh in the workspace, with the prompt on stdin
    environment: dict[str, str]


@dataclass(frozen=True)
class Reading:
    """One line of a CLI's output, understood."""

    text: str  # for a person
    is_result: bool = False
    error: str | None = None  # a result that reports failure
    is_rate_limit: bool = False  # heeded only from a CLI with an `api`, since it is the gateway that waits
    is_context_full: bool = False
    announces: float = 0  # seconds for which a command that has just started may run


@dataclass(frozen=True)
class AgentContext:
    """What an agent CLI's factory is given: the role's settings."""

    model: str | None = None
    command: str | None = None
    api: Api | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    is_subscription: bool = False
    uses_a_cloud: bool = False


class AgentCli(Protocol):
    @property
    def api(self) -> Api | None:
        """The model API that it calls through the gateway, if any."""

    @property
    def package(self) -> Package | None:
        """What swarm downloads for it. None if the image has the program already."""

    @property
    def prints_events(self) -> bool:
        """Whether its output is for machines, so that the raw stream is kept beside the log."""

    def launch(self, gateway: str, token: str) -> Launch: ...

    def read(self, line: str) -> Reading: ...


def event_in(line: str) -> dict[str, Any] | None:
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) else None


def indented(output: str, lines: int = 20) -> str:
    """A tool's output, shortened. The whole is in the raw stream."""
    everything = output.splitlines()
    rest = [f"… {len(everything) - lines} more lines"] if len(everything) > lines else []
    return "\n".join(f"    {line[:400]}" for line in (*everything[:lines], *rest))
