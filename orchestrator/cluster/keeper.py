"""The supervisor Pod's main process: keeps the run that the user asked for going, through kills and evictions."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

from orchestrator.cluster import OUTCOME, OUTPUT, ROOT, WISH
from orchestrator.errors import SwarmError

SETTLED_SECONDS = 300
PAUSE = 3


def is_over(status: int, seconds: float) -> bool:
    """A run that was killed goes on. So does one that broke down after it had been going well."""
    return status >= 0 and not (status == SwarmError.exit_code and seconds > SETTLED_SECONDS)


def main() -> None:
    leaving = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: leaving.set())
    while not leaving.wait(0.2):
        with suppress(FileNotFoundError):
            _fulfil(leaving)


def _fulfil(leaving: threading.Event) -> None:
    wish, began = json.loads(WISH.read_bytes()), time.monotonic()
    again = WISH.with_suffix(".new")
    again.write_text(json.dumps(wish | {"first": wish["again"]}))
    again.replace(WISH)
    command = [sys.executable, "-I", "-m", "orchestrator.cluster.resident", "become", *wish["first"]]
    with (
        OUTPUT.open("ab") as output,
        OUTPUT.open("rb") as echo,
        subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as run,
    ):
        echo.seek(0, 2)
        is_stopping = False
        while run.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                run.wait(0.2)
            sys.stdout.buffer.write(echo.read())  # for `kubectl logs`
            sys.stdout.buffer.flush()
            if not is_stopping and (is_stopping := leaving.is_set() or not WISH.exists()):
                run.terminate()
    if WISH.exists() and (leaving.is_set() or not is_over(run.returncode, time.monotonic() - began)):
        leaving.wait(PAUSE)
        return
    WISH.unlink(missing_ok=True)
    OUTCOME.write_text(str(run.returncode))


if __name__ == "__main__":
    main()
