"""Keeps the user's keys out of sandboxes and images."""

import os
from collections.abc import Mapping
from itertools import product
from urllib.parse import unquote

from orchestrator.agents import cli_for
from orchestrator.agents.endpoints import secret_variables
from orchestrator.agents.provider import SHORTEST_SECRET
from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.mcp import MCP_FILE, McpServer
from orchestrator.config.schema import Config
from orchestrator.errors import SetupError


def check_for_secrets(config: Config, servers: Mapping[str, McpServer]) -> None:
    """Refuses settings that would carry a key or a password into a sandbox or an image."""
    sandbox, agents = config.sandbox, map(config.agent_of, config.team)
    variables = {name for agent in agents if (api := cli_for(agent).api) for name in secret_variables(agent, api)}
    variables |= {credential.secret_env for credential in sandbox.credentials}
    variables |= {s.env for s in sandbox.dockerfile.secrets.values() if s.env} if sandbox.dockerfile else set()
    variables |= {config.forge.token_env} if config.forge else set()
    texts = {f"{CONFIG_FILE}: sandbox.env.{name}": value for name, value in sandbox.env.items()}
    texts |= {
        f"{CONFIG_FILE}: sandbox.{key}": repr(getattr(sandbox, key)) for key in ("dockerfile", "services", "setup")
    }
    texts |= {f"{CONFIG_FILE}: {role}: options": repr(config.agent_of(role).options) for role in config.team}
    texts |= {f"{MCP_FILE}: {name}": repr(server) for name, server in servers.items()}
    for variable, (place, text) in product(variables, texts.items()):
        secret = os.environ.get(variable, "").strip()
        is_in_it = len(secret) >= SHORTEST_SECRET and secret in f"{text} {unquote(text)}"
        if is_in_it or (secret and secret == text.strip()):
            raise SetupError(f"{place} holds your key or password from ${variable}. Remove it: the door adds those.")
