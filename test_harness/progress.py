"""Tells the reader of a long run, rarely, how much is left."""

import sys
import threading
import time

from test_harness.summary import duration

FIRST_SECONDS = 30.0


class Progress:
    """Prints a line to standard error each time that the run's age triples, which keeps hours to a few lines."""

    def __init__(self, expected_seconds: float | None, first: float = FIRST_SECONDS) -> None:
        self._expected = expected_seconds
        self._first = first
        self._started = self._counting_since = time.monotonic()
        self._total = self._done = 0
        self._finished = threading.Event()

    def __enter__(self) -> "Progress":
        threading.Thread(target=self._report, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()

    def expect(self, total: int) -> None:
        """Start counting towards this many results, where they arrive one by one."""
        self._total, self._done, self._counting_since = total, 0, time.monotonic()

    def advance(self) -> None:
        self._done += 1

    def line(self, now: float) -> str:
        age = now - self._started
        left = (self._expected or 0) - age
        if 0 < self._done < self._total:
            left = max(left, (now - self._counting_since) * (self._total - self._done) / self._done)
        return f"{duration(age)} in, " + (f"about {duration(left)} left" if left > 0 else "time left unknown")

    def _report(self) -> None:
        age = self._first
        while not self._finished.wait(self._started + age - time.monotonic()):
            print(self.line(time.monotonic()), file=sys.stderr, flush=True)
            age *= 3
