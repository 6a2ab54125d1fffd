"""`swarm events`."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path

import click

from orchestrator.checkout import Checkout
from orchestrator.journal.store import read_rows
from orchestrator.project import Project
from orchestrator.text import one_line


@click.command()
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line: id, time, kind and data.")
@click.option("--after", type=click.IntRange(0, 2**62), default=0, metavar="ID", help="Start after this event.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends.")
def events(as_json: bool, after: int, follow: bool) -> None:
    """Print the journal, for other tools.

    \b
      swarm events --json -f | jq 'select(.kind == "TaskDone").data.task'
    """
    project = Project.at(Checkout(Path.cwd()).root)
    while True:
        goes_on = follow and project.is_running()
        for number, seconds, kind, data in read_rows(project.journal, after):
            after, when = number, datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
            if as_json:
                click.echo(json.dumps({"id": number, "time": when, "kind": kind, "data": json.loads(data)}))
            else:
                click.echo(f"{number} {when} {kind} {one_line(data, 300)}")
        if not goes_on:
            return
        time.sleep(0.3)
