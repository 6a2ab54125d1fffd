"""`swarm shell`."""

import asyncio
import base64
import os
import shutil
import signal
import sys
import termios
import threading
import tty
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import click
from pydantic import Base64Bytes

from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.commands.preparing import OneTask, backend_for, scripted_plan
from orchestrator.commands.run import with_agents
from orchestrator.commands.scratch import scratch_project
from orchestrator.commands.user_files import UserFiles
from orchestrator.commands.view import watch_run
from orchestrator.config.schema import Config, Hidden
from orchestrator.door.passes import Call
from orchestrator.errors import SwarmError
from orchestrator.journal.state import State
from orchestrator.journal.store import read_state
from orchestrator.project import Project
from orchestrator.sandbox.choose import choose_kind
from orchestrator.settings import Settings
from orchestrator.supervisor.plan import Source
from orchestrator.tasks import Task
from orchestrator.text import file_tail, last_lines, printable
from orchestrator.upstream.repository import Repository

DAY = 86400
_TASK = Task("shell", "Look around. Nothing that is done here is kept")


class _Terminal:
    """The user's side of `swarm-terminal`."""

    def __init__(self, command: tuple[str, ...], project: Project, stack: ExitStack) -> None:
        self.status: int | None = None
        self._command, self._project, self._stack = command, project, stack
        self._is_terminal = os.isatty(0) and os.isatty(1)
        self._typed: asyncio.Queue[bytes | None] = asyncio.Queue(maxsize=16)

    def calls(self) -> dict[str, Call]:
        methods: list[Call] = [self.open, self.read, self.write, self.close]
        return {f"terminal_{method.__name__}": method for method in methods}

    @property
    def log(self) -> str:
        return "".join(file_tail(file, 64 * 1024) for file in self._project.logs.glob("*.log"))

    async def open(self) -> dict[str, object]:
        if setup := self.log.partition("\n")[2].rstrip():
            click.echo(printable(setup), err=True)
        loop = asyncio.get_running_loop()
        if self._is_terminal:
            self._stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
            tty.setraw(0)
            loop.add_signal_handler(
                signal.SIGWINCH, lambda: None if self._typed.full() else self._typed.put_nowait(b"")
            )
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()
        term = os.environ.get("TERM", "xterm") if self._is_terminal else None
        return {"command": self._command, "term": term, "size": tuple(shutil.get_terminal_size())}

    async def read(self) -> dict[str, object] | None:
        chunks = [await self._typed.get()]
        while chunks[-1] is not None and not self._typed.empty():
            chunks.append(self._typed.get_nowait())
        if chunks[-1] is None and chunks[:-1]:
            self._typed.put_nowait(chunks.pop())
        data = base64.b64encode(b"".join(filter(None, chunks))).decode()
        return None if chunks == [None] else {"data": data, "size": tuple(shutil.get_terminal_size())}

    async def write(self, data: Base64Bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    async def close(self, status: int) -> None:
        self.status = status
        self._stack.close()

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError, OSError, asyncio.CancelledError):  # the loop has ended
            while chunk := os.read(0, 1 << 16):
                asyncio.run_coroutine_threadsafe(self._typed.put(chunk), loop).result()
            asyncio.run_coroutine_threadsafe(self._typed.put(None), loop)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1)
def shell(command: tuple[str, ...]) -> None:
    """Open a sandbox as an agent would find it, after `sandbox.setup`. Nothing is kept, and no model is called.

    It is on the team's branch if that holds your last commit, and otherwise on your last commit.

    \b
      swarm shell
      swarm shell harness --full
    """
    checkout = Checkout(Path.cwd())
    state = read_state(Project.at(checkout.root).journal)
    config = UserFiles(checkout, state).written
    checkout.check_usable(config)
    kind = choose_kind(config.sandbox, say)
    patient = config.agent.model_copy(update={"timeout": DAY, "stall": DAY})
    config = with_agents(config, 1).model_copy(update={"agent": patient, "hidden": Hidden()})
    with scratch_project(checkout.root, "shell") as project, ExitStack() as stack:
        terminal = _Terminal(command, project, stack)
        plan = scripted_plan(
            project,
            _source(checkout, state),
            config,
            OneTask(_TASK),
            backend_for(kind, project, checkout, config),
            "swarm-terminal",
        )
        # The gate tests nothing here: a set-up or a suite that is broken may be the very reason for the visit.
        watch_run(replace(plan, calls=terminal.calls(), gate_settings=Settings(Config(agent=patient))), is_quiet=True)
    if terminal.status is None:
        raise SwarmError(f"the sandbox ended before the shell did.\n{last_lines(terminal.log)}")
    sys.exit(terminal.status)


def _source(checkout: Checkout, state: State) -> Source:
    upstream, head = Project.at(checkout.root).upstream, checkout.head()
    if state.tip and not (head and Repository(upstream).outside(state.tip, [head])):
        return Source(upstream, state.branch, state.tip)
    return Source(checkout.root, checkout.branch(), head)
