"""What a session costs beside the agent's own work, in a project of 5,000 files and in one of 50,000.

One scripted agent, with no model, does one-file tasks in a row. The time from one finished task to the next covers the
claim, the checkout, the agent's `git add` and `git commit`, `task done`, the landing and the search for unsaved work.
"""

import argparse
import os
import statistics
from functools import partial
from itertools import pairwise
from pathlib import Path

from scripted_team import run_team

from orchestrator.journal.events import TaskDone

SIZES = (5_000, 50_000)
FILES_IN_A_FOLDER = 12


def write_project(size: int, root: Path) -> None:
    for number in range(size):
        folder = number // FILES_IN_A_FOLDER
        file = root / f"src/package_{folder // 200}/part_{folder // 15}/module_{folder}/file_{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"VALUE_{number} = {number}\n" * 100)


def seconds_a_session(size: int, kind: str, sessions: int, is_verified: bool) -> float:
    tasks: list[dict[str, object]] = [
        {"id": f"task-{number}", "verify": "test -d done" if is_verified else None} for number in range(sessions + 1)
    ]
    with run_team(kind, 1, tasks, "leave_a_file; land", prepare=partial(write_project, size), warms_up=False) as record:
        return statistics.median(later - earlier for (earlier, _), (later, _) in pairwise(record.of(TaskDone)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", default="bubblewrap")
    parser.add_argument("--sessions", type=int, default=12)
    parser.add_argument(
        "--verify", action="store_true", help="give each task a check, so that the gate starts a sandbox"
    )
    options = parser.parse_args()
    small, large = (seconds_a_session(size, options.kind, options.sessions, options.verify) for size in SIZES)
    print(f"Scripted agent, no model, {options.kind}. Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for size, seconds in zip(SIZES, (small, large), strict=True):
        print(f"{size:>6,} files: {seconds:.2f} s a session (median)")
    print(f"Ratio: {large / small:.1f}")


if __name__ == "__main__":
    main()
