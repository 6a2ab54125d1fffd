"""Reads the files that are written for a model: prompts and specs."""

import io
from contextlib import suppress

from orchestrator.errors import SetupError

MAX_BYTES = 2 * 1024**2


def read_prose(content: bytes, name: str, if_large: str) -> str:
    """Without a byte order mark, and with plain line ends."""
    if len(content) > MAX_BYTES:
        raise SetupError(f"{name} is larger than {MAX_BYTES // 1024**2} MB. {if_large}")
    with suppress(UnicodeDecodeError):
        if b"\0" not in content:
            return io.StringIO(content.decode("utf-8-sig"), newline=None).read()
    raise SetupError(f"{name} is not UTF-8 text. Save it as UTF-8.")
