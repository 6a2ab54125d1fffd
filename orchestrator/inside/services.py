"""Starts the services that run in the sandbox itself. They end with the session's other leftover processes."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from contextlib import suppress

from orchestrator.inside.workspace import read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

FOLDER = "/tmp/swarm-services"


def start(services: dict[str, Any], environment: Mapping[str, str]) -> str | None:
    """In order, each with an empty $SERVICE_DATA. Returns what went wrong, if anything did."""
    if services:
        subprocess.run(["rm", "-rf", FOLDER])
    for name, service in services.items():
        os.makedirs(data := f"{FOLDER}/{name}", mode=0o700)
        own = {**environment, **service["env"], "SERVICE_DATA": data}
        with open(f"{data}.log", "wb") as log:
            process = subprocess.Popen(
                ["sh", "-c", service["command"]],
                env=own,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        if problem := _wait(process, service, own):
            return f"the service `{name}` {problem}. Check `sandbox.services.{name}`.\n{read(f'{data}.log')[-1500:]}"
    return None


def _wait(process: subprocess.Popen[bytes], service: dict[str, Any], environment: dict[str, str]) -> str | None:
    """A command that exits 0 may have left its server in the background."""
    deadline, said = time.monotonic() + service["timeout"], b""
    while (left := deadline - time.monotonic()) > 0:
        if process.poll():
            return f"exited with status {process.returncode}"
        with suppress(subprocess.TimeoutExpired), tempfile.TemporaryFile() as output:
            command = ["sh", "-c", service["ready"]]
            if (
                subprocess.call(
                    command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, timeout=left
                )
                == 0
            ):
                return None
            output.seek(0)
            said = output.read(300)
        time.sleep(0.2)
    return f"was not ready in {service['timeout']:g} s: {' '.join(said.decode(errors='replace').split())}"
