"""Lets `swarm stop` reach a run that has no door yet, as while it builds or pulls an image, or downloads a CLI."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import psutil

from orchestrator.project import Project


class StopRequested(KeyboardInterrupt):
    """It unwinds the run as Ctrl-C does."""


@contextmanager
def stoppable(project: Project) -> Iterator[None]:
    """The caller holds the project's lock. The supervisor takes the signal over once it is up."""
    if threading.current_thread() is not threading.main_thread():  # the signal would end the program that runs us
        yield
        return
    before = signal.signal(signal.SIGTERM, _unwind)
    try:
        with project.pid_file.open("w") as file:
            print(os.getpid(), file=file, flush=True)
            yield
    finally:
        project.pid_file.unlink(missing_ok=True)
        signal.signal(signal.SIGTERM, before or signal.SIG_DFL)


def signal_the_run(project: Project) -> bool:
    """Whether there was one to signal. Only it has the file open: a pid that is stale or copied is another's."""
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int(project.pid_file.read_text()))
        if any(file.path == str(project.pid_file.resolve()) for file in process.open_files()):
            process.terminate()
            return True
    return False


def _unwind(*_: object) -> NoReturn:
    raise StopRequested
