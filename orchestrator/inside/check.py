"""The gate's worker: checks out one commit in a clean sandbox, runs the tests, and reports.

The set-up and the services belong to this process. Each round runs in a child, which ends only its own leftovers.
"""

from __future__ import annotations

import binascii
import json
import os
import select
import subprocess
import sys
import time
import traceback
from contextlib import suppress

from orchestrator.inside import clone, network, services, setup_git, workspace
from orchestrator.inside.check_commands import OUTPUT_KEPT, Commands
from orchestrator.inside.check_progress import POLL_SECONDS, Progress
from orchestrator.inside.check_round import run_round
from orchestrator.inside.door import Refused, call
from orchestrator.inside.merge import merge
from orchestrator.inside.processes import adopt_orphans, end_descendants, end_leftover_processes, total_cpu_seconds
from orchestrator.inside.proofs import shown_by
from orchestrator.inside.workspace import own_file, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

__all__ = ["OUTPUT_KEPT", "main", "shown_by"]


def main() -> int:
    try:
        adopt_orphans()
        _warm_up()
        job = call("job")
        while job:
            began = time.monotonic()
            _wait_for_the_next_second()
            clone.prepare(job["commit"], job["without"])
            workspace.leave_out_locks()
            first, *later = _rounds(job, began)
            call("report", first=first, later=later)
            job = job["is_probe"] and call("next-job")
    except (Refused, workspace.Failed, OSError) as error:
        print(f"swarm: check: {error}", file=sys.stderr)
        return clone.UNFIT if isinstance(error, clone.Unfit) else 1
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


def _rounds(job: dict[str, Any], began: float) -> Iterator[dict[str, Any]]:
    write(own_file("harness.json"), json.dumps({"tests": job["suites"]}))
    environment = {name: value for name, value in os.environ.items() if name != "SWARM_TOKEN"}
    environment |= network.environment(job["hosts_token"], job)
    environment |= {"HARNESS_CONFIG": own_file("harness.json")}
    if mark := workspace.pending_setup(job["setup"]):
        setup_git.before_setup()
        if output := Commands(environment, ends_leftovers=False).failure_of(job["setup"]):
            yield {"breakdown": f"`sandbox.setup` failed:\n{output}", "timing": {"cpu": total_cpu_seconds()}}
            return
        clone.setup_done(mark)
    if job["merge"]:
        yield {"merged": merge(job["merge"], environment)}
        return
    if job["listing"]:
        yield Commands(environment).listing(job["listing"])
        return

    deadline, outcomes, scratch, cpu = time.monotonic() + job["seconds"], set(), _scratch_files(), 0.0
    for number in range(job["rounds"]):
        if number:
            began = time.monotonic()
            _start_over(scratch)
        if job["is_hidden"]:
            _lay_out_hidden_files()
        problem = services.start(job["services"], environment)
        startup = time.monotonic() - began
        report: dict[str, Any] = {"breakdown": problem} if problem else _in_a_child(job, environment)
        earlier, cpu = cpu, total_cpu_seconds()
        yield report | {"timing": report.get("timing", {}) | {"startup": startup, "cpu": max(0, cpu - earlier)}}
        passed = (result["id"] for result in report.get("results", ()) if result["status"] == "passed")
        outcomes.add((frozenset(passed), frozenset(report.get("failed_checks", ()))))
        if len(outcomes) > 1 or "breakdown" in report or time.monotonic() > deadline:
            break
    if job["is_probe"]:
        with suppress(workspace.Failed):  # then the next one's checkout fails, and it gets a new sandbox
            _start_over(scratch)


def _in_a_child(job: dict[str, Any], environment: dict[str, str]) -> dict[str, Any]:
    """Run one round, and tell the supervisor of its results meanwhile."""
    progress = Progress(own_file("results.jsonl"))
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            report = run_round(job, environment, progress.path if job["is_watched"] else None)
            with open(writing, "w") as pipe:
                pipe.write(json.dumps(report))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as answer:
        while not select.select([answer], [], [], POLL_SECONDS)[0]:
            progress.forward()
            _reap_services(child)
        text = answer.read()
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        raise workspace.Failed(f"the process that runs the tests ended with status {status}")
    progress.close()
    found: dict[str, Any] = json.loads(text)
    return found


def _reap_services(but: int) -> None:
    """A server that a test has stopped must not seem to live on, as a zombie."""
    while sys.platform == "linux" and (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
        if ended.si_pid == but:
            return
        os.waitpid(ended.si_pid, 0)


def _scratch_files() -> set[str]:
    return {f"/tmp/{name}" for name in os.listdir("/tmp")} if os.environ.get("SWARM_ISOLATED") else set()


def _start_over(scratch: set[str]) -> None:
    """A test that trips over its own last run is not flaky."""
    end_leftover_processes()
    end_descendants()
    subprocess.run(["rm", "-rf", "--", *(_scratch_files() - scratch)])
    clone.start_over()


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
