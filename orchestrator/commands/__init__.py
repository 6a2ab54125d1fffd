"""The `swarm` command: click's side of each subcommand, whose module is loaded only when it is used."""

import io
import logging
import shutil
import sqlite3
import sys
from importlib import import_module

import click

from orchestrator import debug_log
from orchestrator.commands.routing import routed
from orchestrator.errors import SetupError, SwarmError
from orchestrator.project import Project
from orchestrator.project.work_tree import repository_root
from orchestrator.text import printable

GROUPS = {
    "Set up": ("init", "doctor", "rehearse", "demo"),
    "Run": ("plan", "run", "stop"),
    "Watch": ("status", "watch", "logs", "events", "search", "report"),
    "Steer": ("steer", "goal", "note", "approve", "deny", "pause", "resume", "scale"),
    "Tasks": ("tasks", "add", "retry", "drop", "diff", "revert", "take"),
    "Finish": ("publish", "new", "jobs", "clean"),
    "Other": ("shell", "cluster", "completion"),
}
# Each with its module.
COMMANDS = {name: name for names in GROUPS.values() for name in names}
COMMANDS |= dict.fromkeys(GROUPS["Steer"], "steering") | dict.fromkeys(("note", "search"), "notes")
COMMANDS |= dict.fromkeys(GROUPS["Tasks"], "tasks") | {"new": "jobs"}
ALWAYS_HERE = ("init", "cluster", "demo", "completion")

_log = logging.getLogger(__name__)


def _start_debug_log(context: click.Context, _: click.Parameter, is_on: bool) -> None:
    if is_on and not context.resilient_parsing and not debug_log.is_on():
        if project := (root := repository_root()) and Project.at(root):
            project.create_folders()
        command = next((word for word in sys.argv[1:] if word in COMMANDS), "")
        debug_log.start(project.state / debug_log.FILE_NAME if project else None, command)


_debug_option = click.option(
    "--debug",
    is_flag=True,
    expose_value=False,
    envvar=debug_log.VARIABLE,
    callback=_start_debug_log,
    help="Write a log for a bug report, with no secrets in it, to .swarm/debug.log.",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not shutil.which("git"):
            raise SetupError("git is not installed. Install 2.38 or later.")
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{COMMANDS[cmd_name]}"), cmd_name)
        return command if cmd_name in ALWAYS_HERE else _debug_option(routed(command))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, names in GROUPS.items():
            commands = ((name, command) for name in names if (command := self.get_command(ctx, name)))
            rows = [(name.ljust(width), one.get_short_help_str(formatter.width - width - 6)) for name, one in commands]
            with formatter.section(title):
                formatter.write_dl(rows)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@_debug_option
@click.version_option(package_name="swarm")
def swarm() -> None:
    """Run a team of coding agents on this repository, unattended.

    \b
      swarm init && swarm doctor    set up, and check that for free
      swarm run -n 8                start the team
      swarm report                  see what it came to
      swarm publish                 take home a clean history
    """
    if root := repository_root():
        Project.at(root).settle()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        swarm(prog_name="swarm")
    except Exception as error:
        _log.debug("the command failed", exc_info=True)
        if not isinstance(error, SwarmError | OSError | sqlite3.DatabaseError):
            raise
        click.echo(f"swarm: {printable(str(error))}", err=True)
        sys.exit(error.exit_code if isinstance(error, SwarmError) else 1)
