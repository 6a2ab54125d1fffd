"""What one agent takes of memory and disk, as `swarm doctor` measured it, and so how many fit."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from orchestrator.project import Project
from orchestrator.sandbox.contract import Capacity
from orchestrator.shipped import cache_folder
from orchestrator.text import size

CLI_MEMORY = 300 * 1024**2  # twice what Claude Code and Codex take in a short session
MEMORY_SHARE = 0.8  # the rest is for the machine itself
GATE_SANDBOXES, GATE_DISKS = 1, 3


@dataclass(frozen=True)
class Footprint:
    memory: int
    disk: int

    def fitting(self, capacity: Capacity, min_free: int) -> int | None:
        """If all of them build at once, beside the gate."""
        counts = (
            [] if capacity.memory is None else [MEMORY_SHARE * capacity.memory // max(1, self.memory) - GATE_SANDBOXES]
        )
        counts += [] if capacity.disk is None else [(capacity.disk - min_free) // max(1, self.disk) - GATE_DISKS]
        return max(0, int(min(counts))) if counts else None

    def against(self, capacity: Capacity) -> str:
        memory, disk = (f" of {size(limit)}" if limit else "" for limit in (capacity.memory, capacity.disk))
        return f"one agent takes {size(self.memory)}{memory} of memory, and {size(self.disk)}{disk} of free disk"

    def remember(self, root: Path) -> None:
        _file(root).write_text(json.dumps(asdict(self)))


def remembered(root: Path) -> Footprint | None:
    with suppress(OSError, ValueError, TypeError):
        return Footprint(**json.loads(_file(root).read_bytes()))
    return None


def _file(root: Path) -> Path:
    return cache_folder() / "trials" / f"{Project.at(root).path_id}-footprint.json"
