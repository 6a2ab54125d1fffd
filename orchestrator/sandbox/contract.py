"""What every back end offers. tests/test_sandbox_contract.py holds them all to it."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from orchestrator.errors import SwarmError

UID = 1000
WORKSPACE = "/workspace"
HOME = "/home/agent"
SEED = "/seed"
TOOLS = "/opt/swarm/tools"
CLI = "/opt/swarm/cli"
DOOR = "/run/swarm"
SOCKET_NAME = "door.sock"
OUTPUT_KEPT = 8 * 1024


@dataclass(frozen=True)
class Spec:
    name: str
    command: Sequence[str]
    disk: str  # a workspace and a home, created on first use, which outlive the sandbox
    environment: Mapping[str, str]
    door: Path  # the folder of the door's socket
    seed: str | None = None  # another disk, readable at $SWARM_SEED
    has_services: bool = False  # whether it gets the services that have an image. `start` returns when they are ready


@dataclass(frozen=True)
class Capacity:
    """What there is for all sandboxes, in bytes. None where that cannot be known from here."""

    memory: int | None
    disk: int | None


@dataclass(frozen=True)
class Exit:
    status: int
    output: str  # the end of it
    exhausted: str | None = None  # the limit that it ran into


class SandboxError(SwarmError):
    """The back end is broken, which is never an agent's fault."""


class Sandbox(Protocol):
    async def wait(self) -> Exit: ...

    async def remove(self) -> None:
        """Returns when all of its processes are gone, even frozen ones."""


class Backend(Protocol):
    @property
    def kind(self) -> str: ...

    async def start(self, spec: Spec) -> Sandbox: ...

    async def remove_sandboxes(self) -> None:
        """All of this project's, whoever started them, and no other project's."""

    async def disks(self) -> set[str]: ...

    async def remove_disk(self, disk: str) -> None: ...

    async def disk_sizes(self) -> dict[str, int]:
        """In bytes. It may take a while."""

    def capacity(self) -> Capacity: ...

    async def service_memory(self) -> int:
        """What one sandbox's services hold now, in containers of their own."""

    def storage(self) -> list[Path]:
        """Where on this machine the disks take up space, if that is outside the project."""

    def place_of(self, disk: str) -> str:
        """Where the user can find a disk's workspace."""


@asynccontextmanager
async def running(backend: Backend, spec: Spec) -> AsyncIterator[Sandbox]:
    """A sandbox that is gone afterwards, even if the caller is cancelled while it starts."""
    starting = asyncio.ensure_future(backend.start(spec))
    try:
        yield await asyncio.shield(starting)
    finally:
        await asyncio.shield((await starting).remove())


def isolated_environment(spec: Spec) -> dict[str, str]:
    """The same places, in every back end that has a file system of its own."""
    return {
        **spec.environment,
        "HOME": HOME,
        "SWARM_TOOLS": TOOLS,
        "SWARM_CLI": CLI,
        "SWARM_SOCKET": f"{DOOR}/{SOCKET_NAME}",
        "SWARM_SEED": SEED if spec.seed else "",
        "SWARM_ISOLATED": "1",
    }
