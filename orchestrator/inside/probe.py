"""The scripted agent of `swarm doctor`: reports what it finds in the sandbox, and lands one file."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

from orchestrator.inside.task import QUEUED
from orchestrator.inside.watch import smoke
from orchestrator.inside.workspace import read

# A name with no slash is a tool. A path may be what the team is yet to build.
_MISSING_PROGRAM = re.compile(r": [\w.+-]+: (command )?not found|No module named pytest")


def main() -> int:
    _check_isolation()
    for option, subject in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        {"--cli": _check_cli, "--command": _check_command, "--smoke": _check_smoke}[option](subject)
    if json.loads(read(os.environ["HARNESS_CONFIG"]))["branch_failing"] != []:
        _check_failures()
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
        _report("FAIL", "agent", f"{program} does not run here ({error}). Use an image with glibc, for this CPU.")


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


def _check_failures() -> None:
    """Prints the causes, and tells a runner that is missing from tests that are yet to pass."""
    output = subprocess.run(["harness", "--full"], capture_output=True, text=True, errors="replace").stdout
    print(output, flush=True)
    for line in output.splitlines():
        if line.startswith("ERROR ") and _MISSING_PROGRAM.search(line):
            _report("FAIL", "tests", f"{line[6:]}. Add that program by `sandbox.image` or `sandbox.setup`.")
