"""`swarm --debug`: a log that a bug report can carry. It holds no secret, no prompt and no model reply."""

import logging
import os
import re
import sys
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
    """Every key comes from some variable, so it hides the value of all of them but the usual few."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(process)d %(name)s %(message)s")
        hidden = (
            (value.strip(), name) for name, value in os.environ.items() if not _HARMLESS_VARIABLES.fullmatch(name)
        )
        self._hidden = sorted((pair for pair in hidden if len(pair[0]) >= _SHORTEST_SECRET), key=lambda p: -len(p[0]))

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for value, name in self._hidden:
            text = text.replace(value, f"[${name}]")
        return _CREDENTIALS.sub("[hidden]", text)


def start(file: Path, command: str) -> None:
    from importlib.metadata import version
    from logging.handlers import RotatingFileHandler
    from platform import platform

    os.environ[VARIABLE] = "1"
    handler = RotatingFileHandler(file, maxBytes=MAX_BYTES, backupCount=1, encoding="utf-8", errors="replace")
    handler.setFormatter(_WithoutSecrets())
    # Other libraries' debug logs hold headers and bodies, so of those only warnings are taken.
    logging.getLogger().addHandler(handler)
    logging.getLogger(__package__).setLevel(logging.DEBUG)
    _log.info("swarm %s %s, on Python %s, %s", version("swarm"), command, sys.version.split()[0], platform())


def event(recorded: object) -> None:
    """A journal event's numbers and names. Its free text is the user's, and is left out."""
    if _log.isEnabledFor(logging.DEBUG):
        fields = vars(recorded).items()
        shown = (f"{key}={value}" for key, value in fields if key in _NAMES or isinstance(value, int | float | Enum))
        _log.debug("event %s %s", type(recorded).__name__, " ".join(shown))
