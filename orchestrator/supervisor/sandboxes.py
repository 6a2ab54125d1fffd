"""The agents' sandboxes: how one is specified, and what is known of their disks."""

import asyncio
import os
from collections import defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.door.tokens import TokenRegistry, known_commits
from orchestrator.sandbox.contract import ManagedBackend, Purpose, SandboxSpec
from orchestrator.settings import Settings


@dataclass(frozen=True)
class Sandboxes:
    settings: Settings
    branch: str
    backend: ManagedBackend
    tokens: TokenRegistry
    door: Path  # the folder of its socket
    clones: defaultdict[str, deque[str]] = field(default_factory=lambda: defaultdict(known_commits))  # by disk
    oversized: set[str] = field(default_factory=set)  # disks
    # Starting every sandbox at once would starve the gate's, and the first agents' too.
    starting: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(os.cpu_count() or 1))

    def spec(self, name: str, command: list[str], agent: str, disk: str, token: str, purpose: Purpose) -> SandboxSpec:
        own = {"SWARM_AGENT": agent, "SWARM_BRANCH": self.branch, "SWARM_TOKEN": token}
        environment, has_services = self.settings.config.sandbox.env | own, purpose is not Purpose.RESCUE
        return SandboxSpec(name, command, disk, environment, self.door, None, has_services, purpose, is_agent=True)

    async def remove_disk(self, disk: str) -> None:
        await self.backend.remove_disk(disk)
        self.clones.pop(disk, None)
