"""Times the bundled example, with scripted agents, beside the cost of testing its tasks one at a time."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.journal.events import Measured
from orchestrator.journal.store import read_events, read_state
from orchestrator.project import Project
from orchestrator.sandbox.choose import choose_kind, open_backend

TARGET_SECONDS = 90


def timed(*command: str, folder: Path) -> float:
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", *command], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=16)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    kind = choose_kind(SandboxSettings(), print, is_harmless=True)
    walls = []
    print(f"| {options.agents} scripted agents, {kind} | Wall time | Green test runs | One test run for each task |")
    print("| --- | --- | --- | --- |")
    for number in range(1, options.runs + 1):
        with tempfile.TemporaryDirectory() as scratch:
            project = Project.at(Path(scratch))
            open_backend(kind, project, SandboxSettings(), lambda machine: (), lambda _: None)  # set-up is not timed
            walls.append(timed("orchestrator.commands", "demo", ".", "-n", str(options.agents), folder=Path(scratch)))
            runs = [event.seconds for _, event in read_events(project.journal) if isinstance(event, Measured)]
            one_at_a_time = len(read_state(project.journal).backlog.done) * statistics.median(runs)
            print(f"| Run {number} | {walls[-1]:.0f} s | {len(runs)} | {one_at_a_time:.0f} s |", flush=True)
    print(f"\nMedian {statistics.median(walls):.0f} s. Target: {TARGET_SECONDS} s or less.")


if __name__ == "__main__":
    main()
