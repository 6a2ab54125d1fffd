"""`swarm run`."""

import shlex
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import NoReturn

import click

from orchestrator.checkout import REMOTE, Checkout
from orchestrator.commands import say
from orchestrator.commands.detaching import detach
from orchestrator.commands.footprint import remembered
from orchestrator.commands.notifying import Notifier
from orchestrator.commands.preparing import backend_for
from orchestrator.commands.proposing import consider_plan
from orchestrator.commands.user_files import UserFiles
from orchestrator.commands.view import watch_run
from orchestrator.config.load import CONFIG_FILE, load_config
from orchestrator.config.schema import MAX_AGENTS, Config
from orchestrator.errors import STOPPED_SHORT, SetupError
from orchestrator.journal.events import GoalState
from orchestrator.journal.state import State
from orchestrator.journal.store import read_state
from orchestrator.project import Project
from orchestrator.roles import WORKER
from orchestrator.rules.conclusion import PLAN_WAITS
from orchestrator.rules.reviews import conditions
from orchestrator.rules.schedule import has_planner
from orchestrator.sandbox.choose import choose_kind
from orchestrator.supervisor.plan import Plan, Source
from orchestrator.tasks import LOCK_FOLDER, Origin, Task
from orchestrator.text import counted, dollars, one_line
from orchestrator.views.overview import overview

NAMES_SHOWN = 10

agents_option = click.option("-n", "--agents", type=click.IntRange(1, MAX_AGENTS), help="How many agents work at once.")


yes_option = click.option("-y", "--yes", is_flag=True, help="Accept a first plan without being asked.")


@click.command()
@agents_option
@yes_option
@click.option("-d", "--detach", "is_detached", is_flag=True, help="Go on in the background, also after you log out.")
@click.option("--resumed", "is_resumed", is_flag=True, hidden=True)
def run(agents: int | None, yes: bool, is_detached: bool, is_resumed: bool) -> None:
    """Start the team, or resume it, and stay until it ends.

    Exits 0 when the goal is achieved, 3 when the run stopped short, and 2 on a bad configuration.

    \b
      swarm run -n 8
      swarm run --detach
    """
    checkout = Checkout(Path.cwd())
    if is_detached:
        load_config(checkout.root)
        sys.exit(detach(Project.at(checkout.root), [*([f"--agents={agents}"] if agents else []), *["--yes"] * yes]))
    run_to_the_end(checkout, agents, yes, is_resumed)


def run_to_the_end(checkout: Checkout, agents: int | None, accepts_plans: bool, is_resumed: bool = False) -> NoReturn:
    """A first plan ends a run, and the next starts on the settings that it proposed."""
    project = Project.at(checkout.root)
    state = read_state(project.journal)
    is_waiting = state.planning.unaccepted and not (state.planning.is_requested or project.is_running())
    while not is_waiting or consider_plan(checkout, state, accepts_plans):
        state = run_team(checkout, agents, accepts_plans=accepts_plans, is_resumed=is_resumed)
        if not (is_waiting := state.goal_reason == PLAN_WAITS.reason):
            break
    if state.tip != state.base and not state.planning.unaccepted:
        say(
            f"To get the work: `swarm publish`, or with its lock traffic, git pull {REMOTE} {shlex.quote(state.branch)}"
        )
    sys.exit(0 if state.goal_state is GoalState.ACHIEVED else STOPPED_SHORT)


def with_agents(config: Config, agents: int | None) -> Config:
    return config.model_copy(update={"agents": agents or config.agents})


