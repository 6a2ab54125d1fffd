"""Any shell command as the agent. With `api`, the gateway is offered in that API's usual variables."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from orchestrator.agents.cli import AgentContext, Launch, Reading
from orchestrator.config.mcp import McpServer, as_json
from orchestrator.config.schema import Api


@dataclass(frozen=True)
class Command:
    command: str
    api: Api | None
    model: str | None
    servers: Mapping[str, McpServer] = field(default_factory=dict)
    prints_events = False
    package = None

    def launch(self, gateway: str, token: str) -> Launch:
        environment = {"SWARM_MODEL": self.model} if self.model else {}
        environment |= {"SWARM_MCP": as_json(self.servers)} if self.servers else {}
        if self.api == "anthropic":
            environment |= {"ANTHROPIC_BASE_URL": gateway, "ANTHROPIC_API_KEY": token}
        elif self.api == "openai":
            environment |= {"OPENAI_BASE_URL": f"{gateway}/v1", "OPENAI_API_KEY": token}
        elif self.api == "gemini":
            environment |= {"GOOGLE_GEMINI_BASE_URL": gateway, "GEMINI_API_KEY": token}
        return Launch(self.command, environment)

    def read(self, line: str) -> Reading:
        return Reading(line)


def create(context: AgentContext) -> Command:
    return Command(context.command or "", context.api, context.model, context.mcp_servers)
