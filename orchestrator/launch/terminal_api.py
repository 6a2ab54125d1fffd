"""Joins the user's terminal to `swarm-terminal`, which runs a shell in a sandbox."""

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

import click
from pydantic import Base64Bytes

from orchestrator.project import Project
from orchestrator.text import file_tail, printable


class TerminalApi:
    """The user's side of `swarm-terminal`."""

    def __init__(self, command: tuple[str, ...], project: Project, stack: ExitStack) -> None:
        self.status: int | None = None
        self._command, self._project, self._stack = command, project, stack
        self._is_terminal = os.isatty(0) and os.isatty(1)
        self._typed: asyncio.Queue[bytes | None] = asyncio.Queue(maxsize=16)

    @property
    def log(self) -> str:
        return "".join(file_tail(file, 64 * 1024) for file in self._project.logs.glob("*.log"))

    async def open(self) -> dict[str, object]:
        if setup := self.log.partition("\n")[2].rstrip():
            click.echo(printable(setup), err=True)
        self.attach()
        return self.request

    @property
    def request(self) -> dict[str, object]:
        term = os.environ.get("TERM", "xterm") if self._is_terminal else None
        return {"command": self._command, "term": term, "size": tuple(shutil.get_terminal_size())}

    def attach(self) -> None:
        """From here on, all that the user types is for the sandbox."""
        loop = asyncio.get_running_loop()
        if self._is_terminal:
            self._stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
            tty.setraw(0)
            loop.add_signal_handler(
                signal.SIGWINCH, lambda: None if self._typed.full() else self._typed.put_nowait(b"")
            )
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()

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