def run_team(
    checkout: Checkout,
    agents: int | None,
    is_scripted: bool = False,
    accepts_plans: bool = False,
    is_resumed: bool = False,
) -> State:
    """One that `is_resumed` was not asked for just now, so it keeps its size and its pause, and takes in no commit."""
    project = Project.at(checkout.root)
    state = read_state(project.journal)
    resumed = state.run if is_resumed else None
    files = UserFiles(checkout, state, resumed.agents if resumed else agents)
    settings = files.settings(state)
    config = settings.config
    checkout.check_usable(config)
    if state.planning.is_requested and not config.planner:
        raise SetupError(f"a plan has been asked for, and {CONFIG_FILE} has no planner. Add `planner: true`.")
    source = Source(checkout.root, checkout.branch(), None if resumed else checkout.head())
    label = "scripted, no model" if is_scripted else config.agent.label
    kind = choose_kind(config.sandbox, say, is_harmless=is_scripted)
    with project.locked(), closing(Notifier(checkout.root, lambda: files.written.notify)) as notifier:
        checkout.add_remote(project.upstream, source.branch)
        try:
            plan = Plan(
                project,
                source,
                settings,
                files,
                backend_for(kind, project, checkout, config),
                label,
                say,
                files,
                files.hidden,
                is_held=is_resumed and state.is_held,
            )
            _introduce(plan, checkout, files.listed)
            state = watch_run(plan, listener=notifier.hear)
        except Exception as error:
            notifier.send("failed", str(error) or repr(error), None)
            raise
        if not (accepts_plans and state.goal_reason == PLAN_WAITS.reason):
            notifier.send("approval" if state.goal_reason == PLAN_WAITS.reason else "ended", state.goal_reason, state)
    if state.goal_reason == PLAN_WAITS.reason:
        return state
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
    config, budget = plan.settings.config, plan.settings.config.budget
    where = "with NO sandbox" if plan.backend.kind == "none" else f"in {plan.backend.kind} sandboxes"
    say(f"{counted(config.agents, 'agent')} ({plan.agent_label}) on {plan.source.branch}, {where}. Logs: agent_logs/")
    limits = f"Limits: {counted(budget.sessions, 'session')}, {budget.hours:g} h"
    if providers := plan.settings.all_providers:
        limits += f", {budget.tokens:,} tokens" + (f", {dollars(budget.usd)}" if budget.usd else "")
    for provider in providers:
        when = "" if provider in plan.settings.providers.values() else " as a fallback"
        limits += f". {provider.payer[0].upper()}{provider.payer[1:]} pays{when}, at {provider.address}"
    if roles := [f"{role} ({config.agent_of(role).label})" for role in config.team if role != WORKER]:
        say(f"Roles: {', '.join(roles)}.")
    say(f"{limits}.")
    for warning in warnings(checkout, config, tasks):
        say(f"Note: {warning}")
    if footprint := remembered(checkout.root):
        capacity = plan.backend.capacity()
        if (fitting := footprint.fitting(capacity, config.sandbox.min_free)) is not None and fitting < config.agents:
            say(f"Note: only {fitting} of {config.agents} agents will fit: {footprint.against(capacity)}.")


def warnings(checkout: Checkout, config: Config, tasks: tuple[Task, ...]) -> list[str]:
    found = []
    read_in_place = (CONFIG_FILE, config.prompt, config.tasks, f"{LOCK_FOLDER}/")
    if unseen := [path for path in checkout.uncommitted() if path not in read_in_place]:
        found.append(
            f"agents start from your last commit, and will not see uncommitted changes to {', '.join(unseen[:3])}."
        )
    unchecked = [
        task for task in tasks if task.origin is Origin.LISTED and not (task.verify or task.tests or task.marked_done)
    ]
    if unchecked and config.unverified != "accept" and not config.evaluator:
        found.append(
            f"{counted(len(unchecked), 'task')} without `verify` will stay unverified, so the goal cannot be achieved. "
            "Give each a `verify` command, or set `unverified: accept`."
        )
    for model, price in config.prices.items():
        if price.input and price.cache_read is None:
            found.append(
                f"`prices.{model}` has no `cache_read`, so cached input is metered at the full `input` price. "
                "That can be many times what it costs."
            )
    is_to_be_planned = has_planner(config) and not tasks
    if not (config.tests or config.hidden.tests or is_to_be_planned):
        found.append("there are no `tests`, so the gate cannot catch a regression.")
    if not (tasks or config.goal.verify or conditions(config) or is_to_be_planned):
        ends = "as soon as the tests pass" if config.tests else "only at a limit"
        found.append(f"with no task list and no `goal.verify`, the run ends {ends}.")
    return found
