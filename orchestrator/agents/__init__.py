"""The agent CLIs: how each is installed, started and read. One file for each."""

from orchestrator.agents.claude import Claude
from orchestrator.agents.cli import AgentCli
from orchestrator.agents.codex import Codex
from orchestrator.agents.command import Command
from orchestrator.config.schema import Agent


def cli_for(agent: Agent) -> AgentCli:
    match agent.cli:
        case "claude":
            return Claude(agent.model)
        case "codex":
            return Codex(agent.model)
        case "command":
            return Command(agent.command or "", agent.api, agent.model)
