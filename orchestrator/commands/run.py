"""`swarm run`."""

import shlex
import sys
import time
from pathlib import Path

import click

from orchestrator.agents import cli_for
from orchestrator.checkout import REMOTE, Checkout
from orchestrator.commands import say
from orchestrator.commands.overview import overview
from orchestrator.commands.preparing import UserAgenda, checked_hidden, checked_provider, installed_cli, protection_of
from orchestrator.commands.view import watch_run
from orchestrator.config.load import CONFIG_FILE, load_config
from orchestrator.config.schema import MAX_AGENTS, Config
from orchestrator.journal.events import GoalState
from orchestrator.journal.state import State
from orchestrator.project import Project
from orchestrator.sandbox.choose import choose_kind, open_backend
from orchestrator.supervisor.plan import Plan, Source
from orchestrator.tasks import LOCK_FOLDER, Task
from orchestrator.text import counted, dollars, one_line

STOPPED_SHORT = 3
NAMES_SHOWN = 10

agents_option = click.option("-n", "--agents", type=click.IntRange(1, MAX_AGENTS), help="How many agents work at once.")


@click.command()
@agents_option
def run(agents: int | None) -> None:
    """Start the team, or resume it, and stay until it ends.

    Exits 0 when the goal is achieved, 3 when the run stopped short, and 2 on a bad configuration.
    """
    checkout = Checkout(Path.cwd())
    state = run_team(checkout, with_agents(load_config(checkout.root), agents))
    if state.tip != state.base:
        say(f"To get the work: git pull {REMOTE} {shlex.quote(state.branch)}")
    sys.exit(0 if state.goal_state is GoalState.ACHIEVED else STOPPED_SHORT)


def with_agents(config: Config, agents: int | None) -> Config:
    return config.model_copy(update={"agents": agents or config.agents})


def run_team(checkout: Checkout, config: Config, is_scripted: bool = False) -> State:
    checkout.check_usable(config)
    source = Source(checkout.root, checkout.branch(), checkout.head())
    agenda, cli = UserAgenda(checkout, config), cli_for(config.agent)
    provider, config = checked_provider(config)
    hidden = checked_hidden(checkout, config)
    protection = protection_of(checkout.root, config, hidden)
    if config.tests and not config.gate.enabled:  # the suite still decides the goal
        goal = config.goal.model_copy(update={"verify": ("harness --full", *config.goal.verify)})
        config = config.model_copy(update={"goal": goal})
    label = "scripted, no model" if is_scripted else " ".join(filter(None, [config.agent.cli, config.agent.model]))
    project = Project.at(checkout.root)
    kind = choose_kind(config.sandbox, say, is_harmless=is_scripted)
    with project.locked():
        checkout.add_remote(project.upstream, source.branch)
        backend = open_backend(kind, project, config.sandbox, installed_cli(cli), say)
        plan = Plan(
            project, source, config, agenda, protection, backend, cli, provider, label, say, config.tasks, hidden
        )
        _introduce(plan, checkout, agenda.listed)
        state = watch_run(plan)
    seen = overview(state, False, time.time())
    say(f"\n{state.goal_state.capitalize()}: {state.goal_reason}\n{seen.progress} (agents: {label})")
    for line in (*(_done_and_left(state) if state.goal_state is GoalState.BUDGET_LIMITED else ()), *seen.spend.lines):
        say(line)
    for place in seen.kept_workspaces:
        say(f"Work that could not be saved is in {place}. The next run tries again.")
    return state


def _done_and_left(state: State) -> list[str]:
    rescued = {task for tasks in state.rescued.values() for task in tasks}
    left = [f"{task} (begun, and saved)" if task in rescued else task for task in state.unfinished]
    return [
        f"{label}: {one_line(', '.join(names[:NAMES_SHOWN]), 800)}"
        + (f", and {len(names) - NAMES_SHOWN} more" if names[NAMES_SHOWN:] else "")
        for label, names in (("Done", list(state.done)), ("Left", left))
        if names
    ]


def _introduce(plan: Plan, checkout: Checkout, tasks: tuple[Task, ...]) -> None:
    config, budget = plan.config, plan.config.budget
    where = "with NO sandbox" if plan.backend.kind == "none" else f"in {plan.backend.kind} sandboxes"
    say(f"{counted(config.agents, 'agent')} ({plan.agent_label}) on {plan.source.branch}, {where}. Logs: agent_logs/")
    limits = f"Limits: {counted(budget.sessions, 'session')}, {budget.hours:g} h"
    if plan.provider:
        payer = "subscription" if plan.provider.is_subscription else "key"
        limits += f", {budget.tokens:,} tokens" + (f", {dollars(budget.usd)}" if budget.usd else "")
        limits += f". The {payer} in ${plan.provider.key_env} pays, at {plan.provider.base_url}"
    say(f"{limits}.")
    for warning in warnings(checkout, config, tasks):
        say(f"Note: {warning}")


def warnings(checkout: Checkout, config: Config, tasks: tuple[Task, ...]) -> list[str]:
    found = []
    read_in_place = (CONFIG_FILE, config.prompt, config.tasks, f"{LOCK_FOLDER}/")
    if unseen := [path for path in checkout.uncommitted() if path not in read_in_place]:
        found.append(
            f"agents start from your last commit, and will not see uncommitted changes to {', '.join(unseen[:3])}."
        )
    unchecked = [task for task in tasks if not (task.verify or task.tests or task.marked_done)]
    if unchecked and config.unverified != "accept":
        found.append(
            f"{counted(len(unchecked), 'task')} without `verify` will stay unverified, so the goal cannot be achieved. "
            "Give each a `verify` command, or set `unverified: accept`."
        )
    if not (config.tests or config.hidden.tests):
        found.append("there are no `tests`, so the gate cannot catch a regression.")
    if not (tasks or config.goal.verify):
        ends = "as soon as the tests pass" if config.tests else "only at a limit"
        found.append(f"with no task list and no `goal.verify`, the run ends {ends}.")
    return found
