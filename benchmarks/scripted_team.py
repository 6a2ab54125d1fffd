"""Runs the real `swarm run` on a scratch project with scripted agents, and reads its journal."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import psutil
import yaml

from orchestrator.journal import events as ev
from orchestrator.journal.store import read_events
from orchestrator.project import Project

E = TypeVar("E")

_START = "warm-up-last"

# An agent holds its warm-up task until all are held. The real tasks wait for those, so no figure includes start-up.
_AGENT = """\
case $SWARM_TASK in warm-up-*)
    until task list | grep -q '^0 open'; do sleep 2; done
    exec task done
esac
land() { git add --all; git commit --quiet --message "$SWARM_TASK"; until task done; [ $? != 75 ]; do :; done; }
leave_a_file() { mkdir -p "done/$SWARM_AGENT"; echo "$SWARM_TASK" > "done/$SWARM_AGENT/$SWARM_TASK"; }
"""


@dataclass
class Record:
    root: Path
    began: float = 0  # when the first real task was claimed, which may be before the last warm-up has landed
    events: list[tuple[float, ev.Event]] = field(default_factory=list)  # from then on
    memory: list[tuple[float, int]] = field(default_factory=list)  # the supervisor's resident bytes, over time

    def of(self, kind: type[E]) -> list[tuple[float, E]]:
        return [(when, event) for when, event in self.events if isinstance(event, kind)]

    @property
    def seconds(self) -> float:
        return self.of(ev.TaskDone)[-1][0] - self.began

    def upstream(self, *arguments: str) -> str:
        return git(Project.at(self.root).upstream, *arguments)


def git(folder: Path, *arguments: str, input: str = "") -> str:
    command = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@swarm.invalid", *arguments]
    return subprocess.run(command, cwd=folder, input=input, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def run_team(
    kind: str,
    agents: int,
    tasks: Sequence[dict[str, object]],
    script: str,
    settings: Mapping[str, object] | None = None,
    prepare: Callable[[Path], object] = lambda root: None,
    warms_up: bool = True,
) -> Iterator[Record]:
    warm_ups = [f"warm-up-{number}" for number in range(agents)]
    listed = [*({"id": name} for name in warm_ups), {"id": _START, "depends_on": warm_ups}]
    listed += [{"depends_on": [_START]} | task for task in tasks]
    listed = listed if warms_up else list(tasks)
    config = {
        "agents": agents,
        "agent": {"cli": "command", "command": _AGENT + script},
        "sandbox": {"kind": kind, "frozen_after": "2m"},
        "budget": {"sessions": 1_000_000},
        "unverified": "accept",
        **(settings or {}),
    }
    with tempfile.TemporaryDirectory() as scratch:
        record = Record(Path(scratch))
        git(record.root, "init", "--quiet", "--initial-branch=main")
        prepare(record.root)
        (record.root / "swarm.yaml").write_text(yaml.safe_dump(config))
        (record.root / "feature_list.json").write_text(json.dumps(listed))
        git(record.root, "add", "--all")
        git(record.root, "commit", "--quiet", "--message", "Set up")
        _supervise(record)
        events = list(read_events(Project.at(record.root).journal))
        claims = ((when, event.task) for when, event in events if isinstance(event, ev.Claimed))
        record.began = min(when for when, task in claims if not task.startswith("warm-up-"))
        record.events = [(when, event) for when, event in events if when >= record.began]
        yield record


def _supervise(record: Record) -> None:
    command = [sys.executable, "-m", "orchestrator.commands", "run"]
    with tempfile.TemporaryFile("w+") as output:
        with psutil.Popen(command, cwd=record.root, stdout=output, stderr=output) as supervisor:
            while supervisor.poll() is None:
                record.memory.append((time.time(), supervisor.memory_info().rss))
                time.sleep(0.5)
        if supervisor.returncode not in (0, 3):
            output.seek(0)
            sys.exit(output.read()[-2000:])
