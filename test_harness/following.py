"""Follows a file to which a runner appends lines."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from test_harness.files import open_regular

_READ_BYTES = 16 << 20
_POLL_SECONDS = 0.05


@contextmanager
def following(path: Path, read: Callable[[list[bytes]], None]) -> Iterator[None]:
    """Pass on the lines that are written during the block. The last few may be missed."""
    ended = threading.Event()

    def follow() -> None:
        with suppress(OSError, ValueError), open_regular(path) as file:  # the final reading reports what is wrong
            rest = b""
            while not ended.wait(_POLL_SECONDS):
                *lines, rest = (rest + file.read(_READ_BYTES)).split(b"\n")
                read(lines)

    (follower := threading.Thread(target=follow, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        follower.join()
