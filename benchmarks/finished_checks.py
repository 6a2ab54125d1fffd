"""What one landing costs with 500 finished tasks and with 5,000. The agent is scripted, and the tasks are synthetic.

Each task has a file of code, and a third each are verified by a pytest test, a case, and a shell command that no suite
proves. The 500 are measured twice: with only their own files and tests, and in the project of the 5,000.
The supervisor is the real one, which this file starts so that it can note each job's `Timing`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import yaml
from scripted_team import git

from orchestrator.commands import main as swarm
from orchestrator.gate.runner import Job, Runner
from orchestrator.journal import events as ev
from orchestrator.journal.store import read_events
from orchestrator.project import Project
from orchestrator.rules.ratchet import SuiteReport

FEW, MANY, LANDINGS, TASKS_A_FILE = 500, 5000, 5, 30
AGENT = 'echo ok > "$SWARM_TASK"; git add -A; git commit -qm "$SWARM_TASK"; until task done; [ $? != 75 ]; do :; done'


def write_project(root: Path, features: int, finished: int, kind: str) -> None:
    files: dict[str, str] = {".gitignore": "__pycache__\n"}
    tasks: list[dict[str, object]] = []
    for n in range(features):
        source, module = f"src/{n // 100}/{n}.txt", f"tests/test_{n // TASKS_A_FILE}.py"
        files[source] = f"feature {n}\n"
        if n % 3 == 0:
            files[module] = files.get(module, "") + f"def test_{n}():\n    assert '{n}' in open('{source}').read()\n"
            verify = f"pytest {module}::test_{n} -q"
        elif n % 3 == 1:
            files[f"cases/{n}.sh"] = f"grep -q {n} {source}\n"
            verify = f"harness cases/{n}.sh"
        else:
            verify = f"grep -q {n} {source}"
        tasks.append({"id": f"old-{n}", "description": f"Feature {n}", "verify": verify, "passes": True})
    del tasks[finished:]
    for n in range(LANDINGS):
        tasks.append({"id": f"new-{n}", "verify": f"test -e new-{n}", "depends_on": [f"new-{n - 1}"] if n else []})
    config = {
        "agents": 1,
        "agent": {"cli": "command", "command": AGENT},
        "sandbox": {"kind": kind, "env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}},
        "tests": [{"name": "unit", "preset": "pytest"}, {"name": "cases", "cases": "cases/*", "run": "sh {case}"}],
    }
    for name, text in (files | {"swarm.yaml": yaml.safe_dump(config), "feature_list.json": json.dumps(tasks)}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    git(root, "init", "--quiet", "--initial-branch=main")
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--message", "Set up")


def supervise(log: Path) -> None:
    """Each job runs in one sandbox, so that its parts add up to its time."""
    run = Runner.run

    async def noted(self: Runner, job: Job) -> list[SuiteReport]:
        reports = await run(self, replace(job, shards=1))
        with log.open("a") as file:
            file.writelines(json.dumps({"when": time.time(), **vars(report.timing)}) + "\n" for report in reports)
        return reports

    Runner.run = noted  # type: ignore[method-assign]
    sys.argv[1:] = ["run"]
    swarm()


def measure(features: int, finished: int, kind: str) -> dict[str, float]:
    """The medians over the landings, each from its push's joining the queue until it has landed."""
    with tempfile.TemporaryDirectory() as scratch:
        root, log = Path(scratch, "project"), Path(scratch, "timings")
        write_project(root, features, finished, kind)
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        command = [sys.executable, os.path.abspath(__file__), "--supervise", str(log)]
        done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit((done.stdout + done.stderr)[-2000:])
        events = list(read_events(Project.at(root).journal))
        timings = [json.loads(line) for line in log.read_text().splitlines()]
    queued = {event.commit: when for when, event in events if isinstance(event, ev.PushQueued)}
    landings = []
    for began, ended in ((queued[e.commit], when) for when, e in events if isinstance(e, ev.PushLanded)):
        jobs = [timing for timing in timings if began < timing["when"] < ended]
        suite, checks, startup = (sum(job[part] for job in jobs) for part in ("suite", "checks", "startup"))
        rest = ended - began - suite - checks
        landings.append(
            {
                "Running the suites": suite,
                "Running the checks that the suites do not prove": checks,
                "Everything else (target: 2x at most)": rest,
                "of which starting the sandbox and checking out": startup,
            }
        )
    return {part: statistics.median(landing[part] for landing in landings) for part in landings[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="none", help="its kind; pytest must be on its PATH (default: none)")
    parser.add_argument("--supervise", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.supervise:
        supervise(options.supervise)
        return
    many, *few = (measure(*sizes, options.sandbox) for sizes in ((MANY, MANY), (MANY, FEW), (FEW, FEW)))
    print(f"| One landing | {MANY:,} finished tasks | {FEW}, same project | {FEW}, a tenth of the project |")
    print("| --- " * 4 + "|")
    for part, seconds in many.items():
        others = " | ".join(f"{found[part]:.2f} s ({seconds / found[part]:.1f}x)" for found in few)
        print(f"| {part} | {seconds:.2f} s | {others} |")


if __name__ == "__main__":
    main()
