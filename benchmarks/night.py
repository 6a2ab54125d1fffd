"""tests/support/night.py at full length, with a real CLI. The provider is a scripted stand-in, with no model."""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from orchestrator.sandbox.choose import sweep
from tests.support.night import run_a_night
from tests.support.team import Team


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cli", choices=["claude", "codex"])
    parser.add_argument("--quota-minutes", type=float, default=35)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        team = Team(Path(folder))
        try:
            night = run_a_night(team, options.cli, tasks=6, minute=60, quota_seconds=60 * options.quota_minutes)
        finally:
            if team.process:
                team.process.kill()
            asyncio.run(sweep(team.project))
    print(f"{options.cli}, against a scripted stand-in")
    for name, value in vars(night).items():
        print(f"  {name.replace('_', ' ')}: {value}")


if __name__ == "__main__":
    main()
