"""What the agents that swarm drives from inside the sandbox share: their events, and the Python programs' set-up."""

import json
from abc import ABC, abstractmethod
from typing import ClassVar

from orchestrator.agents.cli import AgentContext, Launch, Package, Reading, event_in, indented
from orchestrator.agents.command import Command
from orchestrator.agents.models import DEFAULT_MODELS
from orchestrator.config.schema import Api, api_of_model

_DRIVER = 'import runpy, sys; sys.path.append(sys.argv[1]); runpy.run_module(sys.argv[2], run_name="__main__")'
# Three of them call models through LiteLLM, which would fetch these tables from GitHub.
_LITELLM = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}


def read_event(line: str) -> Reading:
    """One of the lines that `inside/turns.py` prints."""
    match event_in(line):
        case {"type": "text", "text": str(text)}:
            return Reading(text)
        case {"type": "tool", "command": str(command)}:
            return Reading(f"$ {command}")
        case {"type": "tool", "title": str(title), "details": details}:
            return Reading(f"{title} {json.dumps(details, ensure_ascii=False)[:400]}" if details else title)
        case {"type": "output", "text": str(output)}:
            return Reading(indented(output))
        case {"type": "result", "error": str(error), "is_context_full": bool(is_full)}:
            return Reading(f"failed: {error}", is_result=True, error=error, is_context_full=is_full)
        case {"type": "result"}:
            return Reading("", is_result=True)
    return Reading(line)


def python_package(name: str, version: str) -> Package:
    return Package(name, version, folder="agent", program="version", python="3.12")


class PythonAgent(ABC):
    """An agent from PyPI that can call either API."""

    package: ClassVar[Package]
    prints_events = True

    def __init__(self, context: AgentContext) -> None:
        self.api: Api = context.api or api_of_model(context.model)
        self.model = context.model or DEFAULT_MODELS["claude" if self.api == "anthropic" else "codex"]
        self._servers = context.mcp_servers

    @abstractmethod
    def launch(self, gateway: str, token: str) -> Launch: ...

    def read(self, line: str) -> Reading:
        return read_event(line)

    @property
    def python(self) -> str:
        """The shell word for its own interpreter."""
        return f'"$SWARM_CLI"/{self.package.installed_name}/run'

    def driver(self, name: str) -> str:
        """The command that runs one of `containers/drivers/` on that interpreter."""
        return f"exec {self.python} -W ignore -c '{_DRIVER}' \"$SWARM_TOOLS\"/lib swarm_drivers.{name}"

    def environment(self, gateway: str, token: str) -> dict[str, str]:
        """What a command agent gets, and the name of the API."""
        usual = Command("", self.api, self.model, self._servers).launch(gateway, token).environment
        return usual | _LITELLM | {"SWARM_API": self.api}
