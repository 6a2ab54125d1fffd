"""Keeps a Mac from going to sleep during a run."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def kept_awake() -> Iterator[None]:
    """The display may still sleep. With `-w`, the hold ends with this process even if that is killed."""
    if not (program := shutil.which("caffeinate")):
        yield
        return
    command = [program, "-i", "-s", "-w", str(os.getpid())]
    null = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=null, stdout=null, stderr=null, start_new_session=True) as process:
        try:
            yield
        finally:
            process.terminate()
