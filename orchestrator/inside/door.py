"""Talks to the supervisor. Plain sockets, because `http.client` takes longer to import than most calls take."""

from __future__ import annotations

import json
import os
import socket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Refused(Exception):
    pass


def call(name: str, /, **arguments: object) -> Any:
    body = json.dumps(arguments, ensure_ascii=False).encode(errors="replace")
    with post(f"/call/{name}", f"Content-Length: {len(body)}") as connection:
        connection.sendall(body)
        return answer(connection)


def post(path: str, framing: str) -> socket.socket:
    """Start a request. The caller sends its body."""
    connection = socket.socket(socket.AF_UNIX)  # not through the forwarder, which needs threads that may have run out
    connection.connect(os.environ["SWARM_SOCKET"])
    headers = [f"POST {path} HTTP/1.1", "Host: door", "Connection: close", framing]
    connection.sendall("\r\n".join([*headers, f"Authorization: Bearer {os.environ['SWARM_TOKEN']}", "", ""]).encode())
    return connection


def answer(connection: socket.socket) -> Any:
    head, _, body = b"".join(iter(lambda: connection.recv(1 << 16), b"")).partition(b"\r\n\r\n")
    if not head.startswith(b"HTTP/1.1 200"):
        raise Refused(body.decode(errors="replace").strip() or "the door has closed")
    return json.loads(body)
