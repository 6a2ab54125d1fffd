"""Lets the gate work with a runner that was written for the release, whose `keep_warm` takes no commit."""

import inspect
from functools import wraps
from typing import Any


class _OldRunner:
    def __init__(self, runner: Any) -> None:
        self._runner, self.run, self.close = runner, runner.run, runner.close

    def keep_warm(self, commit: str | None = None) -> None:
        self._runner.keep_warm()


def accept_old_runners(gate: Any) -> None:
    construct = gate.__init__

    @wraps(construct)
    def construct_with_any(
        self: Any, settings: Any, journal: Any, writer: Any, runner: Any, *more: Any, **named: Any
    ) -> None:
        is_old = not inspect.signature(runner.keep_warm).parameters
        construct(self, settings, journal, writer, _OldRunner(runner) if is_old else runner, *more, **named)

    gate.__init__ = construct_with_any
