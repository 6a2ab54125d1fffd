"""A first plan and the settings that it proposes: shows them to the user, and takes their word."""

import sys

import click

from orchestrator.checkout import Checkout
from orchestrator.journal.state import State
from orchestrator.launch.first_plan import answer_plan, plan_summary
from orchestrator.terminal import say


def consider_plan(checkout: Checkout, state: State, is_accepted: bool) -> bool:
    """Whether the user has answered, so that a run has something to do."""
    say("\n".join(["", *plan_summary(checkout, state), ""]))
    objection = ""
    if not is_accepted and sys.stdin and sys.stdin.isatty():
        is_accepted = click.confirm("Start the team on this plan?")
        if not is_accepted:
            objection = click.prompt("What should the planner change? (Enter to decide later)", "", show_default=False)
    if not (is_accepted or objection.strip()):
        say('The plan waits for you: `swarm approve` or `swarm deny -m "what to change"`, and then `swarm run`.')
        return False
    answer_plan(checkout, state, is_accepted, objection)
    return True
