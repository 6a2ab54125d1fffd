"""The first process of a Pod. The Pod is a disk, and this runs one sandbox after another on it.

It keeps one connection to the supervisor waiting. Each connection carries one command, as a line of JSON.
"""

from __future__ import annotations

import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import tarfile
import threading
import time
from contextlib import suppress
from typing import Any, BinaryIO

from orchestrator.inside import door, limits
from orchestrator.inside.workspace import read

SEED = "/tmp/.seed"
OUTPUT_KEPT = 8 * 1024
LOOK_SECONDS = 0.25
KNOCK_SECONDS = 0.5

_PR_SET_DUMPABLE = 4
_WHOLE = ".whole"  # comes last, since an archive that is cut between two files reads like a shorter one
_one_sandbox = threading.Lock()


def main() -> int:
    if os.getpid() != 1:
        print("swarm: this must be the first process of its container", file=sys.stderr)
        return 1
    # The kernel keeps signals without a handler from a first process. Now agents cannot trace or read it either.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    hello = {"key": os.environ.pop("SWARM_KEY"), "tools": read(f"{os.environ['SWARM_TOOLS']}/version")}
    while True:
        try:
            connection = _Connection(hello | {"clis": os.listdir(os.environ["SWARM_CLI"])})
            threading.Thread(target=connection.obey, daemon=True).start()
        except (OSError, ValueError, RuntimeError):
            time.sleep(0.5)


class _Connection:
    def __init__(self, hello: dict[str, Any]) -> None:
        self._socket = door.connect(os.environ["SWARM_SOCKET"], seconds=5)
        self._socket.settimeout(None)
        door.keep_alive(self._socket, seconds=30)
        self._input: BinaryIO = self._socket.makefile("rb")
        self._send(hello)
        self._request = json.loads(self._input.readline())

    def obey(self) -> None:
        with self._socket, self._input, suppress(OSError, tarfile.TarError):
            self._send({})
            getattr(self, self._request.pop("do"))(**self._request)

    def run(self, command: list[str], environment: dict[str, str], max_processes: int) -> None:
        """Until it ends or the supervisor hangs up. Only when all of its processes are gone is that reported."""
        _kill_all()  # the last supervisor may have died without hanging up
        with _one_sandbox:
            memory_hits = limits.times_hit("memory")
            try:
                status, output, exhausted = self._watch(command, environment, max_processes)
            finally:
                _clear()
            if status and limits.times_hit("memory") > memory_hits:
                exhausted = "memory"
        self._send({"status": status, "output": output.decode(errors="replace"), "exhausted": exhausted})

    def pack(self) -> None:
        with self._socket.makefile("wb") as stream, tarfile.open(fileobj=stream, mode="w|") as archive:
            for part, folder in _parts().items():
                archive.add(folder, part)
            archive.addfile(tarfile.TarInfo(_WHOLE))

    def unpack(self) -> None:
        with tarfile.open(fileobj=self._input, mode="r|") as archive:
            archive.extraction_filter = lambda member, path: member  # it is as trusted as this sandbox is
            archive.extractall(SEED)
        self._input.read()
        if os.path.exists(f"{SEED}/{_WHOLE}"):
            self._send({"size": archive.offset})

    def measure(self) -> None:
        self._send({"size": sum(map(limits.size_of, (*_parts().values(), "/tmp")))})

    def knock(self, address: str) -> None:
        try:
            door.connect(address, KNOCK_SECONDS).close()
        except OSError:
            self._send({"is_open": False})
        else:
            self._send({"is_open": True})

    def _watch(
        self, command: list[str], environment: dict[str, str], max_processes: int
    ) -> tuple[int, bytes, str | None]:
        reading, writing = os.pipe()
        with open(reading, "rb", buffering=0) as pipe:
            with open(writing, "wb"):
                actions = [(os.POSIX_SPAWN_DUP2, writing, stream) for stream in (1, 2)]
                child = os.posix_spawn(command[0], command, os.environ | environment, file_actions=actions, setsid=True)
            sources: list[Any] = [self._socket, pipe]
            output, exhausted, counted, status = b"", None, 0.0, None
            while status is None:
                status = _reap(child)
                ready = select.select(sources, [], [], LOOK_SECONDS if pipe in sources and status is None else 0.01)[0]
                if pipe in ready:
                    output = (output + (chunk := pipe.read(1 << 20)))[-OUTPUT_KEPT:]
                    sources = sources if chunk else [self._socket]
                if time.monotonic() - counted > LOOK_SECONDS:
                    counted, exhausted = time.monotonic(), "processes" if _threads() > max_processes else exhausted
                if exhausted or self._socket in ready:
                    _kill_all()
        return status if status >= 0 else 128 - status, output, exhausted

    def _send(self, message: dict[str, Any]) -> None:
        self._socket.sendall(json.dumps(message).encode() + b"\n")


def _parts() -> dict[str, str]:
    return {"workspace": os.getcwd(), "home": os.environ["HOME"]}


def _reap(child: int) -> int | None:
    """Orphans come to the first process too. Returns the child's status, if it has ended."""
    status = None
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            status = os.waitstatus_to_exitcode(ended[1]) if ended[0] == child else status
    return status


def _threads() -> int:
    """Kubernetes has no limit on a Pod's processes that a Pod can ask for."""
    count = 0
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            count += len(os.listdir(f"/proc/{name}/task"))
    return count


def _kill_all() -> None:
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)


def _clear() -> None:
    """Leaves only the disk."""
    _kill_all()
    with suppress(ChildProcessError):
        while True:
            os.wait()
    if scratch := [entry.path for folder in ("/tmp", "/dev/shm") for entry in os.scandir(folder)]:
        subprocess.run(["rm", "-rf", "--", *scratch], stderr=subprocess.DEVNULL)
