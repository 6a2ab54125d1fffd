"""The agent CLIs: how each is installed, started and read. One file for each."""

from collections.abc import Mapping

from orchestrator.agents.claude import Claude
from orchestrator.agents.cli import AgentCli
from orchestrator.agents.codex import Codex
from orchestrator.agents.command import Command
from orchestrator.config.mcp import McpServer
from orchestrator.config.schema import Agent


def cli_for(agent: Agent, defined: Mapping[str, McpServer] | None = None, is_subscription: bool = False) -> AgentCli:
    servers = {name: server for name, server in (defined or {}).items() if name in agent.mcp}
    match agent.cli:
        case "claude":
            uses_a_cloud = any(choice.cloud for choice in agent.choices)
            return Claude(agent.model, servers, is_subscription=is_subscription, uses_a_cloud=uses_a_cloud)
        case "codex":
            return Codex(agent.model, servers)
        case "command":
            return Command(agent.command or "", agent.api, agent.model, servers)
