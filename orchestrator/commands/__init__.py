"""The `swarm` command. Each subcommand's module is loaded only when it is used."""

import io
import os
import shutil
import sqlite3
import sys
from importlib import import_module

import click

from orchestrator.commands.routing import routed
from orchestrator.errors import SetupError, SwarmError
from orchestrator.text import printable

# Each with its module.
COMMANDS = {
    **{
        name: name
        for name in (
            "init",
            "doctor",
            "rehearse",
            "plan",
            "run",
            "status",
            "watch",
            "logs",
            "events",
            "report",
            "publish",
        )
    },
    **dict.fromkeys(("steer", "pause", "resume", "scale", "approve", "deny", "goal"), "steering"),
    **dict.fromkeys(("note", "search"), "notes"),
    **{name: name for name in ("stop", "shell", "clean", "cluster", "demo", "completion")},
}
ALWAYS_HERE = ("init", "cluster", "demo", "completion")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not shutil.which("git"):
            raise SetupError("git is not installed. Install 2.38 or later.")
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{COMMANDS[cmd_name]}"), cmd_name)
        return command if cmd_name in ALWAYS_HERE else routed(command)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="swarm")
def swarm() -> None:
    """Run a team of coding agents on this repository, unattended.

    \b
      swarm init && swarm doctor    set up, and check that for free
      swarm run -n 8                start the team
      swarm report                  see what it came to
      swarm publish                 take home a clean history
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        swarm(prog_name="swarm")
    except SwarmError as error:
        click.echo(f"swarm: {printable(str(error))}", err=True)
        sys.exit(error.exit_code)
    except (OSError, sqlite3.OperationalError) as error:
        click.echo(f"swarm: {printable(str(error))}", err=True)
        sys.exit(1)


def say(text: str) -> None:
    """A closed terminal or pipe must not take a run down with it."""
    try:
        click.echo(printable(text))
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
