"""`swarm publish`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from orchestrator.checkout import Checkout
from orchestrator.launch.publish import check_options, prepare, take_home
from orchestrator.project import Project


@click.command()
@click.option("--branch", metavar="NAME", help="The branch to write. By default, swarm-result.", default="swarm-result")
@click.option("--push", "remote", metavar="REMOTE", help="Then push it there. It is never forced.")
@click.option("--only-prepare", is_flag=True, hidden=True)  # in a cluster, for the user's machine to fetch
def publish(branch: str, remote: str | None, only_prepare: bool) -> None:
    """Write the team's work onto your starting commit, one commit for each landing and no lock traffic.

    It works during a run too, and running it again only appends.

    \b
      swarm publish
      swarm publish --branch parser --push origin
    """
    checkout = Checkout(Path.cwd())
    check_options(checkout, branch, remote)
    result = prepare(project := Project.at(checkout.root))
    if only_prepare:
        click.echo(json.dumps(asdict(result)))
    else:
        take_home(checkout, result, str(project.upstream), branch, remote)
