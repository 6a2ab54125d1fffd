"""`swarm events`."""

import json
from pathlib import Path

import click

from orchestrator import api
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
    for entry in api.events(Path.cwd(), after=after, follow=follow):
        when = entry.time.isoformat(timespec="milliseconds")
        if as_json:
            click.echo(json.dumps({"id": entry.id, "time": when, "kind": entry.kind, "data": entry.data}))
        else:
            data = json.dumps(entry.data, ensure_ascii=False, separators=(",", ":"))
            click.echo(f"{entry.id} {when} {entry.kind} {one_line(data, 300)}")
