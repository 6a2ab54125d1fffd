"""Prints what each check finds, and counts the problems."""

from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.errors import SwarmError
from orchestrator.terminal import say


class Findings:
    def __init__(self) -> None:
        self.problems = 0
        self._said: set[str] = set()

    def add(self, mark: str, topic: str, text: str) -> None:
        if text in self._said and mark == "FAIL":  # one cause can stop several checks
            return
        self._said.add(text)
        self.problems += mark == "FAIL"
        say(f"{mark:<5}{topic:<12}{text}".replace("\n", "\n" + " " * 17))

    @contextmanager
    def check(self, topic: str) -> Iterator[None]:
        try:
            yield
        except SwarmError as error:
            self.add("FAIL", topic, str(error))
