"""What `kubectl exec` starts in the supervisor's Pod, for the commands on the user's machine.

Most calls only start `swarm`, so whatever else one needs is imported when it does.
"""

import base64
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from orchestrator.cluster import DESIRED_RUN, NOTHING_SENT, OUTCOME, OUTPUT, ROOT, SECRET, SUCCEEDED
from orchestrator.errors import STOPPED_SHORT, SetupError, SwarmError
from orchestrator.project import Project

_NEED_KEYS = ("run", "plan", "doctor", "rehearse", "shell")


def become(*arguments: str) -> None:
    if arguments[0] in _NEED_KEYS:
        os.environ.update(_keys())
    os.execv(sys.executable, [sys.executable, "-I", "-X", "utf8", "-m", "orchestrator.commands", *arguments])


def tied(*arguments: str) -> int:
    """Ends with the connection, which by itself would leave a command running."""
    command = [sys.executable, "-I", "-m", __spec__.name, "become", *arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        _on_hanging_up(process.terminate)
    return process.returncode or SUCCEEDED


def start(desired_run: str, until: str) -> int:
    """Hands a run to the entrypoint, and shows its output until it has `ended`, or until the branch is `tested`."""
    _on_hanging_up(lambda: os._exit(0))
    from orchestrator.cluster.desired_run import DesiredRun
    from orchestrator.journal.events import Measured
    from orchestrator.journal.store import read_events, read_state

    project = Project.at(ROOT)
    with project.locked():
        if DESIRED_RUN.exists():
            raise SetupError("another `swarm run` is starting in the cluster. See `swarm status`, or `swarm stop` it.")
        before = read_state(project.journal).events
        OUTCOME.unlink(missing_ok=True)
        OUTPUT.write_bytes(b"")
        DesiredRun.model_validate_json(desired_run).model_copy(update={"after": before}).write()
    with OUTPUT.open("rb") as output:
        while True:
            has_ended = not DESIRED_RUN.exists() and not project.is_running() and _outcome() is not None
            sys.stdout.buffer.write(output.read())
            sys.stdout.buffer.flush()
            if has_ended:
                return _outcome() or SUCCEEDED
            if until == "tested" and any(read_events(project.journal, before, (Measured,))):
                print("The run goes on in the cluster. See `swarm watch` and `swarm stop`.")
                return SUCCEEDED
            time.sleep(0.2)


def stop() -> None:
    if (
        DESIRED_RUN.exists() and not Project.at(ROOT).is_running()
    ):  # it is between two tries, which the entrypoint will not report
        OUTCOME.write_text(str(STOPPED_SHORT))
    DESIRED_RUN.unlink(missing_ok=True)
    become("stop")


def take_push(path: str) -> None:
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", path], check=True)
    os.execvp("git", ["git", "receive-pack", path])


def unpack() -> None:
    from orchestrator.checkout import Checkout
    from orchestrator.cluster.upload import Upload

    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", ROOT], check=True)
    upload, checkout = Upload.model_validate_json(sys.stdin.buffer.read()), Checkout(ROOT)
    if DESIRED_RUN.exists() and not checkout.is_on(upload.branch):
        raise SetupError(
            f"the run in the cluster is on `{checkout.branch()}`, and you are on `{upload.branch}`. "
            "Switch back, or `swarm stop` it."
        )
    upload.unpack(checkout)


def keep(name: str) -> None:
    """Stores its input, and prints where."""
    with Path(tempfile.mkdtemp(), name).open("wb") as file:
        shutil.copyfileobj(sys.stdin.buffer, file)
    print(file.name)


def pipe(port: str) -> None:
    """Joins its input and output to the web page's port."""
    with socket.create_connection(("127.0.0.1", int(port))) as page, suppress(OSError):

        def ask() -> None:
            with suppress(OSError):
                while chunk := os.read(0, 1 << 16):
                    page.sendall(chunk)
                page.shutdown(socket.SHUT_RDWR)

        threading.Thread(target=ask, daemon=True).start()
        while chunk := page.recv(1 << 16):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()


def _outcome() -> int | None:
    with suppress(FileNotFoundError, ValueError):
        return STOPPED_SHORT if (status := int(OUTCOME.read_text())) < 0 else status
    return None


def _on_hanging_up(action: Callable[[], object]) -> None:
    def wait() -> None:
        while os.read(0, 1024):
            pass
        action()

    threading.Thread(target=wait, daemon=True).start()


def _keys() -> dict[str, str]:
    """Read on each use, so that a new key needs no new Pod."""
    import asyncio

    from orchestrator.sandbox.kubernetes.api import connected

    async def read() -> dict[str, str]:
        async with connected() as api:
            entries = (await api.get(f"secrets/{SECRET}")).get("data", {})
        return {name: os.fsdecode(base64.b64decode(value)) for name, value in entries.items()}

    return asyncio.run(read())


def main() -> int:
    name, *arguments = sys.argv[1:]
    deliveries: list[Callable[..., int | None]] = [take_push, unpack, keep, pipe]
    if name not in (call.__name__ for call in deliveries):
        if not (ROOT / "swarm.yaml").exists():
            return NOTHING_SENT
        os.chdir(ROOT)
    calls = {call.__name__: call for call in (*deliveries, become, tied, start, stop)}
    try:
        return calls[name](*arguments) or 0
    except SwarmError as error:
        print(f"swarm: {error}", file=sys.stderr)
        return error.exit_code


if __name__ == "__main__":
    sys.exit(main())
