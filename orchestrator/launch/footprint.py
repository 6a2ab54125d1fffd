"""What one agent takes of memory, disk and CPU, as `swarm doctor` measured it, and so how many fit."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from orchestrator.project import Project
from orchestrator.sandbox.contract import Capacity
from orchestrator.shipped import cache_folder
from orchestrator.text import size
from test_harness.sampling import DEFAULT_PERCENT, SLOW_SECONDS

CLI_MEMORY = 300 * 1024**2  # twice what Claude Code and Codex take in a short session
MEMORY_SHARE = 0.8  # the rest is for the machine itself
GATE_SANDBOXES, GATE_DISKS = 1, 3
SESSION_CORES = 0.05  # an allowance for the CLI, git and the agent's other commands
TEST_INTERVAL = 120  # seconds between an agent's test runs, as a rule of thumb
GATE_SHARE = 0.25  # of the cores


@dataclass(frozen=True)
class Footprint:
    memory: int
    disk: int
    test_cpu: float = 0  # seconds, for the whole suite
    test_seconds: float = 0

    @property
    def cores(self) -> float:
        """On average. Of a slow suite, an agent runs a sample."""
        share = DEFAULT_PERCENT / 100 if self.test_seconds > SLOW_SECONDS else 1
        return SESSION_CORES + share * self.test_cpu / (TEST_INTERVAL + share * self.test_seconds)

    def fitting(self, capacity: Capacity, min_free: int) -> int | None:
        """If all of them build at once, beside the gate."""
        counts = (
            [] if capacity.memory is None else [MEMORY_SHARE * capacity.memory // max(1, self.memory) - GATE_SANDBOXES]
        )
        counts += [] if capacity.disk is None else [(capacity.disk - min_free) // max(1, self.disk) - GATE_DISKS]
        counts += [] if capacity.cores is None else [max(1, (1 - GATE_SHARE) * capacity.cores // self.cores)]
        return max(0, int(min(counts))) if counts else None

    def against(self, capacity: Capacity) -> str:
        memory, disk = (f" of {size(limit)}" if limit else "" for limit in (capacity.memory, capacity.disk))
        cores = f"about {self.cores:.2f}" + (f" of {capacity.cores:g}" if capacity.cores else "")
        return (
            f"one agent takes {size(self.memory)}{memory} of memory, {size(self.disk)}{disk} of free disk, "
            f"and {cores} cores"
        )

    def remember(self, root: Path) -> None:
        _file(root).write_text(json.dumps(asdict(self)))


def remembered(root: Path) -> Footprint | None:
    with suppress(OSError, ValueError, TypeError):
        return Footprint(**json.loads(_file(root).read_bytes()))
    return None


def _file(root: Path) -> Path:
    return cache_folder() / "trials" / f"{Project.at(root).path_id}-footprint.json"
