"""The gate's worker: checks out one commit in a clean sandbox, runs the tests, and reports."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time

from orchestrator.inside import workspace
from orchestrator.inside.door import Refused, call
from orchestrator.inside.workspace import own_file, write
from test_harness.selection import matches

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OUTPUT_KEPT = 4096


def main() -> int:
    try:
        _warm_up()
        job = call("job")
        _wait_for_the_next_second()
        workspace.check_out(os.environ["SWARM_BRANCH"], job["commit"])
        call("report", report=_check(job))
    except (Refused, workspace.Failed, OSError) as error:
        print(f"swarm: check: {error}", file=sys.stderr)
        return 1
    return 0


def _warm_up() -> None:
    """Start from a copy of the last run that landed, so that builds are warm and a refused push leaves no trace."""
    if seed := os.environ.get("SWARM_SEED"):
        for part, target in (("workspace", "."), ("home", os.environ["HOME"])):
            subprocess.run(["cp", "-a", f"{seed}/{part}/.", target])


def _wait_for_the_next_second() -> None:
    """Python's bytecode cache, for one, cannot tell apart two versions of a file from the same second."""
    if os.path.exists(own_file("commit")):
        time.sleep(min(1, max(0, int(os.path.getmtime(own_file("commit"))) + 1.01 - time.time())))


def _check(job: dict[str, Any]) -> dict[str, Any]:
    write(own_file("harness.json"), json.dumps(job["harness"]))
    environment = {name: value for name, value in os.environ.items() if name != "SWARM_TOKEN"}
    environment |= workspace.proxy_environment(job["hosts_token"]) | {"HARNESS_CONFIG": own_file("harness.json")}

    if mark := workspace.pending_setup(job["setup"]):
        if output := _failure_of(job["setup"], environment):
            return {"breakdown": f"`sandbox.setup` failed:\n{output}"}
        workspace.setup_done(mark)
    report = _run_suite(job["tests"], environment) if job["harness"]["tests"] and job["tests"] != [] else {}
    results = report.get("results", []) if job["tests"] is None else []
    checks = {name: command for name, command in job["checks"].items() if not is_shown_by(results, command)}
    outputs = {name: _failure_of(command, environment) for name, command in checks.items()}
    return report | {"failed_checks": {name: output for name, output in outputs.items() if output}}


def is_shown_by(results: list[dict[str, str]], command: str) -> bool:
    """Whether the command is a plain `harness TEST…` whose tests have all just passed, and need not run again."""
    if not re.fullmatch(r"harness(?: +(?:\w[\w./:*-]*|'\w[^']*'))+", command):
        return False
    words = shlex.split(command)[1:]
    found = (
        {result["status"] for result in results if matches(word, result["id"], result.get("suite"))} for word in words
    )
    return words[0] not in ("show", "split") and all(statuses == {"passed"} for statuses in found)


def _run_suite(tests: list[str] | None, environment: dict[str, str]) -> dict[str, Any]:
    command = ["harness", "--json", "--full"]
    if tests is not None:
        write(own_file("ids.json"), json.dumps(tests))
        command += ["--ids", own_file("ids.json")]
    with tempfile.TemporaryFile() as results, tempfile.TemporaryFile() as errors:
        status = subprocess.call(command, env=environment, stdin=subprocess.DEVNULL, stdout=results, stderr=errors)
        if status not in (0, 1) or not results.tell():
            return {"breakdown": f"the tests could not be run (exit {status}):\n{_tail(errors)}"}
        results.seek(0)
        found = json.load(results)
    return {key: found[key] for key in ("results", "causes", "seconds")}


def _failure_of(command: str, environment: dict[str, str]) -> str | None:
    with tempfile.TemporaryFile() as output:
        status = subprocess.call(
            ["sh", "-c", command], env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        return (_tail(output) or f"exit status {status}") if status else None


def _tail(file: Any) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - OUTPUT_KEPT))
    return str(file.read().decode(errors="replace").strip())
