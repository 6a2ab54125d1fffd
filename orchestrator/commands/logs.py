"""`swarm logs`."""

import re
import time
from pathlib import Path

import click

from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.errors import SetupError
from orchestrator.journal.store import read_state
from orchestrator.project import Project
from orchestrator.tasks import task_key
from orchestrator.text import printable

_NAME = re.compile(r"agent_(?P<commit>\w{6})_(?P<agent>[a-z]+-\d+)_(?P<session>\d+)\.log")


@click.command()
@click.argument("which", required=False)
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends.")
def logs(which: str | None, follow: bool) -> None:
    """Print the sessions' logs.

    WHICH narrows them to an agent (agent-03), a session's number, a task, or the commit in a log's name.
    """
    project = Project.at(Checkout(Path.cwd()).root)
    printed: dict[Path, int] = {}
    tasks: dict[str, str] = {}
    while True:
        goes_on = follow and project.is_running()
        names = (_NAME.fullmatch(file.name) for file in project.logs.glob("*.log"))
        found = sorted(filter(None, names), key=lambda name: int(name["session"]))
        if which and any(name[0] not in tasks for name in found):
            tasks = dict.fromkeys((name[0] for name in found), "")
            tasks |= {s.log: task_key(s.task or "") for s in read_state(project.journal).sessions.values()}
        for name in found:
            if not which or _is_meant(which, name, tasks[name[0]]):
                _print_new_lines(project.logs / name[0], f"{name['agent']}/{name['session']}", printed)
        if not goes_on:
            break
        time.sleep(0.3)
    if which and not printed:
        raise SetupError(f"no log is of `{which}`. Give an agent, a session's number, a task or a commit.")
    if not printed:
        say("There are no logs yet. `swarm run` starts the team.")


def _is_meant(which: str, name: re.Match[str], task: str) -> bool:
    return which in (name["agent"], name["session"]) or which[:6] == name["commit"] or task_key(which) == task


def _print_new_lines(path: Path, prefix: str, printed: dict[Path, int]) -> None:
    if path.stat().st_size > printed.setdefault(path, 0):
        with path.open("rb") as file:
            file.seek(printed[path])
            for line in file:
                if line.endswith(b"\n"):
                    click.echo(printable(f"{prefix:<13}| {line[:-1].decode(errors='replace')}"))
                    printed[path] += len(line)
