"""Any agent that speaks the Agent Client Protocol. The client is `inside/acp_client.py`."""

import shlex
from dataclasses import dataclass

from orchestrator.agents import command
from orchestrator.agents.cli import PRECEDENCE, AgentContext, Launch, Reading
from orchestrator.agents.driven import read_event
from orchestrator.config.schema import Api


@dataclass(frozen=True)
class Acp:
    agent: command.Command
    prints_events = True
    package = None

    @property
    def api(self) -> Api | None:
        return self.agent.api

    def launch(self, gateway: str, token: str) -> Launch:
        return under_the_client(self.agent.launch(gateway, token))

    def read(self, line: str) -> Reading:
        return read_event(line)


def create(context: AgentContext) -> Acp:
    return Acp(command.create(context))


def under_the_client(agent: Launch) -> Launch:
    return Launch(f"exec swarm-acp {shlex.join([agent.command, PRECEDENCE])}", agent.environment)
