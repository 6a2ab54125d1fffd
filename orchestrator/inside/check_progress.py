"""Follows the file in which a round's results appear, and passes them to the supervisor in batches."""

from __future__ import annotations

import json
import time
from contextlib import suppress

from orchestrator.inside.door import Refused, call
from orchestrator.inside.processes import total_cpu_seconds
from orchestrator.inside.workspace import write

POLL_SECONDS = 0.05  # a failure is sent at the next poll
PASS_SECONDS = 0.25  # for which other results may wait
CPU_SECONDS = 1  # between two readings of the CPU time, which is all that a job that times out can report
BATCH_BYTES = 256 * 1024


class Progress:
    """What cannot be sent is dropped, since the report has it all."""

    def __init__(self, path: str) -> None:
        write(path, "")
        self.path = path
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        self._unsent = b""
        self._sent_at = self._measured_at = float("-inf")

    def forward(self) -> None:
        self._unsent += self._file.readall()
        now = time.monotonic()
        if b'"status": "failed"' in self._unsent or (self._unsent and now > self._sent_at + PASS_SECONDS):
            self._send_results()
            self._sent_at = now
        if now > self._measured_at + CPU_SECONDS:
            with suppress(Refused, OSError):
                call("progress", cpu=total_cpu_seconds())
            self._measured_at = now

    def close(self) -> None:
        with self._file:
            self._unsent += self._file.readall()
        self._send_results()

    def _send_results(self) -> None:
        start, last = 0, self._unsent.rfind(b"\n")
        while start <= last:
            end = self._unsent.find(b"\n", min(start + BATCH_BYTES, last))
            with suppress(Refused, OSError, ValueError):
                call("progress", results=json.loads(b"[%s]" % self._unsent[start:end].replace(b"\n", b",")))
            start = end + 1
        self._unsent = self._unsent[start:]
