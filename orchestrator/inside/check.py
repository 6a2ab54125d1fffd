"""The gate's worker: checks out one commit in a clean sandbox, runs the tests, and reports."""

from __future__ import annotations

import binascii
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from functools import cache

from orchestrator.inside import network, services, workspace
from orchestrator.inside.door import Refused, call
from orchestrator.inside.processes import end_leftover_processes
from orchestrator.inside.workspace import own_file, write
from test_harness.selection import Patterns

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

OUTPUT_KEPT = 4096


def main() -> int:
    try:
        _warm_up()
        job = call("job")
        _wait_for_the_next_second()
        workspace.check_out(os.environ["SWARM_BRANCH"], job["commit"])
        first, *later = _rounds(job)
        call("report", first=first, later=later)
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


def _rounds(job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    write(own_file("harness.json"), json.dumps({"tests": job["suites"]}))
    environment = {name: value for name, value in os.environ.items() if name != "SWARM_TOKEN"}
    environment |= network.environment(job["hosts_token"], job)
    environment |= {"HARNESS_CONFIG": own_file("harness.json")}
    if mark := workspace.pending_setup(job["setup"]):
        if output := _failure_of(job["setup"], environment):
            yield {"breakdown": f"`sandbox.setup` failed:\n{output}"}
            return
        workspace.setup_done(mark)

    deadline, outcomes, scratch = time.monotonic() + job["seconds"], set(), _scratch_files()
    for number in range(job["rounds"]):
        if number:
            _start_over(scratch)
        if job["is_hidden"]:
            _lay_out_hidden_files()
        if problem := services.start(job["services"], environment):
            yield {"breakdown": problem}
            return
        yield (report := _round(job, environment))
        passed = (result["id"] for result in report.get("results", ()) if result["status"] == "passed")
        outcomes.add((frozenset(passed), frozenset(report["failed_checks"])))
        if len(outcomes) > 1 or "breakdown" in report or time.monotonic() > deadline:
            return


def _scratch_files() -> set[str]:
    return {f"/tmp/{name}" for name in os.listdir("/tmp")} if os.environ.get("SWARM_ISOLATED") else set()


def _start_over(scratch: set[str]) -> None:
    """A test that trips over its own last run is not flaky."""
    end_leftover_processes()
    subprocess.run(["rm", "-rf", "--", *(_scratch_files() - scratch)])
    workspace.git("reset", "--quiet", "--hard")
    workspace.git("clean", "--quiet", "--force", "--force", "-d")


def _lay_out_hidden_files() -> None:
    """Over whatever the tree has in their place."""
    end_leftover_processes()  # the set-up's, which may still be connected to a host
    for path, content, is_executable in call("hidden"):
        folder = path
        while folder := os.path.dirname(folder):
            if os.path.islink(folder) or os.path.isfile(folder):
                workspace.remove(folder)
        write(f"./{path}", binascii.a2b_base64(content).decode(errors="surrogateescape"))
        os.chmod(path, 0o755 if is_executable else 0o644)


def _round(job: dict[str, Any], environment: dict[str, str]) -> dict[str, Any]:
    has_tests = job["suites"] and (job["tests"] != [] or job["patterns"])
    report = _run_suite(job["tests"], job["patterns"], environment) if has_tests else {}
    shown = shown_by(report.get("results", []) if job["tests"] is None else [], list(job["checks"].values()))
    failure_of = cache(lambda command: None if command in shown else _failure_of(command, environment))
    failures = {name: failure_of(command) for name, command in job["checks"].items()}
    readings = {}
    for name, command in job["measures"].items():
        with tempfile.TemporaryFile() as printed:
            failures[name] = _failure_of(command, environment, printed)
            readings[name] = "" if failures[name] else _tail(printed).rpartition("\n")[2]
    return report | {"failed_checks": {name: text for name, text in failures.items() if text}, "readings": readings}


def shown_by(results: list[dict[str, str]], commands: list[str]) -> set[str]:
    """The commands that are a plain `harness TEST…` whose tests have all just passed, and need not run again."""
    plain = r"harness(?! +(?:show|split)\b)(?: +(?:\w[\w./:*-]*|'\w[^']*'))+"
    words = {command: shlex.split(command)[1:] for command in commands if re.fullmatch(plain, command)}
    named = Patterns({word for line in words.values() for word in line})
    statuses: dict[str | None, set[str]] = {}
    for result in results if named else ():
        for word in (*named.matching(result["id"]), result.get("suite")):
            statuses.setdefault(word, set()).add(result["status"])
    return {command for command, line in words.items() if all(statuses.get(word) == {"passed"} for word in line)}


def _run_suite(tests: list[str] | None, patterns: list[str], environment: dict[str, str]) -> dict[str, Any]:
    command = ["harness", "--json", "--full"]
    if tests is not None:
        write(own_file("ids.json"), json.dumps(tests))
        command += ["--ids", own_file("ids.json"), *(f"--also={pattern}" for pattern in patterns)]
    with tempfile.TemporaryFile() as results, tempfile.TemporaryFile() as errors:
        status = subprocess.call(command, env=environment, stdin=subprocess.DEVNULL, stdout=results, stderr=errors)
        if status not in (0, 1) or not results.tell():
            return {"breakdown": f"the tests could not be run (exit {status}):\n{_tail(errors)}"}
        results.seek(0)
        found = json.load(results)
    return {key: found[key] for key in ("results", "causes", "seconds")}


def _failure_of(command: str, environment: dict[str, str], stdout: Any = None) -> str | None:
    with tempfile.TemporaryFile() as output:
        status = subprocess.call(
            ["sh", "-c", command], env=environment, stdin=subprocess.DEVNULL, stdout=stdout or output, stderr=output
        )
        return (_tail(output) or f"exit status {status}") if status else None


def _tail(file: Any) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - OUTPUT_KEPT))
    return str(file.read().decode(errors="replace").strip())
