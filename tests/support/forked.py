"""Runs the real `swarm` in a process of its own, forked from one that has already spent a second on its imports."""

import io
import multiprocessing
import os
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [f"orchestrator.commands.{name}" for name in ("doctor", "rehearse", "status", "clean", "plan", "notes", "report")]
)


def _swarm(arguments, folder, environment, output):
    from orchestrator.commands import main

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with open(output, "ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdin = io.StringIO()
    sys.argv = ["swarm", *arguments]
    main()


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, folder, environment, output):
        output.write_bytes(b"")
        self._process = _CONTEXT.Process(target=_swarm, args=(arguments, folder, environment, output))
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)
