"""The supervisor's end of the relay: a container that offers the door in a volume, for engines that run in a VM."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker.errors import DockerException
from docker.utils.socket import STDOUT, frames_iter

from orchestrator.concurrency import BackgroundTasks, alongside
from orchestrator.inside.relay import Relay
from orchestrator.sandbox.contract import SandboxError
from orchestrator.text import last_lines

START_SECONDS = 120


class Attachment:
    """Serves the door on a container's standard streams, which docker-py hands over as one blocking socket."""

    def __init__(self, stream: Any, door: Path) -> None:
        self._stream, self._socket = stream, getattr(stream, "_sock", stream)
        self._socket.settimeout(None)
        self._loop, self._frames, self._errors = asyncio.get_running_loop(), asyncio.StreamReader(), b""
        self._sender = ThreadPoolExecutor(1, "relay")
        self._relay = Relay(lambda frame: self._sender.submit(self._socket.sendall, frame), str(door))
        self._tasks = BackgroundTasks()
        self._serving = self._tasks.start(self._relay.serve(self._frames))
        threading.Thread(target=self._receive, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return not self._serving.done()

    async def ready(self) -> None:
        async with alongside(self._relay.is_ready.wait()) as (ready,):
            await asyncio.wait([ready, self._serving], timeout=START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not self._relay.is_ready.is_set():
            await self._tasks.cancel()
            raise SandboxError(f"the relay does not start. {last_lines(self._errors.decode(errors='replace'), 3)}")

    def _receive(self) -> None:
        with suppress(RuntimeError):  # the run is over, and its loop closed
            with suppress(OSError, DockerException):
                for stream, data in frames_iter(self._stream, tty=False):  # type: ignore[no-untyped-call]
                    if stream == STDOUT:
                        self._loop.call_soon_threadsafe(self._frames.feed_data, data)
                    else:
                        self._errors = (self._errors + data)[-2000:]
            self._loop.call_soon_threadsafe(self._frames.feed_eof)
        self._stream.close()
