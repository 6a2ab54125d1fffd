"""`task check`: runs what the supervisor names on the files as they are, and has it judge the results."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile

from orchestrator.inside.check_commands import tail
from orchestrator.inside.door import call
from orchestrator.inside.harness import stay_busy
from orchestrator.inside.workspace import Failed, git, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def check() -> int:
    os.chdir(os.environ["SWARM_WORKSPACE"])
    stay_busy()
    try:
        git("fetch", "--quiet", "--no-tags", "origin", *(shared := call("check-bases")))
        base, *others = git("merge-base", "--all", "HEAD", *shared).split()
        edited = _edited(base)
        for own in map(_edited, others):  # what differs from only one came with the other
            edited = {path: is_new for path, is_new in edited.items() if path in own}
        trailers = "--format=%(trailers:key=Retires,valueonly,unfold)"
        retires = git("log", trailers, "HEAD", "--not", *shared).splitlines()
    except Failed as error:
        print(f"task check: {error}")
        return 1
    plan = call("check-plan", edited=list(edited))
    report = _run_tests(plan) if plan["has_suites"] else {}
    report["failed_checks"] = {name: text for name, command in plan["checks"].items() if (text := _failure(command))}
    failed = json.loads(read(os.environ["HARNESS_CONFIG"])).get("branch_failing") or []
    retires = [line.strip() for line in retires if line.strip()]
    verdict = call("check", report=report, edited=edited, base=base, failed_at_start=failed, retires=retires)
    print(verdict["text"])
    return 0 if verdict["is_ready"] else 1


def _edited(base: str) -> dict[str, bool]:
    """Committed or not, each with whether it is new."""
    outside_locks = ("--", ":(exclude)current_tasks")
    fields = git("diff", "--name-status", "--no-renames", "-z", base, *outside_locks).split("\0")
    untracked = git("ls-files", "--others", "--exclude-standard", "-z", *outside_locks).split("\0")
    tracked = {path: status == "A" for status, path in zip(fields[::2], fields[1::2], strict=False)}
    return dict.fromkeys(filter(None, untracked[:1000]), True) | tracked


def _run_tests(plan: dict[str, Any]) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile("w") as ids:
        json.dump(plan["tests"], ids)
        ids.flush()
        sample = ["--ids", ids.name, *(f"--also={pattern}" for pattern in plan["patterns"])]
        command = ["harness", "--json", "--full", *([] if plan["tests"] is None else sample)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode not in (0, 1) or not done.stdout:
        return {"breakdown": f"the tests could not be run:\n{done.stderr.decode(errors='replace')}"}
    return {"results": json.loads(done.stdout)["results"]}


def _failure(command: str) -> str | None:
    with tempfile.TemporaryFile() as output:  # not a pipe, which a server that it starts would hold open
        status = subprocess.call(command, shell=True, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        return (tail(output) or f"exit status {status}") if status else None
