"""Turns `swarm.yaml` into the settings in force, refusing whatever is wrong before anything is started or spent."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from orchestrator.agents import cli_for
from orchestrator.agents.endpoints import Endpoint, endpoints_of
from orchestrator.checkout import Checkout
from orchestrator.config.hidden import HiddenFile, hidden_folder, read_hidden
from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.mcp import McpServer, read_mcp_servers
from orchestrator.config.schema import Config
from orchestrator.config.secrets import read_logins
from orchestrator.door.gateway.prices import Prices
from orchestrator.door.outbound import check_proxy_and_certificates
from orchestrator.errors import SetupError
from orchestrator.launch.protection import protection_for
from orchestrator.launch.secret_check import check_for_secrets
from orchestrator.settings import Settings

USUAL_SPECS = ("SPEC.md", "spec.md", "app_spec.txt")


def with_spec(root: Path, config: Config) -> Config:
    if config.spec and not (root / config.spec).exists():
        raise SetupError(f"{CONFIG_FILE}: spec: there is no {config.spec}. Check the path.")
    usual = next((name for name in USUAL_SPECS if (root / name).exists()), None)
    return config.model_copy(update={"spec": config.spec or usual})


def settings_of(root: Path, config: Config, hidden: Sequence[HiddenFile]) -> Settings:
    endpoints, config = checked_endpoints(config)
    providers = {role: choices[0].provider for role, choices in endpoints.items()}
    fallbacks = {role: choices[1:] for role, choices in endpoints.items()}
    logins = read_logins(config.sandbox.credentials)
    servers = mcp_servers_of(root, config)
    check_for_secrets(config, servers)
    check_proxy_and_certificates()
    return Settings(config, protection_for(config, hidden), providers, logins, servers, fallbacks)


def checked_endpoints(config: Config) -> tuple[dict[str, tuple[Endpoint, ...]], Config]:
    """Where each role's calls go, and the settings as they apply with those payers."""
    agents = {role: config.agent_of(role) for role in config.team}
    by_role = {role: endpoints_of(agent, api) for role, agent in agents.items() if (api := cli_for(agent).api)}
    endpoints = dict.fromkeys(chain(*by_role.values()))
    if endpoints and all(endpoint.provider.is_subscription for endpoint in endpoints):
        config = config.model_copy(update={"budget": config.budget.for_a_subscription()})
    for endpoint in endpoints:
        prices = Prices(endpoint.provider.api, config.prices, endpoint.provider)
        if config.budget.has_dollar_limit and endpoint.model and not prices.knows(endpoint.model):
            raise SetupError(prices.remedy(endpoint.model))
    return by_role, config


def checked_hidden(checkout: Checkout, config: Config) -> tuple[HiddenFile, ...]:
    files, folder = read_hidden(checkout.root, config), hidden_folder(checkout.root, config)
    if folder and folder.is_relative_to(checkout.root) and checkout.has_ever_held(folder):
        raise SetupError(
            f"{CONFIG_FILE}: hidden.folder: {folder} has been committed, so agents can read it in the history. "
            "Keep hidden tests outside the repository."
        )
    return files


def mcp_servers_of(root: Path, config: Config) -> dict[str, McpServer]:
    return read_mcp_servers(root, {name for role in config.team for name in config.agent_of(role).mcp})


def with_agents(config: Config, agents: int | None) -> Config:
    return config.model_copy(update={"agents": agents or config.agents})
