"""Prints for the user."""

import os
import sys
from collections.abc import Callable

from orchestrator.text import printable

Say = Callable[[str], None]


def say(text: str) -> None:
    """A closed terminal or pipe must not take a run down with it."""
    try:
        print(printable(text), flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
