"""`swarm logs`."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from orchestrator.checkout import Checkout
from orchestrator.commands.options import job_option
from orchestrator.errors import SetupError
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.project import Project
from orchestrator.project.jobs import job_named
from orchestrator.tasks import task_key
from orchestrator.terminal import say
from orchestrator.text import one_line, printable
from orchestrator.views.follower import Follower
from orchestrator.views.origins import sessions_behind


@click.command()
@click.argument("which", required=False)
@click.option(
    "-f", "--follow", is_flag=True, help="Keep printing until the run ends. Alone, it starts with who is at work."
)
@job_option
def logs(which: str | None, follow: bool, job: str | None = None) -> None:
    """Print what agents said, ran and got.

    WHICH is an agent, a role, a session's number, a task or a commit: an agent's own, a landing, or a published one.

    \b
      swarm logs -f
      swarm logs agent-03
      swarm logs $(git log -1 --format=%h -- src/parser.rs)
    """
    follower = Follower(root := Checkout(Path.cwd()).root, job_named(root, job))
    project, state = follower.project, follower.look()
    is_meant = _selection(project, state, which) if which else lambda session: True
    offsets: dict[int, int] = {}  # of the logs that may yet grow
    seen = (
        min(state.team.open_sessions, default=len(state.team.sessions) + 1) - 1
        if follow and follower.is_running and not which
        else 0
    )
    has_found = False
    while True:
        state = follower.look()
        offsets |= {
            number: 0
            for number in range(seen + 1, len(state.team.sessions) + 1)
            if is_meant(state.team.sessions[number])
        }
        seen, has_found = len(state.team.sessions), has_found or bool(offsets)
        for number in list(offsets):
            offsets[number] = _print_from(project, state.team.sessions[number], offsets[number])
            if number not in state.team.open_sessions and time.time() > (state.team.sessions[number].ended or 0) + 2:
                del offsets[number]
        if not (follow and follower.is_running):
            break
        time.sleep(0.3)
    if which and not has_found:
        raise SetupError(
            f"no log is of `{one_line(which)}`. Give an agent, a role, a session's number, a task or a commit."
        )
    if not state.team.sessions:
        say("There are no logs yet. `swarm run` starts the team.")


def _selection(project: Project, state: State, which: str) -> Callable[[Session], bool]:
    key = task_key(which)

    def is_named(session: Session) -> bool:
        tasks = (*session.claimed, *session.covers)
        return which in (session.agent, session.role, str(session.number)) or key in map(task_key, tasks)

    if any(map(is_named, state.team.sessions.values())):
        return is_named
    if makers := sessions_behind(project, state, which.lower()):
        return lambda session: session.number in makers
    return lambda session: is_named(session) or session.log.startswith(f"agent_{which[:6]}_")


def _print_from(project: Project, session: Session, offset: int) -> int:
    with suppress(FileNotFoundError), (project.logs / session.log).open("rb") as file:
        file.seek(offset)
        for line in file:
            if line.endswith(b"\n"):
                click.echo(
                    printable(f"{f'{session.agent}/{session.number}':<13}| {line[:-1].decode(errors='replace')}")
                )
                offset += len(line)
    return offset
