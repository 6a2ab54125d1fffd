"""`make untidy`: scripted agents and a user do ordinary git things to a real supervisor, beside a model."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from orchestrator.sandbox.choose import sweep
from tests.support.team import Team
from tests.support.untidy.model import Violation
from tests.support.untidy.steps import Run


def play(seed, steps):
    with tempfile.TemporaryDirectory() as folder:
        team = Team(Path(folder))
        try:
            return Run(team, seed).play(steps)
        except Violation:
            team.process.kill()  # or files come and go under the copy
            team.process.wait()
            shutil.copytree(
                folder,
                kept := tempfile.mkdtemp(prefix=f"untidy-{seed}-"),
                symlinks=True,
                dirs_exist_ok=True,
                ignore=shutil.ignore_patterns("*.exit", "*.sock"),
            )
            print(f"The project and its clones are kept in {kept}.")
            raise
        finally:
            team.process.kill()
            team.process.wait()
            asyncio.run(sweep(team.project))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the first seed")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--steps", type=int, default=250, help="for each seed")
    options, began, counts, failed = parser.parse_args(), time.monotonic(), Counter(), []
    for seed in range(options.seed, options.seed + options.seeds):
        try:
            counts += play(seed, options.steps)
            print(f"Seed {seed}: {options.steps} steps of scripted agents, no violation.", flush=True)
        except Violation as violation:
            failed.append(seed)
            print(violation, flush=True)
    print(f"In {time.monotonic() - began:.0f} s: {dict(counts.most_common())}")
    print(f"VIOLATION in seeds {failed}" if failed else f"No violation in {options.seeds * options.steps} steps.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
