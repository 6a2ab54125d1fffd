"""`swarm status`. It imports little and replays nothing, so it takes no longer after a week than after a minute."""

import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import click

from orchestrator.commands.options import job_option
from orchestrator.inside.door import Refused, call_at
from orchestrator.project import Project
from orchestrator.project.work_tree import out_of_shields
from orchestrator.terminal import say


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@job_option
def status(as_json: bool, job: str | None = None) -> None:
    """Show how far the run has come: before, during or after it.

    \b
      swarm status
      swarm status --json | jq .goal.state
    """
    top = subprocess.run(
        ["git", "rev-parse", "--show-toplevel"],
        cwd=out_of_shields(Path.cwd()),
        capture_output=True,
        text=True,
        errors="surrogateescape",
    )
    project = Project.at(Path(top.stdout.removesuffix("\n")))
    project.check_format()
    quick = None if top.returncode or job else _from_the_supervisor(project, as_json) or _remembered(project, as_json)
    say(quick or _worked_out(as_json, job))


def _from_the_supervisor(project: Project, as_json: bool) -> str | None:
    with suppress(OSError, Refused):
        if project.is_running() and (address := project.address()):
            return str(call_at(address.socket, address.token, "status", {"as_json": as_json}, seconds=5))
    return None


def _remembered(project: Project, as_json: bool) -> str | None:
    with suppress(OSError, ValueError, sqlite3.Error):
        stamp, _, text = project.last_status(as_json).read_bytes().decode().partition("\n")
        with closing(sqlite3.connect(f"{project.journal.absolute().as_uri()}?mode=rw", uri=True)) as database:
            last = database.execute("SELECT id, time FROM events ORDER BY id DESC LIMIT 1").fetchone()
        if stamp == project.status_stamp(last, text) and not project.is_running():
            return text
    return None


def _worked_out(as_json: bool, job: str | None) -> str:
    from orchestrator.checkout import Checkout
    from orchestrator.launch.catch_up import catch_up
    from orchestrator.project.jobs import job_named
    from orchestrator.views.follower import Follower
    from orchestrator.views.overview import overview
    from orchestrator.views.status import remember, rendered

    catch_up(Project.at(root := Checkout(Path.cwd()).root))
    follower = Follower(root, job_named(root, job))
    if (state := follower.look_ahead()).run and not follower.is_running:
        remember(follower.project, state, follower.last_event)
    return rendered(overview(state, follower.is_running, time.time()), as_json)
