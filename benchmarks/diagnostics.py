"""How long diagnostics take to become tasks, with real ruff in a real `swarm run`. The project is synthetic.

As in real code, a few files have hundreds of the diagnostics and most have a few. Each file imports five others.
The baseline is the same command as a plain suite, which gives one task.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import yaml
from scripted_team import git

from orchestrator.journal import events as ev
from orchestrator.journal.store import read_events
from orchestrator.project import Project

RUFF = f"{Path(sys.executable).with_name('ruff')} check --no-cache --isolated --select E711 pkg"
LINES, RUNS = 200, 3


def write_project(root: Path, files: int, diagnostics: int, is_by_file: bool) -> None:
    chance = random.Random(1)
    weights = [chance.lognormvariate(0, 1.3) for _ in range(files)]
    counts = Counter(chance.choices(range(files), weights, k=diagnostics - files))
    for n in range(files):
        lines = [f"from pkg.p{other // 50} import m{other}" for other in chance.choices(range(files), k=5)]
        lines += [f"a{line} = m{n} == None" for line in range(1 + counts[n])]
        lines += [f"value_{line} = max(len(__name__), {line})" for line in range(LINES)]
        (root / f"pkg/p{n // 50}").mkdir(parents=True, exist_ok=True)
        (root / f"pkg/p{n // 50}/m{n}.py").write_text("\n".join(lines) + "\n")
    suite = {"name": "lint", "run": RUFF} | ({"diagnostics": "pkg/**/*.py"} if is_by_file else {})
    config = {"agents": 16, "agent": {"cli": "command", "command": "true"}, "sandbox": {"kind": "none"}}
    (root / "swarm.yaml").write_text(yaml.safe_dump(config | {"tests": [suite], "budget": {"sessions": 1}}))
    git(root, "init", "--quiet", "--initial-branch=main")
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--message", "Set up")


def measure(files: int, diagnostics: int, is_by_file: bool) -> tuple[float, float, int]:
    """The tool's seconds, the further ones from the start of the gate's first run until there are tasks, and those."""
    with tempfile.TemporaryDirectory() as scratch:
        write_project(root := Path(scratch), files, diagnostics, is_by_file)
        began = time.monotonic()
        subprocess.run(RUFF.split(), cwd=root, stdout=subprocess.DEVNULL)
        tool = time.monotonic() - began
        subprocess.run([sys.executable, "-m", "orchestrator.commands", "run"], cwd=root, stdout=subprocess.DEVNULL)
        events = list(read_events(Project.at(root).journal, kinds=(ev.GateRunStarted, ev.FailuresReassigned)))
    ended, tasks = next((when, event.tasks) for when, event in events if isinstance(event, ev.FailuresReassigned))
    return tool, ended - events[0][0] - tool, len(tasks)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Diagnostics | Files | Suite | Tasks | ruff | Beyond ruff (target: 3 s) |\n" + "| --- " * 6 + "|")
    for files in (200, 2000):
        for is_by_file in (False, True):
            runs = (measure(files, 10 * files, is_by_file) for _ in range(RUNS))
            tool, rest, tasks = map(statistics.median, zip(*runs, strict=True))
            kind = "`diagnostics`" if is_by_file else "plain"
            print(f"| {10 * files:,} | {files:,} | {kind} | {tasks} | {tool:.2f} s | {rest:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
