"""Talks to the supervisor. Plain sockets, because `http.client` takes longer to import than most calls take."""

from __future__ import annotations

import json
import os
import socket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CLOSED = "the door has closed"
QUIET_SECONDS = 300  # a Service may forget a connection that is idle for 15 minutes, and tell neither end


class Refused(Exception):
    pass


def call(name: str, /, **arguments: object) -> Any:
    return call_at(os.environ["SWARM_SOCKET"], os.environ["SWARM_TOKEN"], name, arguments)


def call_at(door: str, token: str, name: str, arguments: dict[str, object], seconds: float | None = None) -> Any:
    body = json.dumps(arguments, ensure_ascii=False).encode(errors="replace")
    with _request(door, token, f"/call/{name}", f"Content-Length: {len(body)}", seconds) as connection:
        connection.sendall(body)
        return answer(connection)


def post(path: str, framing: str) -> socket.socket:
    """Start a request. The caller sends its body."""
    return _request(os.environ["SWARM_SOCKET"], os.environ["SWARM_TOKEN"], path, framing, None)


def connect(door: str, seconds: float | None = None) -> socket.socket:
    """To a socket's path or, in a cluster, to `address:port`."""
    if door.startswith("/"):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(seconds)
        connection.connect(door)
        return connection
    host, _, port = door.rpartition(":")
    connection = socket.create_connection((host, int(port)), seconds)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    keep_alive(connection, QUIET_SECONDS)
    return connection


def keep_alive(connection: socket.socket, seconds: float) -> None:
    """Have the connection fail once the other machine has been gone for about this long."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
        connection.setsockopt(socket.IPPROTO_TCP, option, max(1, int(seconds / 5)))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 4)


def _request(door: str, token: str, path: str, framing: str, seconds: float | None) -> socket.socket:
    connection = connect(door, seconds)  # not through the forwarder, which needs threads that may have run out
    headers = [f"POST {path} HTTP/1.1", "Host: door", "Connection: close", framing]
    connection.sendall("\r\n".join([*headers, f"Authorization: Bearer {token}", "", ""]).encode())
    return connection


def answer(connection: socket.socket) -> Any:
    head, _, body = b"".join(iter(lambda: connection.recv(1 << 16), b"")).partition(b"\r\n\r\n")
    if not head.startswith(b"HTTP/1.1 200"):
        raise Refused(body.decode(errors="replace").strip() or CLOSED)
    return json.loads(body)
