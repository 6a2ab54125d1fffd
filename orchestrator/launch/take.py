"""`swarm take`: joins the user's terminal to a session of their own on a task."""

import asyncio
import base64
from contextlib import ExitStack
from typing import Any

import click

from orchestrator.concurrency import alongside
from orchestrator.launch import control
from orchestrator.launch.terminal_api import TerminalApi
from orchestrator.project import Project
from orchestrator.text import printable

PAUSE = 0.05  # between calls, which keeps a flood within the door's rate

_START = """\
if [ -n "$SWARM_RESCUE" ]; then git pull --quiet --no-rebase --no-edit origin "$SWARM_RESCUE"; fi
[ $# = 0 ] && set -- "$(command -v bash || echo sh)"
exec "$@"
"""
_HINT = "You hold {}, with any work that was saved for it. Commit and run `task done`. If you exit, your work is saved."


def take_task(project: Project, task: str, command: tuple[str, ...]) -> int:
    """Returns the shell's exit status."""

    async def call(name: str, **arguments: object) -> Any:
        return await asyncio.to_thread(control.call, project, name, **arguments)

    async def pass_on_typing(task: str) -> None:
        typed: object = True
        while typed:
            await call("type", task=task, typed=(typed := await terminal.read()))
            await asyncio.sleep(PAUSE)

    async def attend(task: str) -> int:
        terminal.attach()
        async with alongside(pass_on_typing(task)):
            while True:
                seen = await call("look", task=task)
                await terminal.write(base64.b64decode(seen["data"]))
                if seen["status"] is not None:
                    return int(seen["status"])
                await asyncio.sleep(PAUSE)

    with ExitStack() as stack:
        terminal = TerminalApi(("sh", "-c", _START, "sh", *command), project, stack)
        taken: Any = control.call(project, "take", task=task, request=terminal.request)
        click.echo(printable(f"{taken['briefing']}\n\n{_HINT.format(taken['task'])}\n"), err=True)
        return asyncio.run(attend(taken["task"]))
