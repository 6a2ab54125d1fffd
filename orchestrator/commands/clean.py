"""`swarm clean`."""

import asyncio
from pathlib import Path

import click

from orchestrator.checkout import REMOTE, Checkout
from orchestrator.commands import say
from orchestrator.errors import SetupError
from orchestrator.journal.state import State
from orchestrator.journal.store import read_state
from orchestrator.project import Project
from orchestrator.sandbox.choose import sweep
from orchestrator.sandbox.local import remove_tree
from orchestrator.text import counted
from orchestrator.upstream.publishing import published_as
from orchestrator.upstream.repository import Repository


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also remove .swarm/, agent_logs/ and the remote.")
@click.option("--force", is_flag=True, help="Remove work that exists nowhere else, too.")
def clean(everything: bool, force: bool) -> None:
    """Remove the containers, processes and workspaces that this project's runs have left.

    Nothing that holds the only copy of some work is removed without --force.

    \b
      swarm clean
      swarm publish && swarm clean --all
    """
    checkout = Checkout(Path.cwd())
    project = Project.at(checkout.root)
    with project.locked():
        state = State() if force else read_state(project.journal)
        unsaved = {session.disk for session in state.sessions.values() if not session.saved}
        if everything:
            _check_nothing_is_lost(checkout, state, unsaved)
        asyncio.run(sweep(project, keep=unsaved))
        if everything:
            checkout.remove_remote(project.upstream)
            remove_tree(project.logs)
            remove_tree(project.state)
    if unsaved:
        say(f"Kept {counted(len(unsaved), 'workspace')} with unsaved work. `swarm run` saves it; --force drops it.")
    say(
        "Removed everything that swarm had made here." if everything else "Cleaned. The run's history stays in .swarm/."
    )


def _check_nothing_is_lost(checkout: Checkout, state: State, unsaved: set[str]) -> None:
    published = published_as(Repository(Project.at(checkout.root).upstream), state.tip) if state.landings else None
    if state.landings and not any(checkout.has(commit) for commit in (state.tip, published) if commit):
        problem = f"the team's work is only in .swarm/. Run `swarm publish` or `git pull {REMOTE} {state.branch}` first"
    elif unsaved:
        problem = "some workspaces hold unsaved work. `swarm run` saves it"
    elif state.rescued:
        problem = "some sessions left rescued work, which `swarm status` lists. Fetch what you want of it"
    else:
        return
    raise SetupError(f"nothing was removed: {problem}, or add --force to lose it.")
