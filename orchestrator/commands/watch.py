"""`swarm watch`."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import click
from rich.console import Console, Group
from rich.live import Live

from orchestrator.checkout import Checkout
from orchestrator.config.load import load_config
from orchestrator.project import Project
from orchestrator.terminal import say
from orchestrator.views.follower import Follower
from orchestrator.views.overview import overview
from orchestrator.views.panel import panel

INTERVAL = 0.5


@click.command()
@click.option("--web", is_flag=True, help="Serve a live page on loopback, and print its address.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="For the page. By default, any that is free.")
def watch(web: bool, port: int) -> None:
    """Show the team at a glance, until the run ends. Leaving does not stop the run.

    \b
      swarm watch
      swarm watch --web --port 8400
    """
    root = Checkout(Path.cwd()).root
    if web or port:
        from orchestrator.launch.tasks import order
        from orchestrator.web.server import serve  # it brings an HTTP server along

        load_config(root)
        serve(root, port, partial(order, Checkout(root)), say)
        return
    project, console = Project.at(root), Console(highlight=False)
    follower = Follower(root)

    def picture(hint: str) -> Group:
        seen = overview(follower.look_ahead(), follower.is_running, time.time())
        return panel(seen, project.logs, console.width, console.height, hint)

    follower.look()
    if console.is_terminal and follower.is_running:
        with suppress(KeyboardInterrupt), Live(console=console, screen=True, auto_refresh=False) as live:
            while follower.is_running:
                live.update(picture("Ctrl-C leaves; the run goes on."), refresh=True)
                time.sleep(INTERVAL)
    console.print(picture("The run goes on." if follower.is_running else "No run is up. `swarm report` has the rest."))
