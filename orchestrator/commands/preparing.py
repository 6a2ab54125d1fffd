"""Turns the user's files into a plan, refusing whatever is wrong before anything is started or spent."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path
from urllib.parse import unquote

from orchestrator.agents import cli_for
from orchestrator.agents.cli import Package
from orchestrator.agents.endpoints import Endpoint, endpoints_of, secret_variables
from orchestrator.agents.install import installed
from orchestrator.agents.provider import SHORTEST_SECRET, Provider
from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.config.hidden import HiddenFile, hidden_folder, read_hidden
from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.mcp import MCP_FILE, McpServer, read_mcp_servers
from orchestrator.config.schema import Config, Goal, Memory
from orchestrator.config.secrets import read_logins
from orchestrator.door.gateway.prices import Prices
from orchestrator.door.outbound import check_the_way_out
from orchestrator.errors import SetupError
from orchestrator.journal.state import State
from orchestrator.project import Project
from orchestrator.rules.paths import NEVER_OPENED, OBEYED, Protection
from orchestrator.sandbox.choose import open_backend, open_cluster
from orchestrator.sandbox.contract import Backend
from orchestrator.sandbox.dockerfile import build_base
from orchestrator.sandbox.image import Clis
from orchestrator.settings import Settings
from orchestrator.supervisor.plan import Agenda, Plan, Source
from orchestrator.tasks import Task
from orchestrator.upstream.repository import Repository

USUAL_SPECS = ("SPEC.md", "spec.md", "app_spec.txt")


@dataclass(frozen=True)
class OneTask:
    """The agenda of a script that needs a single session, and no prompt."""

    task: Task

    def prompt(self, role: str) -> str:
        return ""

    def tasks(self, state: State, repository: Repository) -> tuple[Task, ...]:
        return (self.task,)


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
    check_the_way_out()
    return Settings(config, _protection(config, hidden), providers, logins, servers, fallbacks)


def check_for_secrets(config: Config, servers: Mapping[str, McpServer]) -> None:
    """Refuses settings that would carry a key or a password into a sandbox or an image."""
    sandbox, agents = config.sandbox, map(config.agent_of, config.team)
    variables = {name for agent in agents if (api := cli_for(agent).api) for name in secret_variables(agent, api)}
    variables |= {credential.secret_env for credential in sandbox.credentials}
    variables |= {s.env for s in sandbox.dockerfile.secrets.values() if s.env} if sandbox.dockerfile else set()
    texts = {f"{CONFIG_FILE}: sandbox.env.{name}": value for name, value in sandbox.env.items()}
    texts |= {
        f"{CONFIG_FILE}: sandbox.{key}": repr(getattr(sandbox, key)) for key in ("dockerfile", "services", "setup")
    }
    texts |= {f"{MCP_FILE}: {name}": repr(server) for name, server in servers.items()}
    for variable, (place, text) in product(variables, texts.items()):
        secret = os.environ.get(variable, "").strip()
        is_in_it = len(secret) >= SHORTEST_SECRET and secret in f"{text} {unquote(text)}"
        if is_in_it or (secret and secret == text.strip()):
            raise SetupError(f"{place} holds your key or password from ${variable}. Remove it: the door adds those.")


def _protection(config: Config, hidden: Sequence[HiddenFile]) -> Protection:
    prompts, dockerfile = (role.prompt for role in config.team.values()), config.sandbox.dockerfile
    always = filter(None, (*NEVER_OPENED, config.prompt, config.tasks, config.spec, *prompts))
    obeyed = [*OBEYED, *([f"/{dockerfile.path}"] if dockerfile else [])]
    lifted = {name.strip("/") for name in config.unprotected}
    if unknown := lifted - {name.strip("/") for name in obeyed}:
        raise SetupError(f"{CONFIG_FILE}: unprotected: {min(unknown)} is not one of {', '.join(obeyed)}.")
    sealed = [name for name in obeyed if name.strip("/") not in lifted]
    return Protection(tuple(always), config.protected, [file.path for file in hidden], sealed)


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


def checked_providers(config: Config) -> tuple[dict[str, Provider], Config]:
    """The same, for each role's first choice."""
    endpoints, config = checked_endpoints(config)
    return {role: first.provider for role, (first, *_) in endpoints.items()}, config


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


def packages_of(config: Config) -> set[Package]:
    return {package for role in config.team if (package := cli_for(config.agent_of(role)).package)}


def backend_for(kind: str, project: Project, checkout: Checkout, config: Config, has_clis: bool = True) -> Backend:
    check_for_secrets(config, {})
    if kind == "kubernetes":
        return open_cluster(project, config.sandbox, [package.installed_name for package in packages_of(config)], say)
    sandbox = config.sandbox.model_copy(update={"image": base_image(checkout, config)})
    return open_backend(kind, project, sandbox, clis_of(config) if has_clis else lambda machine: (), say)


def clis_of(config: Config) -> Clis:
    return lambda machine: sorted(installed(package, say, machine) for package in packages_of(config))


def base_image(checkout: Checkout, config: Config) -> str | None:
    if not config.sandbox.dockerfile:
        return config.sandbox.image
    with checkout.exported() as files:
        return build_base(config.sandbox.dockerfile, checkout.root, files, Project.at(checkout.root).id, say)


def scripted_plan(
    project: Project, source: Source, config: Config, agenda: Agenda, backend: Backend, command: str
) -> Plan:
    """The user's sandbox, tests and gate, with one of swarm's own scripts in the agent's place."""
    agent = config.agent.model_copy(update={"cli": "command", "command": command, "api": None})
    budget = config.budget.model_copy(update={"sessions": 1_000_000, "hours": 24, "no_progress": 1_000_000})
    changes = {"agent": agent, "budget": budget, "goal": Goal(), "attempts": 1, "unverified": "accept", "roles": {}}
    changes |= dict.fromkeys(("planner", "evaluator", "judge", "stronger", "smoke"))
    config = config.model_copy(update=changes | {"failure_tasks": False, "memory": Memory(files=False)})
    settings = Settings(config, logins=read_logins(config.sandbox.credentials))
    return Plan(
        project, source, settings, agenda, backend, "scripted, no model", say, hidden=read_hidden(source.root, config)
    )
