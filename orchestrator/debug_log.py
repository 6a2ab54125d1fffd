"""`swarm --debug`: a log that a bug report can carry. It holds no secret, no prompt and no model reply.

Any free text could quote one, so none is logged: no exception's message, and no message of another library.
"""

import errno
import logging
import os
import re
import sys
import traceback
from collections.abc import Iterator
from enum import Enum
from pathlib import Path

VARIABLE = "SWARM_DEBUG"  # so that a run which detaches goes on logging
FILE_NAME = "debug.log"
MAX_BYTES = 20 * 1024**2  # and one older file of that size

_SHORTEST_SECRET = 8
_HARMLESS_VARIABLES = re.compile("PATH|PWD|OLDPWD|HOME|TMPDIR|SHELL|TERM|LANG|LC_.*|USER|LOGNAME|VIRTUAL_ENV|XDG_.*|_")
_CREDENTIALS = re.compile(r"swarm-[0-9a-f]{32}|(?<=://)[^/\s@]+(?=@)|(?<=[Bb]earer )\S+")
_NAMES = ("agent", "role", "duty", "commit", "model", "sandbox", "disk")

_log = logging.getLogger(__name__)


class _WithoutSecrets(logging.Formatter):
    """As a second guard, for names, it hides the values of all environment variables but the usual few."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(process)d %(name)s %(message)s")
        hidden = (
            (value.strip(), name) for name, value in os.environ.items() if not _HARMLESS_VARIABLES.fullmatch(name)
        )
        self._hidden = sorted((pair for pair in hidden if len(pair[0]) >= _SHORTEST_SECRET), key=lambda p: -len(p[0]))

    def format(self, record: logging.LogRecord) -> str:
        shown = logging.makeLogRecord(vars(record) | {"exc_info": None, "exc_text": None, "stack_info": None})
        if record.name.partition(".")[0] != __package__:
            shown.msg, shown.args = f"{record.levelname} at {record.filename}:{record.lineno}", None
        text = "\n".join([super().format(shown), *_traceback(record.exc_info[1] if record.exc_info else None, set())])
        for value, name in self._hidden:
            text = text.replace(value, f"[${name}]")
        return _CREDENTIALS.sub("[hidden]", text)


def _traceback(error: BaseException | None, seen: set[int]) -> Iterator[str]:
    """Types and places, causes first. Source lines are left out too, since a plug-in's may hold a password."""
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for earlier in (error.__cause__ or error.__context__, *members):
        yield from _traceback(earlier, seen)
    yield "Traceback (most recent call last):"
    for frame, line in traceback.walk_tb(error.__traceback__):
        yield f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_qualname}'
    code = errno.errorcode.get(error.errno or 0, "") if isinstance(error, OSError) else ""
    yield f"{type(error).__module__}.{type(error).__qualname__} {code}".rstrip()


def is_on() -> bool:
    return _log.isEnabledFor(logging.DEBUG)


def start(file: Path | None, command: str) -> None:
    """With no file, it goes to stderr."""
    from importlib.metadata import version
    from logging.handlers import RotatingFileHandler
    from platform import platform

    os.environ[VARIABLE] = "1"
    handler = (
        RotatingFileHandler(file, maxBytes=MAX_BYTES, backupCount=1, encoding="utf-8", errors="replace")
        if file
        else logging.StreamHandler()
    )
    handler.setFormatter(_WithoutSecrets())
    logging.getLogger().addHandler(handler)
    logging.getLogger(__package__).setLevel(logging.DEBUG)
    _log.info("swarm %s %s, on Python %s, %s", version("swarm"), command, sys.version.split()[0], platform())


def event(recorded: object) -> None:
    """A journal event's numbers and names. Its free text is the user's, and is left out."""
    if is_on():
        fields = vars(recorded).items()
        shown = (f"{key}={value}" for key, value in fields if key in _NAMES or isinstance(value, int | float | Enum))
        _log.debug("event %s %s", type(recorded).__name__, " ".join(shown))
