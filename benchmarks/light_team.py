"""Starts a scratch project, its supervisor in a process of its own, and a crowd of light agents in this one."""

import asyncio
import json
import os
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import light_model
import psutil
import yaml
from light_agents import REPLY_SECONDS, Crowd, Pace
from light_commits import file_of
from scripted_team import git

from orchestrator.project import Project

TASKS = 10_000
SUITE_SECONDS = 30
TESTS = 10
PATIENCE = 400  # seconds

_SUPERVISOR = Path(__file__).with_name("light_backend.py").absolute()
# Each test reads one folder of the agents' files, and sleeps for its share of the suite's time.
_TEST = """\
sleep "$(cat "$PACE_FILE")"
! grep -rsv '^done task-' "src/${0##*/}" | grep .
"""


@dataclass(frozen=True)
class Team:
    crowd: Crowd
    supervisor: psutil.Process
    folder: Path

    @property
    def children(self) -> Path:
        """The log of what the supervisor's children cost."""
        return self.folder / "children"

    def set_pace(self, pace: Pace) -> None:
        self.crowd.pace = pace
        _pace_the_suite(self.folder, pace)

    async def until(self, condition: Callable[[], bool], what: str) -> None:
        began = time.monotonic()
        while not condition():
            self.check()
            if time.monotonic() - began > PATIENCE:
                sys.exit(f"Gave up waiting until {what}. The machine cannot keep up: try fewer --agents.")
            await asyncio.sleep(0.5)
        print(f"  {what}, after {time.monotonic() - began:.0f} s", file=sys.stderr)

    def check(self) -> None:
        if self.supervisor.status() == psutil.STATUS_ZOMBIE:
            sys.exit(f"The supervisor has ended:\n{(self.folder / 'output').read_text()[-2000:]}")


@asynccontextmanager
async def light_team(agents: int, pace: Pace) -> AsyncIterator[Team]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        root = folder / "project"
        root.mkdir()
        crowd = Crowd(Project.at(root).upstream, pace)
        url = await stack.enter_async_context(light_model.provider(lambda: REPLY_SECONDS / crowd.pace.factor))
        _set_up(root, agents, url)
        _pace_the_suite(folder, pace)
        await stack.enter_async_context(await asyncio.start_unix_server(crowd.admit, folder / "crowd", backlog=agents))
        output = stack.enter_context((folder / "output").open("w"))
        supervisor = psutil.Popen(
            [sys.executable, _SUPERVISOR, folder / "crowd", folder / "children"],
            cwd=root,
            env={"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder), "STAND_IN_KEY": "dummy"},
            stdout=output,
            stderr=output,
        )
        stack.push_async_callback(_end, supervisor)
        yield Team(crowd, supervisor, folder)


def _set_up(root: Path, agents: int, url: str) -> None:
    model = {"api": "anthropic", "model": light_model.MODEL, "base_url": url, "key_env": "STAND_IN_KEY"}
    config = {
        "agents": agents,
        "agent": {"cli": "command", "command": "false", **model},
        "sandbox": {"kind": "none", "env": {"PACE_FILE": str(root.parent / "pace")}},
        "tests": [{"name": "checks", "cases": "checks/*", "run": "sh {case}", "jobs": 1}],
        "budget": {"sessions": 10**6, "usd": 10**6, "tokens": 10**12},
        "unverified": "accept",
    }
    names = [f"task-{number:05}" for number in range(TASKS)]
    (root / "swarm.yaml").write_text(yaml.safe_dump(config))
    (root / "feature_list.json").write_text(json.dumps([{"id": n, "description": f"Add {file_of(n)}"} for n in names]))
    (root / "checks").mkdir()
    for number in range(TESTS):
        (root / "checks" / str(number)).write_text(_TEST)
    git(root, "init", "--quiet", "--initial-branch=main")
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--message", "Set up")


def _pace_the_suite(folder: Path, pace: Pace) -> None:
    (folder / "next-pace").write_text(str(0 if pace.is_warm_up else SUITE_SECONDS / TESTS / pace.factor))
    (folder / "next-pace").replace(folder / "pace")


async def _end(supervisor: psutil.Popen) -> None:
    """A clean stop would start a real sandbox for each agent, to save work that light agents do not have."""
    supervisor.suspend()
    for process in (*supervisor.children(recursive=True), supervisor):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    supervisor.wait()
    await asyncio.sleep(2)  # the agents notice, and end
