"""Runs the user's `notify` command when a run ends, fails, pauses for long or needs an answer."""

import asyncio
import json
import os
import signal
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from orchestrator.config.schema import Notify
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.terminal import say
from orchestrator.text import last_lines, printable
from orchestrator.views.overview import overview, question, waiting

MAX_SECONDS = 30


class Notifier:
    def __init__(self, root: Path, settings: Callable[[], Notify | None]) -> None:
        self._root, self._settings = root, settings
        self._sender = ThreadPoolExecutor(1)  # so that a slow command holds nothing up
        self._pause: asyncio.TimerHandle | None = None
        self._has_told = False  # of the present pause

    def hear(self, event: ev.Event, state: State) -> None:
        if not (settings := self._settings()):
            return
        if isinstance(event, ev.Asked) and event.task:
            self.send("approval", question(state.questions.count, event).line, state)
        elif isinstance(event, ev.OutageStarted | ev.DiskLow) and not self._has_told:
            if isinstance(event, ev.OutageStarted) and event.until - state.time >= settings.after:
                self._tell_of_pause(state)
            elif self._pause is None:
                self._pause = asyncio.get_running_loop().call_later(settings.after, self._tell_of_pause, state)
        elif isinstance(event, ev.OutageEnded | ev.DiskFreed) and not waiting(state):
            if self._pause:
                self._pause.cancel()
            self._pause, self._has_told = None, False

    def send(self, kind: str, message: str, state: State | None) -> None:
        if settings := self._settings():
            now = datetime.now(UTC)
            seen = state and overview(state, False, now.timestamp())
            content = {
                "event": kind,
                "message": printable(message),
                "project": str(self._root),
                "time": now.isoformat(),
            }
            content |= {"state": seen.goal.state, "progress": seen.progress} if seen else {}
            self._sender.submit(self._run, settings.run, json.dumps(content) + "\n")

    def close(self) -> None:
        self._sender.shutdown()

    def _tell_of_pause(self, state: State) -> None:
        if not self._has_told and (wait := waiting(state)):
            self._has_told = True
            self.send("paused", wait.line, state)

    def _run(self, command: str, content: str) -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, shell=True, cwd=self._root, start_new_session=True, **pipes) as process:
            try:
                _, errors = process.communicate(content.encode(), MAX_SECONDS)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                errors = b"It took too long."
        if process.returncode:
            say(f"Note: `notify` exited {process.returncode}. {last_lines(errors.decode(errors='replace'), 2)}")
