"""The agent CLIs, one file for each, and the providers that their model calls go to."""

from collections.abc import Mapping

from orchestrator.agents.cli import AgentCli, AgentContext
from orchestrator.config.mcp import McpServer
from orchestrator.config.schema import Agent
from orchestrator.plugins import AGENTS


def cli_for(agent: Agent, defined: Mapping[str, McpServer] | None = None, is_subscription: bool = False) -> AgentCli:
    servers = {name: server for name, server in (defined or {}).items() if name in agent.mcp}
    uses_a_cloud = any(choice.cloud for choice in agent.choices)
    context = AgentContext(agent.model, agent.command, agent.api, agent.options, servers, is_subscription, uses_a_cloud)
    cli: AgentCli = AGENTS.create(agent.cli, context)
    return cli
