"""`swarm stop`."""

from pathlib import Path

import click

from orchestrator.checkout import Checkout
from orchestrator.launch.control import stop_the_run
from orchestrator.project import Project
from orchestrator.terminal import say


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
    stop_the_run(project)
    say("Stopped. `swarm run` resumes.")
