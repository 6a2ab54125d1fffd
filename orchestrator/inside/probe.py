"""The scripted agent of `swarm doctor`: reports what it finds in the sandbox, and lands one file."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

from orchestrator.inside import services
from orchestrator.inside.agent_monitor import smoke
from orchestrator.inside.door import call
from orchestrator.inside.processes import end_leftover_processes
from orchestrator.inside.task import QUEUED
from orchestrator.inside.workspace import own_file, read

ROUNDS, ROUNDS_SECONDS = 3, 120
MCP_SECONDS = 60
CAUSES_SHOWN = 8

# Failures that no agent should be paid to fix. A name with no slash is a tool; a path may be what is yet to be built.
_SET_UP_FAULTS = {
    r": [\w.+-]+: (command )?not found|No module named pytest": "Add it by `sandbox.image` or `sandbox.setup`.",
    r"(?i)translate host name|Name or service not known|name resolution|\bENOTFOUND": "Services are on localhost.",
    r"(?i)connection refused|ECONNREFUSED|connection to server": "If that is a database, add it to `sandbox.services`.",
}


def main() -> int:
    _check_isolation()
    checks = {"--cli": _check_cli, "--command": _check_command, "--smoke": _check_smoke, "--mcp": _check_server}
    for option, subject in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        checks[option](subject)
    cost = _check_tests() if json.loads(read(os.environ["HARNESS_CONFIG"]))["tests"] else {}
    if os.environ.get("SWARM_ISOLATED"):
        _report_footprint(cost)
    with open(".swarm-doctor", "w") as file:
        file.write("written by swarm doctor\n")
    subprocess.call("git checkout -q . && git add -f .swarm-doctor && git commit -qm 'Try a landing'", shell=True)
    while (status := subprocess.call(["task", "done"])) == QUEUED:
        pass
    return status


def _report(mark: str, topic: str, text: str) -> None:
    print("probe", mark, topic, " ".join(text.split()), sep="\t", flush=True)


def _check_isolation() -> None:
    if not os.environ.get("SWARM_ISOLATED"):
        _report("note", "isolation", "none: agents have all of your access, and can read your files")
    elif os.getuid() == 0 or int(read("/proc/self/status").split("CapEff:")[1].split()[0], 16):
        _report("FAIL", "isolation", "the agent runs as root or with capabilities. Check the engine's settings.")
    elif not os.environ["SWARM_SOCKET"].startswith("/"):  # a Pod, whose network the supervisor has tried
        if os.path.exists("/var/run/secrets/kubernetes.io"):
            _report("FAIL", "isolation", "the Pod has a service account's token. Check what in the cluster adds it.")
        else:
            _report("ok", "isolation", f"user {os.getuid()}, no capabilities, no service account's token")
    elif routes := read("/proc/net/route").splitlines()[1:]:
        _report(
            "FAIL", "isolation", f"the sandbox has a route over {routes[0].split()[0]}. Check the engine's settings."
        )
    else:
        _report("ok", "isolation", f"user {os.getuid()}, no capabilities, no network but the door")


def _check_cli(program: str) -> None:
    command = [os.path.join(os.environ["SWARM_CLI"], program), "--version"]
    try:
        _report("ok", "agent", subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True))
    except (OSError, subprocess.CalledProcessError) as error:
        _report("FAIL", "agent", f"{program} does not run here ({error}). It may need glibc, which Alpine lacks.")


def _check_command(command: str) -> None:
    """Only a simple command can be looked at without being run."""
    words = []
    with suppress(ValueError):
        words = shlex.split(command)
    if not words or "=" in words[0] or any(mark in command for mark in ";&|$(`\n") or words[0] in ("exec", "cd", "."):
        return
    scripts = [word for word in words[1:2] if word.endswith((".sh", ".py", ".js"))]
    if not shutil.which(words[0]):
        _report(
            "FAIL", "agent", f"{words[0]} is not in the sandbox. Commit it, or add it by `sandbox.image` or `setup`."
        )
    elif scripts and not os.path.exists(scripts[0]):
        _report("FAIL", "agent", f"{scripts[0]} is not in the sandbox. Agents get only what is committed.")
    else:
        _report("ok", "agent", f"`{command}` is there. It has not been run")


def _check_smoke(command: str) -> None:
    if report := smoke(command):
        _report("note", "smoke", f"it fails, so an agent will mend that first: {report.strip().splitlines()[-1]}")
    else:
        _report("ok", "smoke", "it passes")


def _check_server(definition: str) -> None:
    """Starts an MCP server, and asks for its tools."""
    ((name, server),) = json.loads(definition)["mcpServers"].items()
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "swarm", "version": "0"}}
    with tempfile.TemporaryFile() as errors:
        try:
            command, pipe = [server["command"], *server["args"]], subprocess.PIPE
            process = subprocess.Popen(command, env=os.environ | server["env"], stdin=pipe, stdout=pipe, stderr=errors)
            (timer := threading.Timer(MCP_SECONDS, process.kill)).start()
            try:
                _ask(process, {"id": 1, "method": "initialize", "params": hello})
                tools = _ask(process, {"method": "notifications/initialized"}, {"id": 2, "method": "tools/list"})[
                    "tools"
                ]
            finally:
                timer.cancel()
                process.kill()
        except (OSError, ValueError, LookupError, TypeError) as error:
            errors.seek(0)
            said = errors.read().decode(errors="replace")[-300:] or error
            _report(
                "FAIL", "mcp", f"{name} does not start: {said}. It runs in the sandbox: add it by `image` or `setup`."
            )
        else:
            _report("ok", "mcp", f"{name} offers {', '.join(tool['name'] for tool in tools)[:200] or 'no tools'}")


def _ask(process: subprocess.Popen[bytes], *messages: dict[str, object]) -> Any:
    assert process.stdin and process.stdout
    process.stdin.write("".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages).encode())
    process.stdin.flush()
    for line in process.stdout:
        if (answer := json.loads(line)).get("id") == messages[-1]["id"] and "method" not in answer:
            return answer["result"]
    raise ValueError("it gave no answer")


def _check_tests() -> dict[str, float]:
    """The first run builds. Further ones, while time allows, show what is flaky. Returns what the last one cost."""
    began = time.monotonic()
    rounds: list[Any] = []
    while len(rounds) < ROUNDS and (len(rounds) < 2 or time.monotonic() - began < ROUNDS_SECONDS):
        before = os.times()
        output = subprocess.run(["harness", "--json", "--full"], capture_output=True).stdout
        _, _, user, system, seconds = (now - then for now, then in zip(os.times(), before, strict=True))
        rounds.append(json.loads(output or b'{"results": [], "causes": []}'))
        subprocess.call("git checkout -q . && git clean -qfd", shell=True)
        if own := json.loads(read(own_file("services.json"))):
            end_leftover_processes()
            services.start(own, os.environ)
    for place, cause in enumerate(rounds[0]["causes"]):
        line = f"{len(cause['tests'])} failing, such as {cause['tests'][0]}: {cause['reason']}"
        remedy = next((remedy for sign, remedy in _SET_UP_FAULTS.items() if re.search(sign, cause["reason"])), None)
        if "No module named" in line and not remedy:  # it may be what the team is yet to write
            line += ". If that is a dependency, add it to `sandbox.setup`."
        if remedy or place < CAUSES_SHOWN:
            _report("FAIL" if remedy else "note", "tests", f"{line}. {remedy}" if remedy else line)
    passed = [{result["id"] for result in found["results"] if result["status"] == "passed"} for found in rounds]
    if flaky := sorted(set.union(*passed) - set.intersection(*passed)):
        _report("note", "flaky", f"flaky, or upset by what an earlier run left: {', '.join(flaky[:20])}")
    else:
        _report("ok", "flaky", f"{len(rounds)} runs in the agent's sandbox gave the same results")
    return {"test_cpu": user + system, "test_seconds": seconds}


def _report_footprint(cost: dict[str, float]) -> None:
    files = (
        os.path.join(top, name)
        for root in (".", os.environ["HOME"])
        for top, _, names in os.walk(root)
        for name in names
    )
    disk = sum(512 * os.lstat(file).st_blocks for file in files)
    call("measured", memory=int(read(own_file("peak")) or 0), disk=disk, **cost)
