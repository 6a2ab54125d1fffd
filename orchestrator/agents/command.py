"""Any shell command as the agent. With `api`, the gateway is offered in that API's usual variables."""

from dataclasses import dataclass

from orchestrator.agents.cli import Launch, Reading
from orchestrator.config.schema import Api


@dataclass(frozen=True)
class Command:
    command: str
    api: Api | None
    model: str | None
    prints_events = False
    package = None

    def launch(self, gateway: str, token: str) -> Launch:
        environment = {"SWARM_MODEL": self.model} if self.model else {}
        if self.api == "anthropic":
            environment |= {"ANTHROPIC_BASE_URL": gateway, "ANTHROPIC_API_KEY": token}
        elif self.api == "openai":
            environment |= {"OPENAI_BASE_URL": f"{gateway}/v1", "OPENAI_API_KEY": token}
        return Launch(self.command, environment)

    def read(self, line: str) -> Reading:
        return Reading(line)
