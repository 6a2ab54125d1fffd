"""`swarm run`."""

import sys
from pathlib import Path
from typing import NoReturn

import click

from orchestrator.checkout import Checkout
from orchestrator.commands.plan_approval import consider_plan
from orchestrator.config.load import load_config
from orchestrator.config.schema import MAX_AGENTS
from orchestrator.errors import STOPPED_SHORT
from orchestrator.journal.events import GoalState
from orchestrator.launch.detach import detach
from orchestrator.launch.team import run_team, run_through_planning
from orchestrator.project import Project
from orchestrator.terminal import say

agents_option = click.option("-n", "--agents", type=click.IntRange(1, MAX_AGENTS), help="How many agents work at once.")


yes_option = click.option("-y", "--yes", is_flag=True, help="Accept a first plan without being asked.")


@click.command()
@agents_option
@yes_option
@click.option("-d", "--detach", "is_detached", is_flag=True, help="Go on in the background, also after you log out.")
@click.option("--resumed", "is_resumed", is_flag=True, hidden=True)
@click.option("--pilot", metavar="K", type=click.IntRange(1), help="Do K typical tasks, and forecast the rest.")
def run(agents: int | None, yes: bool, is_detached: bool, is_resumed: bool, pilot: int | None = None) -> None:
    """Start the team, or resume it, and stay until it ends.

    Exits 0 when the goal is achieved, 3 when the run stopped short, and 2 on a bad configuration.

    \b
      swarm run -n 8
      swarm run --detach
      swarm run --pilot 3
    """
    checkout = Checkout(Path.cwd())
    if is_detached:
        load_config(checkout.root)
        numbers = [f"--{name}={value}" for name, value in (("agents", agents), ("pilot", pilot)) if value]
        sys.exit(detach(Project.at(checkout.root), [*numbers, *["--yes"] * yes]))
    run_to_the_end(checkout, agents, yes, is_resumed, pilot or 0)


def run_to_the_end(
    checkout: Checkout, agents: int | None, accepts_plans: bool, is_resumed: bool = False, pilot: int = 0
) -> NoReturn:
    try:
        state = run_through_planning(
            checkout,
            lambda state: run_team(
                checkout, agents, accepts_plans=accepts_plans, is_resumed=is_resumed, state=state, pilot=pilot
            ),
            lambda state: consider_plan(checkout, state, accepts_plans),
        )
    except KeyboardInterrupt:
        say("Stopped before the team started. `swarm run` resumes.")
        sys.exit(STOPPED_SHORT)
    if state.git.tip != state.git.base and not state.planning.unaccepted:
        say("To get the work: `swarm publish`. For review, add `--onto BRANCH`, `--per-task` or `--pr`.")
    sys.exit(0 if state.goal.state is GoalState.ACHIEVED else STOPPED_SHORT)
