"""The script of `swarm shell`: runs a shell in the agent's place, and carries its input and output through the door."""

from __future__ import annotations

import binascii
import fcntl
import os
import select
import shutil
import struct
import subprocess
import termios
import threading
import time
from contextlib import suppress

from orchestrator.inside.door import Refused, call

MAX_CHUNK = 512 * 1024
PAUSE = 0.05  # between calls, which keeps a flood within the door's rate


def main() -> int:
    request = call("terminal_open")
    command = request["command"] or [shutil.which("bash") or "sh"]
    if request["term"]:
        output, theirs = os.openpty()
        given, feed = theirs, output
    else:
        (given, feed), (output, theirs) = os.pipe(), os.pipe()
    _resize(output, request["size"])
    try:
        process = subprocess.Popen(
            command,
            env=os.environ | ({"TERM": request["term"]} if request["term"] else {}),
            stdin=given,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
            preexec_fn=(lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) if request["term"] else None,
        )
    except OSError as error:
        _send(f"{command[0]}: {error.strerror}\r\n".encode())
        call("terminal_close", status=127)
        return 0
    os.close(theirs)
    threading.Thread(target=_feed, args=(feed, bool(request["term"])), daemon=True).start()
    _drain(output, process)
    status = process.wait()
    call("terminal_close", status=status if status >= 0 else 128 - status)
    return 0


def _feed(descriptor: int, is_terminal: bool) -> None:
    with suppress(Refused, OSError), open(descriptor, "wb", closefd=not is_terminal) as file:
        while (typed := call("terminal_read")) is not None:
            _resize(descriptor, typed["size"])
            file.write(binascii.a2b_base64(typed["data"]))
            file.flush()
            time.sleep(PAUSE)


def _drain(descriptor: int, process: subprocess.Popen[bytes]) -> None:
    """Until the shell has gone, though something that it started may still hold its output."""
    with suppress(OSError):
        has_exited = False
        while not has_exited:
            has_exited, gathered, until = process.poll() is not None, b"", time.monotonic() + PAUSE
            while (
                len(gathered) < MAX_CHUNK and select.select([descriptor], [], [], max(0, until - time.monotonic()))[0]
            ):
                if not (chunk := _read(descriptor)):
                    has_exited = True
                    break
                gathered += chunk
            if gathered:
                _send(gathered)
                time.sleep(max(0, until - time.monotonic()))


def _read(descriptor: int) -> bytes:
    with suppress(OSError):  # as a terminal says that its other side has closed
        return os.read(descriptor, 1 << 16)
    return b""


def _send(chunk: bytes) -> None:
    call("terminal_write", data=binascii.b2a_base64(chunk, newline=False).decode())


def _resize(descriptor: int, size: list[int]) -> None:
    if os.isatty(descriptor):
        fcntl.ioctl(descriptor, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
