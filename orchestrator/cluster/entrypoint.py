"""The supervisor Pod's main process: keeps the run that the user asked for going, through kills and evictions."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.cluster import DESIRED_RUN, OUTCOME, OUTPUT, ROOT
from orchestrator.cluster.desired_run import DesiredRun
from orchestrator.errors import SetupError, SwarmError

SETTLED_SECONDS = 300
PAUSES = (3, 6, 12, 30, 60, 120, *[300] * 11)  # between failed tries at resuming: about an hour


@dataclass
class Tries:
    failures: int = 0

    def pause_after(self, status: int, seconds: float, was_resuming: bool) -> float | None:
        """None once the run is over. A first try's failure is for the user, who is there. A resume has nobody."""
        if status < 0 or (status == SwarmError.exit_code and seconds > SETTLED_SECONDS):
            self.failures = 0
            return PAUSES[0]
        if was_resuming and status in (SwarmError.exit_code, SetupError.exit_code) and self.failures < len(PAUSES):
            self.failures += 1
            return PAUSES[self.failures - 1]
        return None


def main() -> None:
    leaving = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: leaving.set())
    while not leaving.wait(0.2):
        try:
            if desired_run := DesiredRun.read():
                _fulfil(desired_run, leaving)
        except (OSError, ValueError, SwarmError) as error:  # without this process, no command gets in
            print(f"swarm: the run cannot be started: {error}", flush=True)
            leaving.wait(10)


def _fulfil(desired_run: DesiredRun, leaving: threading.Event) -> None:
    def is_wanted() -> bool:
        return not leaving.is_set() and DesiredRun.read() == desired_run

    tries = Tries()
    while is_wanted():
        is_resuming, began = desired_run.has_begun(), time.monotonic()
        status = _try(desired_run.resuming() if is_resuming else desired_run.words, is_wanted)
        if leaving.is_set():
            return
        if not is_wanted() or (pause := tries.pause_after(status, time.monotonic() - began, is_resuming)) is None:
            if is_wanted():
                DESIRED_RUN.unlink(missing_ok=True)
            OUTCOME.write_text(str(status))
            return
        until = time.monotonic() + pause
        while is_wanted() and time.monotonic() < until:
            time.sleep(0.2)


def _try(words: list[str], is_wanted: Callable[[], bool]) -> int:
    command = [sys.executable, "-I", "-m", "orchestrator.cluster.exec_server", "become", *words]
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
            if not is_stopping and (is_stopping := not is_wanted()):
                run.terminate()
    return run.returncode


if __name__ == "__main__":
    main()
