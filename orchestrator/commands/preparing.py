"""Turns the user's files into a plan, refusing whatever is wrong before anything is started or spent."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.agents import cli_for
from orchestrator.agents.cli import Package
from orchestrator.agents.install import installed
from orchestrator.agents.provider import Provider, provider_for
from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.config.hidden import HiddenFile, hidden_folder, read_hidden
from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.schema import Config, Goal, Memory
from orchestrator.door.gateway.prices import Prices
from orchestrator.errors import SetupError
from orchestrator.project import Project
from orchestrator.rules.paths import NEVER_OPENED, Protection
from orchestrator.sandbox.choose import open_backend
from orchestrator.settings import Settings
from orchestrator.supervisor.plan import Agenda, Plan, Source

USUAL_SPECS = ("SPEC.md", "spec.md", "app_spec.txt")
# The agent CLIs obey these, so a worker could instruct its own evaluator, or switch off the hooks.
CLI_SETTINGS = ("CLAUDE.md", "AGENTS.md", ".claude", ".codex", ".mcp.json")


def with_spec(root: Path, config: Config) -> Config:
    if config.spec and not (root / config.spec).exists():
        raise SetupError(f"{CONFIG_FILE}: spec: there is no {config.spec}. Check the path.")
    usual = next((name for name in USUAL_SPECS if (root / name).exists()), None)
    return config.model_copy(update={"spec": config.spec or usual})


def settings_of(config: Config, hidden: Sequence[HiddenFile]) -> Settings:
    providers, config = checked_providers(config)
    prompts = (role.prompt for role in config.team.values())
    always = tuple(filter(None, (*NEVER_OPENED, *CLI_SETTINGS, config.prompt, config.tasks, config.spec, *prompts)))
    return Settings(config, Protection(always, config.protected, [file.path for file in hidden]), providers)


def checked_providers(config: Config) -> tuple[dict[str, Provider], Config]:
    """Who pays for each role, and the settings as they apply with those payers."""
    agents = {role: config.agent_of(role) for role in config.team}
    providers = {role: provider_for(agent, api) for role, agent in agents.items() if (api := cli_for(agent).api)}
    if providers and all(provider.is_subscription for provider in providers.values()):
        config = config.model_copy(update={"budget": config.budget.for_a_subscription()})
    for role, provider in providers.items():
        model, prices = agents[role].model, Prices(provider.api, config.prices)
        if config.budget.has_dollar_limit and model and not prices.knows(model):
            raise SetupError(prices.remedy(model))
        if leaks := [name for name, value in config.sandbox.env.items() if value.strip() == provider.key]:
            raise SetupError(f"{CONFIG_FILE}: sandbox.env.{leaks[0]} holds your key. Remove it: agents never need it.")
    return providers, config


def checked_hidden(checkout: Checkout, config: Config) -> tuple[HiddenFile, ...]:
    files, folder = read_hidden(checkout.root, config), hidden_folder(checkout.root, config)
    if folder and folder.is_relative_to(checkout.root) and checkout.has_ever_held(folder):
        raise SetupError(
            f"{CONFIG_FILE}: hidden.folder: {folder} has been committed, so agents can read it in the history. "
            "Keep hidden tests outside the repository."
        )
    return files


def packages_of(config: Config) -> set[Package]:
    return {package for role in config.team if (package := cli_for(config.agent_of(role)).package)}


def installed_clis(config: Config) -> list[Path]:
    return sorted(installed(package, say) for package in packages_of(config))


def scripted_plan(
    project: Project, source: Source, config: Config, agenda: Agenda, kind: str, command: str, clis: Sequence[Path] = ()
) -> Plan:
    """The user's sandbox, tests and gate, with one of swarm's own scripts in the agent's place."""
    agent = config.agent.model_copy(update={"cli": "command", "command": command, "api": None})
    budget = config.budget.model_copy(update={"sessions": 1_000_000, "hours": 24, "no_progress": 1_000_000})
    changes = {"agent": agent, "budget": budget, "goal": Goal(), "attempts": 1, "unverified": "accept", "roles": {}}
    changes |= dict.fromkeys(("planner", "evaluator", "judge", "stronger", "smoke"))
    config = config.model_copy(update=changes | {"failure_tasks": False, "memory": Memory(files=False)})
    backend = open_backend(kind, project, config.sandbox, clis, say)
    hidden = read_hidden(source.root, config)
    return Plan(project, source, Settings(config), agenda, backend, "scripted, no model", say, hidden=hidden)
