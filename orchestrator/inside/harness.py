"""`harness` in a sandbox. It tells the supervisor that tests are running, so a long suite is not taken for a stall."""

from __future__ import annotations

import os
import threading
import time
from contextlib import suppress

from test_harness import cli

INTERVAL = 1


def main() -> int:
    if "SWARM_SESSION" in os.environ:
        stay_busy()
    return cli.main()


def stay_busy() -> None:
    """For as long as this process lives."""
    threading.Thread(target=_announce, daemon=True).start()


def _announce() -> None:
    while True:
        time.sleep(INTERVAL)
        from orchestrator.inside.door import Refused, call  # most runs are over before they need it

        with suppress(Refused, OSError):
            call("busy", seconds=0)
