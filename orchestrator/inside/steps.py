"""The three steps of `agent-loop.sh`: claim, run and save."""

from __future__ import annotations

import json
import os
import select
import shlex
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from orchestrator.inside import (
    agent_monitor,
    checkpoint,
    clone,
    door,
    limits,
    network,
    rescue,
    services,
    setup_git,
    workspace,
)
from orchestrator.inside.processes import end_leftover_processes
from orchestrator.inside.workspace import own_file, read, write


def main() -> int:
    """`save claim` does both in one process, since starting Python is much of what a short session costs."""
    words = sys.argv[1:]
    try:
        if words[0] == "run":
            run(words[1:])
            return 0
        clean_at = ""
        if "save" in words:
            end_leftover_processes()
            clean_at = rescue.save()
        if "claim" in words:
            claim(clean_at)
    except (door.Refused, workspace.Failed, OSError) as error:
        print(f"swarm: {' '.join(words[:2])}: {error}", file=sys.stderr)
        return clone.UNFIT if isinstance(error, clone.Unfit) else 1
    return 0


def claim(clean_at: str = "") -> None:
    brief = door.call("next", door=os.environ["SWARM_DOOR"])
    clone.prepare(brief["commit"], brief["surroundings"]["without"], clean_at)
    if brief["is_review"]:
        workspace.forget_claims(os.environ["SWARM_BRANCH"], brief["before"])
    workspace.introduce(os.environ["SWARM_AGENT"], brief["token"])
    setup_git.restore_global()
    environment = brief["environment"] | network.environment(brief["token"], brief["surroundings"])
    environment |= {"SWARM_TOKEN": brief["token"], "HARNESS_CONFIG": own_file("harness.json")}
    environment |= {"SWARM_WORKSPACE": os.getcwd()}
    exports = (f"export {name}={shlex.quote(value)}\n" for name, value in environment.items())
    write(own_file("environment"), "".join(exports))
    write(own_file("services.json"), json.dumps(brief["surroundings"]["services"]))
    write(own_file("harness.json"), json.dumps(brief["harness"]))
    write(own_file("prompt"), brief["prompt"])


def run(command: list[str]) -> None:
    """Run the agent, sending its output to the supervisor, and report how it exited."""
    before = limits.hits()
    if os.environ.get("SWARM_DOCTOR"):
        threading.Thread(target=agent_monitor.keep_peak_memory, daemon=True).start()
    with door.post("/output", "Transfer-Encoding: chunked") as log:
        setup = os.environ.get("SWARM_SETUP")
        if setup and (mark := workspace.pending_setup(setup)):
            setup_git.before_setup()
            if _relay(["sh", "-c", setup], subprocess.DEVNULL, log) == 0:
                clone.setup_done(mark)
            else:
                _send(log, b"swarm: `sandbox.setup` failed. The agent starts anyway, and may be able to mend it.\n")
        if problem := services.start(json.loads(read(own_file("services.json"))), os.environ):
            _send(log, f"swarm: {problem}\n".encode(errors="replace"))
        if os.environ.get("SWARM_SMOKE") and (report := agent_monitor.smoke(os.environ["SWARM_SMOKE"])):
            _send(log, f"{report}\n".encode())
        threading.Thread(target=agent_monitor.report_first_edit, daemon=True).start()
        if ref := os.environ.get("SWARM_CHECKPOINT_REF"):
            keep = checkpoint.Checkpoints(ref, read(own_file("commit")).strip()).keep
            threading.Thread(target=keep, args=(float(os.environ["SWARM_CHECKPOINT_SECONDS"]),), daemon=True).start()
        status = _relay(command, None, log)
        _send(log, b"")
        door.answer(log)
    hit = [limit for limit, count in limits.hits().items() if count > before[limit]]
    door.call("exited", status=status, limit_hit=hit[0] if hit else None)


def _relay(command: list[str], stdin: int | None, log: socket.socket) -> int:
    """Returns when the command exits, even if something that it started still holds its output."""
    with subprocess.Popen(
        command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
    ) as process:
        assert process.stdout
        output = process.stdout.fileno()
        while True:
            has_exited = process.poll() is not None
            if select.select([output], [], [], 0 if has_exited else 0.2)[0]:
                if not (chunk := os.read(output, 1 << 20)):
                    break
                _send(log, chunk)
            if has_exited:
                break
        status = process.wait()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        return status


def _send(log: socket.socket, chunk: bytes) -> None:
    log.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))
