"""`swarm stop`."""

import time
from contextlib import suppress
from pathlib import Path

import click

from orchestrator.checkout import Checkout
from orchestrator.commands import operator, say
from orchestrator.errors import SwarmError
from orchestrator.project import Project


@click.command()
def stop() -> None:
    """Save every agent's work and stop the run, as Ctrl-C does. `swarm run` resumes it.

    \b
      swarm stop && swarm report
    """
    project = Project.at(Checkout(Path.cwd()).root)
    if not project.is_running():
        say("No run is up.")
        return
    say("Stopping. The agents' work is being saved.")
    while project.is_running():
        with suppress(SwarmError):  # it is still starting, or already ending
            operator.call(project, "stop")
        time.sleep(0.2)
    say("Stopped. `swarm run` resumes.")
