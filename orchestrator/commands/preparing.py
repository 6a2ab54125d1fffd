"""Turns the user's files into a plan, refusing whatever is wrong before anything is started or spent."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from orchestrator.agents import cli_for
from orchestrator.agents.cli import AgentCli
from orchestrator.agents.install import installed
from orchestrator.agents.provider import Provider, provider_for
from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.config.hidden import HiddenFile, hidden_folder, read_hidden
from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.schema import Config
from orchestrator.config.task_list import parse_tasks
from orchestrator.door.gateway.prices import Prices
from orchestrator.errors import SetupError
from orchestrator.journal.state import State
from orchestrator.project import Project
from orchestrator.rules.paths import Protection
from orchestrator.sandbox.choose import open_backend
from orchestrator.shipped import shipped
from orchestrator.supervisor.plan import Agenda, Plan, Source
from orchestrator.tasks import Task
from orchestrator.upstream.repository import Repository

MAX_PROMPT_BYTES = 2 * 1024**2
USUAL_SPECS = ("SPEC.md", "spec.md", "app_spec.txt")


class UserAgenda:
    """The task list and the prompt: the work tree's while they have uncommitted edits, otherwise the branch's."""

    def __init__(self, checkout: Checkout, config: Config) -> None:
        self._checkout, self._config = checkout, config
        self._version: int | None = None
        self.listed, self.prompt = self._read(self._from_work_tree)

    def tasks(self, state: State, repository: Repository) -> tuple[Task, ...]:
        def content(path: str) -> bytes | None:
            is_local = self._checkout.differs_from_head(path) or (self._checkout.root / path).is_symlink()
            return self._from_work_tree(path) if is_local else repository.read(state.tip, path)

        if self._version != state.user_pushes:
            try:
                self.listed, self.prompt = self._read(content)
            except SetupError as error:
                if self._version is None:
                    raise
                say(f"Keeping the last good task list and prompt. {error}")
            self._version = state.user_pushes
        return self.listed

    def _read(self, content: Callable[[str], bytes | None]) -> tuple[tuple[Task, ...], str]:
        config = self._config
        tasks, prompt = content(config.tasks), content(config.prompt)
        for key, found in (("tasks", tasks), ("prompt", prompt)):
            if found is None and getattr(config, key) != Config.model_fields[key].default:
                raise SetupError(f"{CONFIG_FILE}: {key}: there is no file {getattr(config, key)}. Check the path.")
        prompt = shipped("AGENT_PROMPT.md").read_bytes() if prompt is None else prompt
        if len(prompt) > MAX_PROMPT_BYTES:
            raise SetupError(f"{config.prompt} is larger than 2 MB. Move the detail into files that it points to.")
        try:
            return () if tasks is None else parse_tasks(tasks, config.tasks), prompt.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise SetupError(f"{config.prompt} is not UTF-8 text. Save it as UTF-8.") from None

    def _from_work_tree(self, path: str) -> bytes | None:
        file = self._checkout.root / path
        return file.read_bytes() if file.is_file() else None


def checked_provider(config: Config) -> tuple[Provider | None, Config]:
    """Who pays, and the settings as they apply with that payer."""
    if (api := cli_for(config.agent).api) is None:
        return None, config
    provider, model, prices = provider_for(config.agent, api), config.agent.model, Prices(api, config.prices)
    if provider.is_subscription:
        config = config.model_copy(update={"budget": config.budget.for_a_subscription()})
    if config.budget.has_dollar_limit and model and not prices.knows(model):
        raise SetupError(prices.remedy(model))
    if leaks := [name for name, value in config.sandbox.env.items() if value.strip() == provider.key]:
        raise SetupError(f"{CONFIG_FILE}: sandbox.env.{leaks[0]} holds your key. Remove it: agents never need it.")
    return provider, config


def checked_hidden(checkout: Checkout, config: Config) -> tuple[HiddenFile, ...]:
    files, folder = read_hidden(checkout.root, config), hidden_folder(checkout.root, config)
    if folder and folder.is_relative_to(checkout.root) and checkout.has_ever_held(folder):
        raise SetupError(
            f"{CONFIG_FILE}: hidden.folder: {folder} has been committed, so agents can read it in the history. "
            "Keep hidden tests outside the repository."
        )
    return files


def protection_of(root: Path, config: Config, hidden: tuple[HiddenFile, ...]) -> Protection:
    if config.spec and not (root / config.spec).exists():
        raise SetupError(f"{CONFIG_FILE}: spec: there is no {config.spec}. Check the path.")
    specs = [config.spec] if config.spec else [name for name in USUAL_SPECS if (root / name).exists()]
    # A commit in the state folders would plant the harness's cached answers, or overwrite the journal on a pull.
    always = (CONFIG_FILE, config.prompt, config.tasks, *specs, ".harness", ".swarm", "agent_logs")
    return Protection(always, config.protected, [file.path for file in hidden])


def installed_cli(cli: AgentCli) -> Path | None:
    return installed(cli.package, say) if cli.package else None


def scripted_plan(
    project: Project, source: Source, config: Config, agenda: Agenda, kind: str, command: str, cli: Path | None = None
) -> Plan:
    """The user's sandbox, tests and gate, with one of swarm's own scripts in the agent's place."""
    agent = config.agent.model_copy(update={"cli": "command", "command": command, "api": None})
    budget = config.budget.model_copy(update={"sessions": 1_000_000, "hours": 24, "no_progress": 1_000_000})
    goal = config.goal.model_copy(update={"verify": ()})
    changes = {"agent": agent, "budget": budget, "goal": goal, "attempts": 1, "unverified": "accept"}
    config = config.model_copy(update=changes | {"failure_tasks": False})
    backend = open_backend(kind, project, config.sandbox, cli, say)
    plan = Plan(
        project, source, config, agenda, Protection((), ()), backend, cli_for(agent), None, "scripted, no model", say
    )
    return replace(plan, hidden=read_hidden(source.root, config))
