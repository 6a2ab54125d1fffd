"""A sandbox's first program: offers the door on loopback, runs the real command, and shows signs of life."""

from __future__ import annotations

import os
import resource
import signal
import socket
import sys
import threading
import time
from contextlib import suppress

from orchestrator.inside import priority
from orchestrator.inside.door import Refused, call, connect
from orchestrator.inside.limits import times_hit

HEARTBEAT_SECONDS = 2
HEARTBEATS_MISSED = 3


def main() -> int:
    listener = socket.create_server(("127.0.0.1", 0), backlog=256)
    tools, home = os.environ["SWARM_TOOLS"], os.environ["HOME"]
    path = f"{tools}/bin:{home}/.local/bin:{os.environ.get('PATH', os.defpath)}:{tools}/last-resort"
    os.environ.update(SWARM_DOOR=f"http://127.0.0.1:{listener.getsockname()[1]}", PATH=path, SWARM_PATH=path)
    if limit := os.environ.pop("SWARM_MAX_PROCESSES", None):
        with suppress(ValueError):  # the user's own limit is lower
            resource.setrlimit(resource.RLIMIT_NPROC, (int(limit), int(limit)))
    if niceness := os.environ.pop("SWARM_NICE", None):
        priority.lower(int(niceness))

    child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    threading.Thread(target=_accept, args=(listener,), daemon=True).start()
    if "SWARM_TOKEN" in os.environ:
        threading.Thread(target=_heartbeat, daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if "SWARM_TOKEN" in os.environ and times_hit("processes"):
        _report()
    return status if status >= 0 else 128 - status


def _heartbeat() -> None:
    """The supervisor notices a frozen sandbox by this, and a sandbox a dead supervisor."""
    missed = 0
    while missed < HEARTBEATS_MISSED:
        time.sleep(HEARTBEAT_SECONDS)
        missed = 0 if _report() else missed + 1
    print("swarm: the supervisor is gone", file=sys.stderr, flush=True)
    os.killpg(0, signal.SIGKILL)


def _report() -> bool:
    try:
        call("pulse", limit_hit="processes" if times_hit("processes") else None)
    except (OSError, Refused):
        return False
    return True


def _accept(listener: socket.socket) -> None:
    while True:
        with suppress(OSError, RuntimeError):  # out of files or threads: that client fails, and the next may not
            threading.Thread(target=_forward, args=(listener.accept()[0],), daemon=True).start()


def _forward(client: socket.socket) -> None:
    with client, suppress(OSError, RuntimeError), connect(os.environ["SWARM_SOCKET"]) as door:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=_copy, args=(client, door), daemon=True).start()
        _copy(door, client)


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
